"""DAPO-Rule of Chen et al. (arXiv 2607.20090): Qwen3.5-4B, with the values of its sections 3 and 4.1.

    jaxrl-select run --config selectbench_dapo_rule --workdir runs/dapo_rule \\
        --config.data.train='hotpot_train_v1.1.json' --config.data.test='hotpot_dev_distractor_v1.json'

It needs accelerators: weights, gradient and Adam's state take 63 GiB, split over the FSDP axis. It has been traced at
full size, but never run on Qwen's weights.
"""

from ml_collections import ConfigDict

from jaxrl_select.configs import base


def get_config() -> ConfigDict:
    config = base.get_config()  # whose optimiser, batch, sampling and limits are the paper's
    config.model = "Qwen/Qwen3.5-4B"
    config.revision = "851bf6e806efd8d0a36b00ddf55e13ccb7b8cd0a"
    config.dtype = "bfloat16"
    config.task.matcher = "paper"
    config.mesh.update(data=1, fsdp=-1)
    return config
