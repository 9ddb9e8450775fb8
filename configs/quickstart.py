"""DAPO on SmolLM2-135M-Instruct, sized for two CPU cores.

    jaxrl-select run --config quickstart --workdir runs/quickstart

Add --config.data.train=FILES and --config.data.test=FILES, each a path or a quoted glob, to use HotpotQA questions in
place of the generated ones.
"""

from ml_collections import ConfigDict

from jaxrl_select.configs import base


def get_config() -> ConfigDict:
    config = base.get_config()
    config.model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    config.data.update(train_size=180, test_size=120)
    config.episode.max_reply_tokens = 48
    config.task.update(length_free=36, length_limit=48)
    config.warm_start.update(steps=16, batch=8, learning_rate=1e-4)
    config.train.update(steps=12, batch=4, learning_rate=1e-5, warmup_steps=2)
    config.logging.update(checkpoint_every=4, keep_checkpoints=1, validate_every=100)
    return config
