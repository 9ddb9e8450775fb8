"""SFT of a generative grader on two CPU cores. The traces are written from the construction's known facts.

jaxrl-select run --config cseg_rm_sft_small --workdir runs/sft_small
"""

from ml_collections import ConfigDict

from jaxrl_select.configs import cseg_rm_base

SFT = {**cseg_rm_base.SFT, "batch": 30, "learning_rate": 2e-4, "warmup_steps": 4}


def get_config() -> ConfigDict:
    config = cseg_rm_base.small(cseg_rm_base.get_config())
    config.task.traces = "facts"
    config.train.update(objective="sft", **SFT)
    return config
