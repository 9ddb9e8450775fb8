"""Gated DeltaNet (Yang et al., arXiv 2412.06464), in chunked form over segments and recurrent form over slots.

Each head keeps a matrix S. A token decays it, corrects what it holds under the token's key, and reads it:

    S <- exp(g) S;    S <- S + beta k (v - S^T k)^T;    output = S^T q

Shapes: B rows, T tokens, N blocks of C tokens, H value heads, K key size, V value size.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_select.model.config import ModelConfig
from jaxrl_select.model.ops import contract, linear, rms_norm
from jaxrl_select.model.params import Weights
from jaxrl_select.model.state import BLOCK, Recurrence, Seating, Segments
from jaxrl_select.sharding import constrain


class Inputs(NamedTuple):
    """The rule's operands, in float32. A token with no `log_decay` and no `beta` leaves the state as it is."""

    q: jax.Array  # [B, T, H, K]
    k: jax.Array  # [B, T, H, K]
    v: jax.Array  # [B, T, H, V]
    log_decay: jax.Array  # [B, T, H]
    beta: jax.Array  # [B, T, H]


def over_segments(
    config: ModelConfig, weights: Weights, x: jax.Array, segments: Segments, past: Recurrence
) -> tuple[jax.Array, Recurrence]:
    """Mixes x [B, T, hidden], each token with its ancestors. The memory returned is that after an unforked row."""
    rows, length, _ = x.shape
    reach = past.tail.shape[1]
    mixed = linear(weights, "linear_attn.in_proj_qkv", x)
    history = jnp.concatenate([past.tail, mixed], axis=1)

    def tail_after(tokens: jax.Array) -> jax.Array:
        return jax.vmap(lambda row, at: row[at[..., None] + jnp.arange(reach)])(history, tokens)

    # A block's convolution starts on the last inputs of its parent, whichever block comes before it in the row.
    blocks = mixed.reshape(rows, length // BLOCK, BLOCK, -1)
    windows = jnp.concatenate([tail_after((segments.parents + 1) * BLOCK), blocks], axis=2)
    inputs = _inputs(config, weights, x, _convolve(weights, windows).reshape(mixed.shape), segments.real)
    read, matrix = chunked_rule(inputs, past.matrix, segments.reads, segments.writes, segments.registers)
    return _output(config, weights, x, read), Recurrence(matrix, tail_after(segments.real.sum(axis=1)))


def step(
    config: ModelConfig, weights: Weights, x: jax.Array, seating: Seating, own: Recurrence
) -> tuple[jax.Array, Recurrence]:
    """Mixes one new token a slot, x [S, 1, hidden]."""
    window = jnp.concatenate([own.tail, linear(weights, "linear_attn.in_proj_qkv", x)], axis=1)
    inputs = _inputs(config, weights, x, _convolve(weights, window), seating.active[:, None])
    read, matrix = recurrent_rule(inputs, own.matrix)
    tail = jnp.where(seating.active[:, None, None], window[:, 1:], own.tail)
    return _output(config, weights, x, read), Recurrence(matrix, tail)


def recurrent_rule(inputs: Inputs, matrix: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The rule for T = 1, from `matrix` [B, H, K, V]. Returns the output [B, 1, H, V] and the next matrix."""
    q, k, v, log_decay, beta = (a[:, 0] for a in inputs)
    matrix = matrix * jnp.exp(log_decay)[..., None, None]
    correction = beta[..., None] * (v - jnp.sum(k[..., None] * matrix, axis=-2))
    matrix = matrix + k[..., None] * correction[..., None, :]
    return jnp.sum(q[..., None] * matrix, axis=-2)[:, None], matrix


def chunked_rule(
    inputs: Inputs, matrix: jax.Array, reads: jax.Array, writes: jax.Array, registers: int
) -> tuple[jax.Array, jax.Array]:
    """The rule a block at a time. Returns the outputs [B, T, H, V] and the matrix after the last block.

    Block n starts from the matrix in register `reads[:, n]` and leaves its own in `writes[:, n]`, so that several
    blocks can continue the same one. Register 0 starts as `matrix`.
    """
    rows, length = inputs.beta.shape[:2]
    # [B, T, H, ...] -> [N, B, H, C, ...]
    q, k, v, log_decay, beta = (jnp.moveaxis(a.reshape(rows, -1, BLOCK, *a.shape[2:]), (1, 2), (0, 3)) for a in inputs)

    # decay[i, j] is what is left at token i of token j's write. Summing each span on its own keeps the exponent
    # exact and never positive, where a difference of two running sums would cancel or overflow.
    after = np.tri(BLOCK, k=-1, dtype=bool)
    decay = jnp.tril(jnp.exp(jnp.cumsum(jnp.where(after, log_decay[..., None], 0.0), axis=-2)))
    left = jnp.exp(jnp.cumsum(log_decay, axis=-1))[..., None]  # of the block's first matrix, at each token

    # The corrections in a block depend on one another linearly, and on its first matrix S: they are u - w S.
    coupling = beta[..., None] * decay * contract("...ik,...jk->...ij", k, k)
    solve = _invert_unit_lower(coupling) * beta[..., None, :]
    u, w = _matmul(solve, v), _matmul(solve, k * left)
    within = decay * contract("...ik,...jk->...ij", q, k)
    each = jnp.arange(rows)

    def block(held: jax.Array, operands: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
        read, write, u, w, q, k, within, left = operands
        first = held[each, read]
        corrections = u - _matmul(w, first)
        last = first * left + contract("...ck,...cv->...kv", k, corrections)
        return held.at[each, write].set(last), _matmul(q, first) + _matmul(within, corrections)

    held = jnp.broadcast_to(matrix[:, None], (rows, registers, *matrix.shape[1:]))
    operands = (reads.T, writes.T, u, w, q * left, k * decay[..., -1, :, None], within, left[..., -1:, :])
    held, outputs = jax.lax.scan(block, held, operands)
    return jnp.moveaxis(outputs, (0, 3), (1, 2)).reshape(rows, length, *v.shape[2::2]), held[each, writes[:, -1]]


def _matmul(a: jax.Array, b: jax.Array) -> jax.Array:
    return contract("...ij,...jk->...ik", a, b)


def _invert_unit_lower(a: jax.Array) -> jax.Array:
    """The inverse of I + (the part of `a` below its diagonal), by doubling the size of inverted diagonal blocks.

    Unlike a sum of matrix powers this stays exact for repeated keys, and unlike substitution it is all products.
    """
    row, column = np.indices((BLOCK, BLOCK))

    def corners(size: int) -> jax.Array:
        return jnp.where((row // size == column // size + 1) & (column // size % 2 == 0), a, 0.0)

    inverse = jnp.eye(BLOCK) - corners(1)
    for level in range(1, BLOCK.bit_length() - 1):
        inverse = inverse - _matmul(_matmul(inverse, corners(2**level)), inverse)
    return inverse


def _convolve(weights: Weights, windows: jax.Array) -> jax.Array:
    """The causal depthwise convolution of [..., width - 1 + T, channels], giving float32 [..., T, channels]."""
    taps = weights["linear_attn.conv1d.weight"][:, 0].T
    length = windows.shape[-2] - len(taps) + 1
    return jax.nn.silu(sum(windows[..., i : i + length, :] * taps[i] for i in range(len(taps))))


def _inputs(config: ModelConfig, weights: Weights, x: jax.Array, convolved: jax.Array, real: jax.Array) -> Inputs:
    net = config.deltanet
    assert net is not None

    def unit(a: jax.Array) -> jax.Array:
        a = a.reshape(*x.shape[:2], net.key_heads, net.key_dim)
        a = a * jax.lax.rsqrt(jnp.sum(a * a, axis=-1, keepdims=True) + 1e-6)
        return jnp.repeat(a, net.value_heads // net.key_heads, axis=2)

    q, k, v = jnp.split(convolved, [net.key_heads * net.key_dim, 2 * net.key_heads * net.key_dim], axis=-1)
    a, b = (linear(weights, f"linear_attn.in_proj_{name}", x).astype(jnp.float32) for name in "ab")
    log_decay = -jnp.exp(weights["linear_attn.A_log"]) * jax.nn.softplus(a + weights["linear_attn.dt_bias"])
    inputs = Inputs(
        q=unit(q) * net.key_dim**-0.5,
        k=unit(k),
        v=v.reshape(*x.shape[:2], net.value_heads, net.value_dim),
        log_decay=jnp.where(real[..., None], log_decay, 0.0),
        beta=jnp.where(real[..., None], jax.nn.sigmoid(b), 0.0),
    )
    return jax.tree.map(lambda a: constrain(a, "batch", None, "heads"), inputs)


def _output(config: ModelConfig, weights: Weights, x: jax.Array, read: jax.Array) -> jax.Array:
    gate = jax.nn.silu(linear(weights, "linear_attn.in_proj_z", x).astype(jnp.float32))
    read = rms_norm(read, weights["linear_attn.norm.weight"], config.norm_eps).reshape(gate.shape)
    return linear(weights, "linear_attn.out_proj", (read * gate).astype(x.dtype))
