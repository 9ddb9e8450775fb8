"""Tiny models with random weights, built without PyTorch or a download."""

import dataclasses
import functools
from pathlib import Path

import jax
import numpy as np

from jaxrl_select import sharding
from jaxrl_select.engine.settings import EngineSettings
from jaxrl_select.handle import Model
from jaxrl_select.model import params
from jaxrl_select.model.config import from_hugging_face

_SHARED = {
    "vocab_size": 96,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
    "bos_token_id": None,
    "eos_token_id": 2,
}
CONFIGS = {
    "llama": {**_SHARED, "model_type": "llama", "tie_word_embeddings": True},
    "qwen2": {**_SHARED, "model_type": "qwen2"},
    "qwen3": {**_SHARED, "model_type": "qwen3", "head_dim": 16},
    "hybrid": {
        **_SHARED,
        "model_type": "qwen3_5_text",
        "head_dim": 16,
        "layer_types": ["linear_attention", "full_attention"],
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 4,
        "linear_key_head_dim": 8,
        "linear_value_head_dim": 8,
    },
}


@functools.cache
def tiny_config(family, dtype="float32"):
    return from_hugging_face(CONFIGS[family], dtype)


def tiny_model(family, *, mesh=(1, 1, 1), dtype="float32", seed=0, vocab=96, **settings):
    """Norms and biases are random too, and DeltaNet decays slowly, so that no mistake hides behind a 0 or a 1."""
    config, rng = dataclasses.replace(tiny_config(family, dtype), vocab_size=vocab), np.random.default_rng(seed)

    def draw(path, spec):
        mean = -4.0 if path[-1].key.endswith("A_log") else spec.mean
        values = mean + (2 * spec.std or 0.2) * rng.standard_normal(spec.shape, np.float32)
        return params.from_slices(spec, sharding.make_mesh(*mesh), values.__getitem__)

    weights = jax.tree.map_with_path(draw, params.specs(config))
    return Model(config, weights, Path(__file__).parent, EngineSettings.for_platform(**settings))
