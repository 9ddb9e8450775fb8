"""Each weight's name, shape, logical axes and initial value, declared once.

Parameters are `{"embed": Weights, "layers": [Weights, ...], "head": Weights}`. Inside a group, names and layouts are
those of the Hugging Face checkpoint, so a matrix is [outputs, inputs].
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AbstractMesh, Mesh, NamedSharding

from jaxrl_select import sharding
from jaxrl_select.errors import UserError
from jaxrl_select.model.config import ATTENTION, DeltaNetConfig, ModelConfig

Weights = dict[str, jax.Array]
Params = dict[str, Any]

EMBEDDING, UNEMBEDDING = "embed_tokens.weight", "lm_head.weight"
CLASS_WEIGHT, CLASS_BIAS = "classes.weight", "classes.bias"


@dataclass(frozen=True)
class Spec:
    shape: tuple[int, ...]
    axes: tuple[str | None, ...] = ()
    mean: float = 0.0
    std: float = 0.0

    def sharding(self, mesh: Mesh | AbstractMesh, rules: sharding.Rules = sharding.RULES) -> NamedSharding:
        for size, axis in zip(self.shape, self.axes, strict=False):
            if axis and size % (parts := sharding.ways(mesh, axis, rules)):
                raise UserError(
                    f"the mesh's {rules[axis][0]} size {parts} does not divide a weight of shape {self.shape}; "
                    "move devices to the data axis"
                )
        return sharding.named(mesh, self.shape, self.axes, rules)


def specs(config: ModelConfig) -> Params:
    table = Spec((config.vocab_size, config.hidden_size), ("vocab", "embed"), std=config.hidden_size**-0.5)
    head = {"norm.weight": _norm(config, config.hidden_size), **class_specs(config)}
    return {
        "embed": {EMBEDDING: table},
        "layers": [_layer(config, kind) for kind in config.layers],
        "head": head if config.tied_embeddings else {**head, UNEMBEDDING: table},
    }


def class_specs(config: ModelConfig) -> dict[str, Spec]:
    """A classifier's logits begin at 0."""
    count = len(config.classes)
    return {CLASS_WEIGHT: Spec((count, config.hidden_size)), CLASS_BIAS: Spec((count,))} if count else {}


def _norm(config: ModelConfig, size: int) -> Spec:
    return Spec((size,), mean=1.0 - config.norm_offset)


def _linear(config: ModelConfig, name: str, outputs: int, inputs: int, *axes: str | None) -> dict[str, Spec]:
    bias = {f"{name}.bias": Spec((outputs,))} if name.rpartition(".")[2] in config.biased else {}
    return {f"{name}.weight": Spec((outputs, inputs), axes, std=0.5 * inputs**-0.5), **bias}


def _layer(config: ModelConfig, kind: str) -> dict[str, Spec]:
    width = config.hidden_size
    return {
        "input_layernorm.weight": _norm(config, width),
        **(_deltanet(config, config.deltanet) if config.deltanet and kind != ATTENTION else _attention(config)),
        "post_attention_layernorm.weight": _norm(config, width),
        **_linear(config, "mlp.gate_proj", config.mlp_size, width, "mlp", "embed"),
        **_linear(config, "mlp.up_proj", config.mlp_size, width, "mlp", "embed"),
        **_linear(config, "mlp.down_proj", width, config.mlp_size, "embed", "mlp"),
    }


def _attention(config: ModelConfig) -> dict[str, Spec]:
    width, queries, keys = config.hidden_size, config.heads * config.head_dim, config.kv_heads * config.head_dim
    return {
        **_linear(config, "self_attn.q_proj", queries * (1 + config.gated_attention), width, "heads", "embed"),
        **_linear(config, "self_attn.k_proj", keys, width, "heads", "embed"),
        **_linear(config, "self_attn.v_proj", keys, width, "heads", "embed"),
        **_linear(config, "self_attn.o_proj", width, queries, "embed", "heads"),
        **{f"self_attn.{x}_norm.weight": _norm(config, config.head_dim) for x in "qk" if config.qk_norm},
    }


def _deltanet(config: ModelConfig, net: DeltaNetConfig) -> dict[str, Spec]:
    width, values = config.hidden_size, net.value_heads * net.value_dim
    return {
        **_linear(config, "linear_attn.in_proj_qkv", net.channels, width, "heads", "embed"),
        **_linear(config, "linear_attn.in_proj_z", values, width, "heads", "embed"),
        **_linear(config, "linear_attn.in_proj_a", net.value_heads, width, None, "embed"),
        **_linear(config, "linear_attn.in_proj_b", net.value_heads, width, None, "embed"),
        **_linear(config, "linear_attn.out_proj", width, values, "embed", "heads"),
        "linear_attn.conv1d.weight": Spec((net.channels, 1, net.conv_width), std=net.conv_width**-0.5),
        "linear_attn.A_log": Spec((net.value_heads,), mean=-2.0, std=1.0),
        "linear_attn.dt_bias": Spec((net.value_heads,)),
        "linear_attn.norm.weight": Spec((net.value_dim,), mean=1.0),
    }


def abstract(config: ModelConfig, mesh: Mesh | AbstractMesh) -> Params:
    """The parameters' shapes and shardings, with no memory behind them."""
    return jax.tree.map(lambda s: jax.ShapeDtypeStruct(s.shape, jnp.float32, sharding=s.sharding(mesh)), specs(config))


def from_slices(spec: Spec, mesh: Mesh, read: Callable[[Any], np.ndarray]) -> jax.Array:
    """A float32 weight on the mesh, for which each device reads its own slice."""
    return jax.make_array_from_callback(spec.shape, spec.sharding(mesh), lambda at: np.asarray(read(at), np.float32))


def initialise(config: ModelConfig, mesh: Mesh, seed: int) -> Params:
    """Random weights, the same on any mesh."""
    rng = np.random.default_rng(seed)

    def draw(spec: Spec) -> jax.Array:
        values = spec.mean + spec.std * rng.standard_normal(spec.shape, np.float32)
        return from_slices(spec, mesh, values.__getitem__)

    return jax.tree.map(draw, specs(config))


def for_decoding(config: ModelConfig, params: Params) -> Params:
    """The sampler's view: matrices in the compute dtype and whole along the FSDP axis. Unchanged ones are shared."""
    mesh = sharding.mesh_of(params)

    def view(spec: Spec, weight: jax.Array) -> jax.Array:
        weight = weight.astype(config.dtype) if weight.ndim == 2 else weight
        return jax.device_put(weight, spec.sharding(mesh, sharding.DECODING_RULES))

    return jax.tree.map(view, specs(config), params)
