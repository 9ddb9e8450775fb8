"""`cseg_rm_grpo_4b` on Qwen3-8B."""

from ml_collections import ConfigDict

from jaxrl_select.configs import cseg_rm_grpo_4b


def get_config() -> ConfigDict:
    config = cseg_rm_grpo_4b.get_config()
    config.model = "Qwen/Qwen3-8B"
    return config
