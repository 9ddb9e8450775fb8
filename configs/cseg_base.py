"""What every CSEG experiment starts from: the data of Zhao et al. (arXiv 2610.17827), at their sizes."""

from ml_collections import ConfigDict

from jaxrl_select.configs import base, smoke
from jaxrl_select.data_prep.cseg.prepare import Recipe


def get_config() -> ConfigDict:
    config = base.get_config()
    config.task = {"name": "cseg_grader"}
    # `data.train` names files of multi-hop questions, and `data.prepared` a folder from `prepare cseg`.
    recipe = Recipe().model_dump()
    config.data.update({key: recipe.pop(key) for key in ("train_size", "test_size", "seed")})
    config.cseg = recipe  # the other flags of `prepare cseg`
    return config


def tiny(config: ConfigDict) -> ConfigDict:
    """The same stages on `smoke`'s random model and a few rows, to try a config before it goes to a cluster."""
    small = smoke.get_config()
    config.update(model=small.model, dtype=small.dtype, mesh=small.mesh, engine=small.engine, logging=small.logging)
    config.scratch = small.scratch
    config.data.update(train_size=min(config.data.train_size, 40), test_size=9)
    for key, size in {"policy_size": 10, "policy_test_size": 4, "warm_start_size": 18, "cell_size": 2}.items():
        config.cseg[key] = min(config.cseg[key], size)
    config.episode.update(max_prompt_tokens=4096, max_reply_tokens=32, thinking=False)
    config.train.update(steps=2, batch=2, warmup_steps=0)
    return config
