"""`cseg_rm_sft_small` and then GRPO, on two CPU cores. "Before" is the model that SFT leaves.

    jaxrl-select run --config cseg_rm_sft_grpo_small --workdir runs/sft_grpo_small

To go on from a finished SFT run, add --config.model=runs/sft_small/export --config.warm_start.steps=0
--config.task.traces=
"""

from ml_collections import ConfigDict

from jaxrl_select.configs import cseg_rm_base, cseg_rm_sft_small


def get_config() -> ConfigDict:
    config = cseg_rm_base.small(cseg_rm_base.get_config())
    config.task.traces = "facts"
    config.warm_start.update(cseg_rm_sft_small.SFT)
    # A low rate, since the words of a reason share the verdict's advantage and are only noise to the gradient.
    config.train.update(cseg_rm_base.GRPO, steps=10, batch=30, learning_rate=2e-5, warmup_steps=2, schedule="cosine")
    config.dapo.kl = 0.1
    return config
