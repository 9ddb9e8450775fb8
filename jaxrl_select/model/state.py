"""What the decoder reads beside its weights: where tokens stand, and what their ancestors left behind.

Shapes: B rows, T tokens a row, N blocks a row, S slots, L lanes, Q seats a lane.
"""

import functools

import jax
import jax.numpy as jnp
from flax import struct

from jaxrl_select.model.config import ATTENTION, ModelConfig
from jaxrl_select.sharding import constrain

BLOCK = 32
"""Tokens in one chunk of the delta rule. In a model that has such layers, a row forks only between blocks."""


@struct.dataclass
class Segments:
    """Rows of token segments. Each row is a forest in depth-first order, hanging from that row's past.

    Attributes:
        tokens: [B, T] ids.
        positions: [B, T] each token's position in its sequences.
        ends: [B, T] token j is seen by the tokens j <= i < ends[j], which are itself and its descendants.
        real: [B, T] False on padding.
        start: [B] tokens in the row's past.
        parents: [B, N] the block that each block continues, or -1 for the past.
        reads: [B, N] the register that holds the parent's recurrent state. Register 0 starts with the past's.
        writes: [B, N] the register that takes the block's own state.
        registers: How many recurrent states a row needs at once.
    """

    tokens: jax.Array
    positions: jax.Array
    ends: jax.Array
    real: jax.Array
    start: jax.Array
    parents: jax.Array
    reads: jax.Array
    writes: jax.Array
    registers: int = struct.field(pytree_node=False)


@struct.dataclass
class Seating:
    """Where the slots of a decoding step stand. A lane holds one prompt, read by every slot seated in it.

    Attributes:
        seat: [S] each slot's lane * Q + its place in that lane.
        seated: [L, Q] the slot in each seat; any slot where the seat is empty.
        prompt_length: [L] tokens in each lane.
        length: [S] tokens that each slot has added after its prompt.
        active: [S] False where a slot is free or finished. Its state then stays as it is.
    """

    seat: jax.Array
    seated: jax.Array
    prompt_length: jax.Array
    length: jax.Array
    active: jax.Array


@struct.dataclass
class KeyValues:
    """An attention layer's memory: two arrays of [B, kv_heads, tokens, head_dim]."""

    keys: jax.Array
    values: jax.Array


@struct.dataclass
class Recurrence:
    """A DeltaNet layer's memory: a [B, heads, key_dim, value_dim] matrix and [B, width - 1, channels] inputs."""

    matrix: jax.Array  # always float32: rounding errors in it would add up over a sequence
    tail: jax.Array


Memory = KeyValues | Recurrence
State = list[Memory]


def pinned(memory: Memory) -> Memory:
    """Fixes a memory's layout on the mesh, so that every program makes and takes the same one."""
    return jax.tree.map(lambda x: constrain(x, "batch", "heads" if x.ndim == 4 else None), memory)


@functools.partial(jax.jit, static_argnums=(0, 1, 2, 3))
def empty_memory(config: ModelConfig, kind: str, rows: int, capacity: int) -> Memory:
    net = config.deltanet
    if kind == ATTENTION or net is None:
        shape = (rows, config.kv_heads, capacity, config.head_dim)
        return pinned(KeyValues(jnp.zeros(shape, config.dtype), jnp.zeros(shape, config.dtype)))
    matrix = jnp.zeros((rows, net.value_heads, net.key_dim, net.value_dim), jnp.float32)
    return pinned(Recurrence(matrix, jnp.zeros((rows, net.conv_width - 1, net.channels), config.dtype)))


def empty_state(config: ModelConfig, rows: int, capacity: int = 0) -> State:
    """The state before any token, with room for `capacity` of them."""
    return [empty_memory(config, kind, rows, capacity) for kind in config.layers]


@functools.partial(jax.jit, static_argnums=3)
def extend(past: Memory, own: Memory, start: jax.Array, capacity: int) -> Memory:
    """The past that an unforked row hands to its descendants: `start` [B] tokens of its own past, then the row."""
    if isinstance(own, Recurrence):
        return own

    def append(before: jax.Array, after: jax.Array, at: jax.Array) -> jax.Array:
        room = jnp.pad(before, ((0, 0), (0, capacity + after.shape[1] - before.shape[1]), (0, 0)))
        return jax.lax.dynamic_update_slice_in_dim(room, after, at, axis=1)[:, :capacity]

    return pinned(jax.tree.map(lambda before, after: jax.vmap(append)(before, after, start), past, own))
