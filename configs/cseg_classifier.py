"""The CSEG classifier on Qwen3-4B. The paper has no such model, so these values are ours, and have not been run.

jaxrl-select run --config cseg_classifier --workdir runs/cseg_classifier
"""

from ml_collections import ConfigDict

from jaxrl_select.configs import cseg_base
from jaxrl_select.experiment.settings import ClassifierSettings


def get_config() -> ConfigDict:
    config = cseg_base.get_config()
    config.update(model="Qwen/Qwen3-4B", dtype="bfloat16")
    config.mesh.update(data=1, fsdp=-1)
    config.episode.max_prompt_tokens = 24_576
    config.classifier = ClassifierSettings().model_dump()  # which explains the keys
    # `batch` counts trajectories: about three epochs.
    config.train.update(objective="classifier", steps=400, batch=32, learning_rate=1e-5, warmup_steps=12)
    config.train.update(schedule="cosine", weight_decay=0.01)
    config.logging.update(checkpoint_every=50, validate_every=50, validation_examples=460)
    return config
