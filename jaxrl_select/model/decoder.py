"""The decoder, as pure functions of weights, tokens and the state of their ancestors.

Each layer is compiled on its own and serves all layers of its kind, so a new shape costs one layer's compilation.
The functions that chain layers can still be jitted or differentiated whole.
"""

import functools

import jax

from jaxrl_select.model import attention, deltanet
from jaxrl_select.model.config import ModelConfig
from jaxrl_select.model.ops import linear, rms_norm
from jaxrl_select.model.params import EMBEDDING, Params, Weights
from jaxrl_select.model.state import KeyValues, Memory, Seating, Segments, State, pinned
from jaxrl_select.sharding import constrain


def forward(config: ModelConfig, params: Params, segments: Segments, past: State) -> tuple[jax.Array, State]:
    """Runs rows of segments after their past.

    Returns:
        The last layer's output [B, T, hidden], which a head normalises, and what each layer remembers of the rows.
        `state.extend` turns that into the past of their descendants.
    """
    x, state = embed(config, params["embed"], segments.tokens), []
    for weights, memory in zip(params["layers"], past, strict=True):
        x, own = layer(config, segments, weights, x, memory)
        state.append(own)
    return x, state


def step(
    config: ModelConfig,
    params: Params,
    tokens: jax.Array,
    seating: Seating,
    prompts: list[KeyValues | None],
    own: State,
) -> tuple[jax.Array, State]:
    """Runs one token a slot, [S, 1]. `prompts` has the lanes of each attention layer. `own` is donated."""
    x, state = embed(config, params["embed"], tokens), []
    for weights, lanes, memory in zip(params["layers"], prompts, own, strict=True):
        x, memory = _layer_step(config, seating, weights, x, lanes, memory)
        state.append(memory)
    return x, state


@functools.partial(jax.jit, static_argnums=0)
def embed(config: ModelConfig, weights: Weights, tokens: jax.Array) -> jax.Array:
    return constrain(weights[EMBEDDING][tokens].astype(config.dtype), "batch")


def _layer(
    config: ModelConfig, segments: Segments, weights: Weights, x: jax.Array, past: Memory
) -> tuple[jax.Array, Memory]:
    normed = _norm(config, weights, "input_layernorm", x)
    own: Memory
    if isinstance(past, KeyValues):
        with jax.named_scope("attention"):
            mixed, own = attention.over_segments(config, weights, normed, segments, past)
    else:
        with jax.named_scope("deltanet"):
            mixed, own = deltanet.over_segments(config, weights, normed, segments, past)
    return _mlp(config, weights, x + mixed), pinned(own)


layer = jax.jit(_layer, static_argnums=0)
rematerialised_layer = jax.jit(jax.checkpoint(_layer, static_argnums=(0,)), static_argnums=0)


@functools.partial(jax.jit, static_argnums=0, donate_argnames="own")
def _layer_step(
    config: ModelConfig, seating: Seating, weights: Weights, x: jax.Array, prompts: KeyValues, own: Memory
) -> tuple[jax.Array, Memory]:
    normed = _norm(config, weights, "input_layernorm", x)
    if isinstance(own, KeyValues):
        mixed, own = attention.step(config, weights, normed, seating, prompts, own)
    else:
        mixed, own = deltanet.step(config, weights, normed, seating, own)
    return _mlp(config, weights, x + mixed), pinned(own)


def _norm(config: ModelConfig, weights: Weights, name: str, x: jax.Array) -> jax.Array:
    return rms_norm(constrain(x, "batch"), config.norm_offset + weights[f"{name}.weight"], config.norm_eps)


@jax.named_scope("mlp")
def _mlp(config: ModelConfig, weights: Weights, x: jax.Array) -> jax.Array:
    normed = _norm(config, weights, "post_attention_layernorm", x)
    wide = jax.nn.silu(linear(weights, "mlp.gate_proj", normed)) * linear(weights, "mlp.up_proj", normed)
    return constrain(x + linear(weights, "mlp.down_proj", constrain(wide, "batch", None, "mlp")), "batch")
