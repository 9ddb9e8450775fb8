"""The states of token sequences already read, each stored once, and the prefill that makes them."""

import bisect
import collections
import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_select import sharding
from jaxrl_select.engine import packing
from jaxrl_select.engine.settings import EngineSettings, bucket
from jaxrl_select.model import decoder
from jaxrl_select.model.config import ModelConfig
from jaxrl_select.model.params import Params
from jaxrl_select.model.state import BLOCK, KeyValues, Memory, State, empty_state, pinned

SHORTEST_TRUNK, LONGEST_TAIL = 512, 2048
"""In tokens. Every slot gets room for the longest tail."""


@dataclass(frozen=True, eq=False)
class Prefix:
    """The state after `tokens`. It holds keys and values only for those that follow its parent's."""

    tokens: bytes
    length: int
    parent: "Prefix | None"
    state: State

    def lineage(self) -> list["Prefix"]:
        """Its ancestors from the root down, and itself."""
        line = [self]
        while line[-1].parent:
            line.append(line[-1].parent)
        return line[::-1]

    def write(self, layer: int, buffer: Memory, row: int, first: int = 0) -> Memory:
        """Copies one layer's state into a row of `buffer`, which is donated: of keys and values, those from `first`."""
        # Root first, so that each span overwrites the padding of the one before.
        for prefix in self.lineage()[1:] if isinstance(buffer, KeyValues) else [self]:
            if prefix.length >= first:
                buffer = _put(buffer, prefix.state[layer], row, (prefix.parent.length if prefix.parent else 0) - first)
        return buffer


class PrefixCache:
    """Prefixes under one set of weights. The least recently used go when they outgrow `settings.cache_gib`.

    Attributes:
        tokens_read: How many tokens prefill has run.
    """

    def __init__(self, config: ModelConfig, params: Params, settings: EngineSettings):
        self._config, self._params, self._settings = config, params, settings
        self._mesh, self._pad = sharding.mesh_of(params), settings.pad_tokens
        self._root = Prefix(b"", 0, None, empty_state(config, 1))
        self._held: collections.OrderedDict[bytes, Prefix] = collections.OrderedDict()
        self._sorted = [b""]  # the root and the keys of `_held`
        self._bytes = 0
        self.tokens_read = 0

    def __contains__(self, tokens: np.ndarray) -> bool:
        return not tokens.size or tokens.tobytes() in self._held

    def share(self, tokens: int) -> float:
        """How much of the cache a span of that length takes."""
        with jax.set_mesh(self._mesh):
            state = jax.eval_shape(lambda: empty_state(self._config, 1, self._stored_length(tokens)))
        return _size(state) / (self._settings.cache_gib * 2**30)

    def fill(self, sequences: Sequence[np.ndarray], forks: Sequence[Sequence[int]]) -> list[Prefix]:
        """The state after each sequence, running only what is not held. States are also kept at each one's `forks`."""
        reached = [self._longest(tokens) for tokens in sequences]
        while True:
            spans: dict[bytes, tuple[Prefix, np.ndarray]] = {}
            goals = {}
            for i, (tokens, prefix) in enumerate(zip(sequences, reached, strict=True)):
                if prefix.length < len(tokens):
                    stop = next((at for at in forks[i] if at > prefix.length), len(tokens))
                    stop = prefix.length + self._first_part(stop - prefix.length)
                    goals[i] = tokens[:stop].tobytes()
                    spans[goals[i]] = (prefix, tokens[prefix.length : stop])
            if not spans:
                return reached
            made = self._run(list(spans.values()))
            reached = [made[goals[i]] if i in goals else prefix for i, prefix in enumerate(reached)]

    def keep(self, parent: Prefix, span: np.ndarray, rows: State, row: int, first: int = 0) -> Prefix:
        """Stores one row of a state, from its token `first`, as the continuation of `parent` by `span`."""
        tokens = parent.tokens + span.tobytes()
        if tokens not in self._held:
            state = [_take(memory, row, first, self._stored_length(len(span))) for memory in rows]
            prefix = Prefix(tokens, parent.length + len(span), parent, state)
        else:
            prefix = self._held[tokens]
        self._touch(prefix)
        return prefix

    def _first_part(self, tokens: int) -> int:
        """How much of a span to run at once. One just past a row's length would be padded by a quarter."""
        padding = packing.row_length(tokens, self._pad) - tokens
        wasteful = padding > max(self._settings.pack_tokens // 2, self._pad)
        return 1 << tokens.bit_length() - 1 if wasteful else tokens

    def _stored_length(self, tokens: int) -> int:
        # Powers of two: each size is a program to store it, and one for each buffer that it is copied into.
        return bucket(tokens, self._pad, per_octave=1)

    def _longest(self, tokens: np.ndarray) -> Prefix:
        while tokens not in self:
            # Every key that begins `tokens` also begins the last key that sorts before them.
            before = self._sorted[bisect.bisect(self._sorted, tokens.tobytes()) - 1]
            tokens = tokens[: packing.common_length(tokens, np.frombuffer(before, np.int32))]
        prefix = self._held.get(tokens.tobytes(), self._root)
        self._touch(prefix)
        return prefix

    def _touch(self, prefix: Prefix) -> None:
        # Ancestors count as used after their descendants, which keep them alive, so they are dropped after them.
        for each in reversed(prefix.lineage()[1:]):
            if each.tokens not in self._held:
                self._held[each.tokens] = each
                bisect.insort(self._sorted, each.tokens)
                self._bytes += _size(each.state)
            self._held.move_to_end(each.tokens)
        while self._bytes > self._settings.cache_gib * 2**30:
            tokens, dropped = self._held.popitem(last=False)
            del self._sorted[bisect.bisect_left(self._sorted, tokens)]
            self._bytes -= _size(dropped.state)

    def _run(self, spans: list[tuple[Prefix, np.ndarray]]) -> dict[bytes, Prefix]:
        """Runs spans after their parents, those of a like length side by side."""
        spans.sort(key=lambda span: -len(span[1]))
        ways, made = sharding.ways(self._mesh, "batch"), {}
        while spans:
            length = packing.row_length(len(spans[0][1]), self._pad)
            alike = sum(packing.row_length(len(span), self._pad) == length for _, span in spans)
            rows = ways
            while rows * 4 <= min(alike, ways * self._settings.pack_tokens // length):
                rows *= 4
            batch, spans = spans[:rows], spans[rows:]
            state = self._forward(batch + [(self._root, np.zeros(0, np.int32))] * (rows - len(batch)), length)
            for row, (parent, span) in enumerate(batch):
                made[parent.tokens + span.tobytes()] = self.keep(parent, span, state, row)
                self.tokens_read += len(span)
        return made

    def _forward(self, batch: Sequence[tuple[Prefix, np.ndarray]], length: int) -> State:
        starts = [parent.length for parent, _ in batch]
        past = empty_state(self._config, len(batch), packing.past_length(max(starts), self._pad))
        for layer, (row, (parent, _)) in itertools.product(range(len(past)), enumerate(batch)):
            past[layer] = parent.write(layer, past[layer], row)
        segments = sharding.place(packing.unforked([span for _, span in batch], starts, length), self._mesh, "batch")
        return decoder.forward(self._config, self._params, segments, past)[1]


def find_forks(ordered: Sequence[np.ndarray]) -> list[list[int]]:
    """For each of some sorted, distinct sequences, the lengths at which its state is worth keeping for others."""
    shared = [packing.common_length(a, b) for a, b in itertools.pairwise(ordered)]
    forks: list[list[int]] = [[] for _ in ordered]
    pending = [(0, len(ordered), 0)]
    while pending:
        first, last, kept = pending.pop()
        if last - first < 2:
            continue
        fork = min(shared[first : last - 1])
        cuts = [i + 1 for i in range(first, last - 1) if shared[i] == fork]
        if (fork - kept) * (last - first - 1) >= packing.WORTH_A_PASS and fork - kept >= BLOCK // 2:
            kept = fork
            for i in range(first, last):
                forks[i].append(fork)
        pending += [(a, b, kept) for a, b in itertools.pairwise([first, *cuts, last])]
    return forks


def find_trunks(ordered: Sequence[np.ndarray], copies: Sequence[int]) -> list[tuple[int, int]]:
    """For each of some sorted, distinct sequences, its trunk: the first sequence that has it, and its length.

    Neighbours share a trunk where it is long beside their tails, of which each of the `copies` needs its own.
    Any other sequence is a trunk by itself.
    """
    # The shortest trunk that each would take: one of twice its tails together.
    least = [
        max(SHORTEST_TRUNK, len(tokens) - min(LONGEST_TAIL, len(tokens) // (2 * count + 1)))
        for tokens, count in zip(ordered, copies, strict=True)
    ]
    trunks: list[tuple[int, int]] = []
    while (first := len(trunks)) < len(ordered):
        last, length, needed = first + 1, len(ordered[first]), least[first]
        while last < len(ordered):
            shared, needed = packing.common_length(ordered[first], ordered[last]), max(needed, least[last])
            if shared < needed:
                break
            last, length = last + 1, shared  # they are sorted, so it never grows
        trunks += [(first, length)] * (last - first)
    return trunks


def _size(state: State) -> int:
    return sum(array.size * array.dtype.itemsize for array in jax.tree.leaves(state))


@functools.partial(jax.jit, static_argnums=3)
def _take(memory: Memory, row: jax.Array, first: jax.Array, size: int) -> Memory:
    one = jax.tree.map(lambda a: jax.lax.dynamic_slice_in_dim(a, row, 1), memory)
    if not isinstance(one, KeyValues):
        return pinned(one)
    places = first + jnp.arange(min(size, one.keys.shape[2]))
    return pinned(jax.tree.map(lambda a: jnp.take(a, places, axis=2, mode="clip"), one))


@functools.partial(jax.jit, donate_argnums=0)
def _put(buffer: Memory, one: Memory, row: jax.Array, at: jax.Array) -> Memory:
    def put(whole: jax.Array, part: jax.Array) -> jax.Array:
        if not isinstance(buffer, KeyValues):
            return whole.at[row].set(part[0])
        # A slice update that overhangs would be shifted back. Here what overhangs either end is dropped.
        places = at + jnp.arange(part.shape[2])
        return whole.at[row, :, places].set(part[0].swapaxes(0, 1), mode="drop", wrap_negative_indices=False)

    return pinned(jax.tree.map(put, buffer, one))
