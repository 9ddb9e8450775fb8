"""`cseg_policy` on Qwen3-4B. It has never run on Qwen's weights."""

from ml_collections import ConfigDict

from jaxrl_select.configs import cseg_policy


def get_config() -> ConfigDict:
    config = cseg_policy.get_config()
    config.model = "Qwen/Qwen3-4B"
    return config
