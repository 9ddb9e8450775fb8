"""CSEG-RM by SFT: Qwen3-4B imitates the teacher traces that pass rejection sampling, for one epoch.

jaxrl-select run --config cseg_rm_sft_4b --workdir runs/sft --config.teacher.model=MODEL_OR_URL
"""

from ml_collections import ConfigDict

from jaxrl_select.configs import cseg_rm_base


def get_config() -> ConfigDict:
    config = cseg_rm_base.get_config()
    config.task.traces = "teacher"
    config.train.update(objective="sft", **cseg_rm_base.SFT)
    config.episode.max_reply_tokens = 4096  # in validation, as much as the teacher had
    return config
