"""Table 1 of Chen et al. (arXiv 2607.20090): Qwen3.5-4B and 9B on unsafe, outdated and malformed search results.

    jaxrl-select run --config selectbench_pilot --workdir runs/pilot --config.data.source=hotpot_dev_distractor_v1.json

Add --config.models=A,B for other models. It has never been run on Qwen's weights, which need an accelerator.
"""

from ml_collections import ConfigDict

from jaxrl_select.chat.settings import TRANSPORT, RespondentSettings


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.kind = "pilot"
    config.models = "Qwen/Qwen3.5-4B,Qwen/Qwen3.5-9B"  # hub names, folders or URLs of endpoints, between commas
    config.dtype = "bfloat16"  # of local models; "float32" is faster on a CPU
    config.thinking = None  # None leaves a local model's on, and an endpoint's as it is
    # For the models that are URLs. `jaxrl_select.chat.settings.RespondentSettings` explains the keys.
    endpoint = RespondentSettings(model="").model_dump(include={"served_model", *TRANSPORT})
    config.endpoint = {**endpoint, "extra_body": "{}", "cache": ""}
    config.data = {
        "source": "",  # a path or glob of source files; with none, the built-in fictional world
        "size": 100,  # examples in each dimension
        "seed": 42,
    }
    config.matcher = "paper"
    config.max_reply_tokens = 3072
    return config
