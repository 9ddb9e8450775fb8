"""DAPO-DeepSeek of Chen et al. (arXiv 2607.20090): `selectbench_dapo_rule`, with a frozen model giving the score.

    export JAXRL_SELECT_API_KEY=...  # DeepSeek's
    jaxrl-select run --config selectbench_dapo_judge --workdir runs/dapo_judge \\
        --config.data.train='hotpot_train_v1.1.json' --config.data.test='hotpot_dev_distractor_v1.json'

Evaluation stays with the rule, as in the paper. This config has never run on Qwen's weights, or against DeepSeek.
"""

from ml_collections import ConfigDict

from jaxrl_select.configs import selectbench_dapo_rule


def get_config() -> ConfigDict:
    config = selectbench_dapo_rule.get_config()
    config.train.batch = 8
    config.judge.update(
        model="https://api.deepseek.com",
        served_model="deepseek-v4-flash",
        extra_body='{"thinking": {"type": "disabled"}}',
        hold="json",  # DeepSeek takes no schema, so it is checked on our side alone
    )
    return config
