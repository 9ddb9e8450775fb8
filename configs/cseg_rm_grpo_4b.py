"""CSEG-RM by GRPO: Qwen3-4B is rewarded for the gold verdict at each node.

jaxrl-select run --config cseg_rm_grpo_4b --workdir runs/grpo
"""

from ml_collections import ConfigDict

from jaxrl_select.configs import cseg_rm_base


def get_config() -> ConfigDict:
    config = cseg_rm_base.get_config()
    config.train.update(cseg_rm_base.GRPO)
    return config
