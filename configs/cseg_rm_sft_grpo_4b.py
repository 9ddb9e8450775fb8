"""The paper's best CSEG-RM in one run: teacher traces, SFT, evaluation, GRPO, and evaluation again, on Qwen3-4B.

jaxrl-select run --config cseg_rm_sft_grpo_4b --workdir runs/sft_grpo --config.teacher.model=MODEL_OR_URL
"""

from ml_collections import ConfigDict

from jaxrl_select.configs import cseg_rm_base, cseg_rm_grpo_4b


def get_config() -> ConfigDict:
    config = cseg_rm_grpo_4b.get_config()
    config.task.traces = "teacher"
    config.warm_start.update(cseg_rm_base.SFT)
    return config
