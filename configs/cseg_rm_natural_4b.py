"""The data ablation: `cseg_rm_grpo_4b` on labelled natural rollouts of the same questions, cut to the same size.

    jaxrl-select run --config cseg_rm_natural_4b --workdir runs/natural \\
        --config.data.prepared=data/cseg --config.task.files=graded.jsonl
"""

from ml_collections import ConfigDict

from jaxrl_select.configs import cseg_rm_grpo_4b


def get_config() -> ConfigDict:
    config = cseg_rm_grpo_4b.get_config()
    config.task.examples = "natural"
    return config
