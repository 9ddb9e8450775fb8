"""Grouped-query attention, over a tree of segments and over decoding slots.

Shapes: B rows, T queries, K keys, H key-value heads, G query heads for each of those, D head size.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxrl_select.model.config import ModelConfig
from jaxrl_select.model.ops import contract, linear, rms_norm
from jaxrl_select.model.params import Weights
from jaxrl_select.model.state import KeyValues, Seating, Segments
from jaxrl_select.sharding import constrain

_BANDS = 4  # a row's queries go in up to this many bands, each of which skips the keys after it
_QUERY_BLOCK = 128  # scores exist for this many queries at a time


class _Part(NamedTuple):
    """Softmax attention over some of the keys, not yet normalised."""

    weighted: jax.Array  # [..., D]
    total: jax.Array  # [..., 1]
    peak: jax.Array  # [..., 1] what was subtracted from the scores


def over_segments(
    config: ModelConfig, weights: Weights, x: jax.Array, segments: Segments, past: KeyValues
) -> tuple[jax.Array, KeyValues]:
    """Mixes x [B, T, hidden], each token with its ancestors. Also returns the row's own keys and values."""
    queries, own, gate = _project(config, weights, x, segments.positions)
    return _output(weights, attend(queries, own, past, segments), gate), own


def step(
    config: ModelConfig, weights: Weights, x: jax.Array, seating: Seating, prompts: KeyValues, own: KeyValues
) -> tuple[jax.Array, KeyValues]:
    """Mixes one new token a slot, x [S, 1, hidden], with its lane's prompt and its own earlier tokens."""
    lanes, seats = seating.seated.shape
    positions = seating.prompt_length[seating.seat // seats] + seating.length
    queries, new, gate = _project(config, weights, x, positions[:, None])
    write = jax.vmap(functools.partial(jax.lax.dynamic_update_slice_in_dim, axis=1))
    own = jax.tree.map(lambda buffer, token: write(buffer, token, seating.length), own, new)

    # The queries go to their prompt, not the prompt to its queries, so it is read once for the whole lane.
    by_lane = queries[seating.seated, :, 0].swapaxes(1, 2)
    shared = _part(by_lane, prompts, _first(seating.prompt_length, prompts))
    shared = jax.tree.map(lambda a: a.swapaxes(1, 2).reshape(lanes * seats, -1, 1, *a.shape[3:])[seating.seat], shared)
    mixed = _merge(shared, _part(queries, own, _first(seating.length + 1, own)))
    return _output(weights, mixed.astype(x.dtype), gate), own


def attend(queries: jax.Array, own: KeyValues, past: KeyValues, segments: Segments) -> jax.Array:
    """Attention of scaled queries [B, H, T, G, D] over the past and their ancestors in the row, in linear memory."""

    def block(first: jax.Array | int, size: int, keys: int) -> jax.Array:
        some = jax.lax.dynamic_slice_in_dim(queries, first, size, axis=2)
        query, key = first + jnp.arange(size)[:, None], jnp.arange(keys)
        visible = (key <= query) & (query < segments.ends[:, None, :keys])
        parts = [_part(some, jax.tree.map(lambda a: a[:, :, :keys], own), visible)]
        if past.keys.shape[2]:
            parts.append(_part(some, past, _first(segments.start, past)))
        return _merge(*parts).astype(queries.dtype)

    def band(first: int, last: int) -> jax.Array:
        if length <= _BANDS * _QUERY_BLOCK or (last - first) % _QUERY_BLOCK:
            return block(first, last - first, last)
        one = jax.checkpoint(lambda at: block(at, _QUERY_BLOCK, last))
        return jnp.concatenate(jnp.unstack(jax.lax.map(one, jnp.arange(first, last, _QUERY_BLOCK))), axis=2)

    length = queries.shape[2]
    width = _QUERY_BLOCK * -(-length // (_BANDS * _QUERY_BLOCK))
    return jnp.concatenate([band(at, min(at + width, length)) for at in range(0, length, width)], axis=2)


def _first(count: jax.Array, memory: KeyValues) -> jax.Array:
    """The mask [B, 1, K] of each row's first `count` keys."""
    return jnp.arange(memory.keys.shape[2]) < count[:, None, None]


def _part(queries: jax.Array, memory: KeyValues, visible: jax.Array) -> _Part:
    scores = contract("bhtgd,bhkd->bhtgk", queries, memory.keys)
    # Finite, so that a part with no visible key gets no weight in the merge instead of making NaN.
    scores = scores + jnp.where(visible, 0.0, -1e30)[:, None, :, None]
    peak = jax.lax.stop_gradient(scores.max(axis=-1, keepdims=True))
    mass = jnp.exp(scores - peak)
    weighted = contract("bhtgk,bhkd->bhtgd", mass.astype(queries.dtype), memory.values)
    return _Part(weighted, mass.sum(axis=-1, keepdims=True), peak)


def _merge(*parts: _Part) -> jax.Array:
    """Softmax attention over all the parts' keys. The peaks cancel, so gradients are exact with them held fixed."""
    peak = functools.reduce(jnp.maximum, [part.peak for part in parts])
    scales = [jnp.exp(part.peak - peak) for part in parts]
    total = sum(scale * part.total for scale, part in zip(scales, parts, strict=True))
    return functools.reduce(jnp.add, [scale / total * part.weighted for scale, part in zip(scales, parts, strict=True)])


def _project(
    config: ModelConfig, weights: Weights, x: jax.Array, positions: jax.Array
) -> tuple[jax.Array, KeyValues, jax.Array | None]:
    def heads(name: str, count: int) -> jax.Array:
        y = linear(weights, f"self_attn.{name}_proj", x).reshape(*x.shape[:2], count, -1)
        return constrain(y, "batch", None, "heads")

    queries, keys, values = heads("q", config.heads), heads("k", config.kv_heads), heads("v", config.kv_heads)
    queries, gate = jnp.split(queries, 2, axis=-1) if config.gated_attention else (queries, None)
    if config.qk_norm:
        queries = rms_norm(queries, config.norm_offset + weights["self_attn.q_norm.weight"], config.norm_eps)
        keys = rms_norm(keys, config.norm_offset + weights["self_attn.k_norm.weight"], config.norm_eps)

    # Angles stay in float32: bfloat16 cannot tell position 256 from 257.
    angles = positions[:, :, None, None] * jnp.array(config.rope_frequencies, jnp.float32)
    # Without the barrier XLA takes each sine again for every head.
    cos, sin = jax.lax.optimization_barrier((jnp.cos(angles), jnp.sin(angles)))
    queries = (_rotate(queries, cos, sin) * config.head_dim**-0.5).astype(x.dtype)
    queries = queries.reshape(*x.shape[:2], config.kv_heads, -1, config.head_dim)
    keys = _rotate(keys, cos, sin).astype(x.dtype)
    return queries.swapaxes(1, 2), KeyValues(keys.swapaxes(1, 2), values.swapaxes(1, 2)), gate


def _rotate(x: jax.Array, cos: jax.Array, sin: jax.Array) -> jax.Array:
    pairs = cos.shape[-1]
    first, second, unrotated = jnp.split(x.astype(jnp.float32), [pairs, 2 * pairs], axis=-1)
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin, unrotated], axis=-1)


def _output(weights: Weights, mixed: jax.Array, gate: jax.Array | None) -> jax.Array:
    mixed = mixed.swapaxes(1, 2).reshape(mixed.shape[0], mixed.shape[2], -1)
    if gate is not None:
        mixed = mixed * jax.nn.sigmoid(gate.reshape(mixed.shape))
    return linear(weights, "self_attn.o_proj", mixed)
