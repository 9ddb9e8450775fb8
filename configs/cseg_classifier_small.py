"""`cseg_quickstart` with more data and a longer run, tested on a benchmark of the paper's size.

    jaxrl-select run --config cseg_classifier_small --workdir runs/classifier

Add --config.classifier.hide_pool=True for the control that sees only questions and answers.
"""

from ml_collections import ConfigDict

from jaxrl_select.configs import cseg_quickstart


def get_config() -> ConfigDict:
    config = cseg_quickstart.get_config()
    config.data.update(train_size=16_000, test_size=1160)
    config.classifier.calibration_size = 400
    config.train.update(steps=300, cooldown_steps=100)
    config.logging.checkpoint_every = 20
    return config
