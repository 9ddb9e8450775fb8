"""GRPO of a generative grader on two CPU cores, after a warm start that shows it the format with random verdicts.

jaxrl-select run --config cseg_rm_grpo_small --workdir runs/grpo_small
"""

from ml_collections import ConfigDict

from jaxrl_select.configs import cseg_rm_base


def get_config() -> ConfigDict:
    config = cseg_rm_base.small(cseg_rm_base.get_config())
    # A reply is its verdict alone, so no other token is both uncertain and given an advantage.
    config.task.update(traces="format", test_reply_tokens=14)
    config.episode.max_reply_tokens = 14
    # Both rates fall to 0, or else the last few batches would decide which verdict each node leans to.
    config.warm_start.update(steps=20, batch=16, learning_rate=2e-4, schedule="cosine")
    config.train.update(cseg_rm_base.GRPO, steps=48, batch=30, learning_rate=7e-5, warmup_steps=3, schedule="cosine")
    # Over balanced cells every constant verdict earns the same, so nothing else keeps a node from drifting to one,
    # where its groups agree and it stops learning. The reference gives all verdicts alike, so it favours no answer.
    config.dapo.kl = 0.5
    return config
