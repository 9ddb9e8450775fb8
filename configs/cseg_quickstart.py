"""Builds CSEG data, trains the classifier on SmolLM2-135M and evaluates it, sized for two CPU cores.

jaxrl-select run --config cseg_quickstart --workdir runs/cseg_quickstart
"""

from ml_collections import ConfigDict

from jaxrl_select.configs import cseg_classifier


def get_config() -> ConfigDict:
    config = cseg_classifier.get_config()
    config.update(model="HuggingFaceTB/SmolLM2-135M-Instruct", dtype="bfloat16")
    config.data.update(train_size=4000, test_size=200)
    config.cseg.update(policy_size=0, policy_test_size=0, warm_start_size=0)
    config.classifier.update(layers=21, probe_size=300, calibration_size=150)
    config.train.update(steps=150, batch=24, learning_rate=6e-5, muon=25.0)
    config.train.update(schedule="constant", warmup_steps=10, cooldown_steps=60)
    config.logging.update(checkpoint_every=50, keep_checkpoints=1, validate_every=0, validation_examples=150)
    config.engine.update(pack_tokens=768, pad_tokens=64, head_tokens=64)
    return config
