"""Reads values out of token sequences, and differentiates objectives of them, running each shared prefix once.

Callers give plain sequences and never see the tree. Shapes: B rows, R positions read from each.
"""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Sharding
from numpy.typing import ArrayLike

from jaxrl_select import sharding
from jaxrl_select.engine import packing
from jaxrl_select.engine.packing import Pack
from jaxrl_select.engine.settings import EngineSettings, bucket, token_array
from jaxrl_select.model import decoder, heads
from jaxrl_select.model.config import ModelConfig
from jaxrl_select.model.params import EMBEDDING, Params
from jaxrl_select.model.state import BLOCK, KeyValues, Segments, State, empty_state, extend

Data = Mapping[str, jax.Array]
"""Arrays of [B, R]: the readouts' own, and `mask`, which is False on padding."""

Reader = Callable[[ModelConfig, Params, jax.Array, Data], jax.Array]
"""Hidden states [B, R, hidden] -> a value for each position. It must be hashable, and equal when it acts alike."""

Loss = Callable[[ModelConfig, Params, jax.Array, Data], tuple[jax.Array, dict[str, jax.Array]]]
"""Hidden states -> a loss and figures to log, each a sum over positions. Hashable like a `Reader`."""


@dataclass(frozen=True)
class Readout:
    """A sequence, the positions whose hidden states are wanted, and arrays with one entry for each of those."""

    tokens: Sequence[int]
    positions: np.ndarray
    data: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def predicting(cls, tokens: Sequence[int], mask: ArrayLike, **data: ArrayLike) -> "Readout":
        """Reads the predictions of the tokens where `mask` holds, which become `target`. Scalars in `data` repeat."""
        at = np.flatnonzero(mask)
        arrays = {name: np.broadcast_to(np.asarray(value, np.float32), at.shape) for name, value in data.items()}
        return cls(tokens, at - 1, {"target": np.asarray(tokens)[at].astype(np.int32), **arrays})


@dataclass(frozen=True)
class LogProbabilities:
    """The `Reader` of each `target`'s log-probability under a sampling rule."""

    sampling: heads.Sampling = field(default_factory=heads.Sampling)

    def __call__(self, config: ModelConfig, params: Params, hidden: jax.Array, data: Data) -> jax.Array:
        return heads.pick(self.policy(config, params, hidden, data), data["target"])

    def policy(self, config: ModelConfig, params: Params, hidden: jax.Array, data: Data) -> jax.Array:
        return heads.log_policy(heads.logits(config, params, hidden), self.sampling, keep=data["target"])


def read(
    config: ModelConfig, params: Params, readouts: Sequence[Readout], reader: Reader, settings: EngineSettings
) -> list[np.ndarray]:
    """The reader's values at each readout's positions."""
    job, found = _Job(config, params, readouts, settings), []

    def visit(pack: Pack, past: State) -> None:
        segments = job.place(pack.segments)
        hidden, own = decoder.forward(config, params, segments, past)
        for entries, at, data in job.pieces(pack):
            found.append((entries, _read(config, reader, heads.head_weights(params), _gather(hidden, at), data)))
        below = _hand_down(settings.pad_tokens, pack, segments, past, own)
        for child in pack.children:
            visit(child, below)

    with jax.set_mesh(job.mesh):
        for pack in job.packs:
            visit(pack, empty_state(config, job.rows))
    if not found:
        return [np.zeros(0, np.float32) for _ in readouts]
    numbers = np.concatenate([entries[entries >= 0] for entries, _ in found])
    values = np.concatenate([np.asarray(piece)[entries >= 0] for entries, piece in found])
    return np.split(values[np.argsort(numbers)], job.offsets[1:-1])


def gradient(
    config: ModelConfig, params: Params, readouts: Sequence[Readout], loss: Loss, settings: EngineSettings
) -> tuple[Params, dict[str, float]]:
    """The gradient of a loss summed over all positions, and the sums of `loss` and of its figures.

    Nothing is averaged here, so the result does not depend on how the work was split. The caller divides once.
    """
    job = _Job(config, params, readouts, settings)
    with jax.set_mesh(job.mesh):
        total = _Backpropagation(job, params, loss)
        for pack in job.packs:
            total.visit(pack, empty_state(config, job.rows))
    figures = jax.device_get(total.figures) or [{"loss": 0.0}]
    return total.grads, {name: sum(float(piece[name]) for piece in figures) for name in figures[0]}


class _Job:
    """Readouts as packs, with their positions numbered in one run."""

    def __init__(self, config: ModelConfig, params: Params, readouts: Sequence[Readout], settings: EngineSettings):
        self.config, self.settings, self.mesh = config, settings, sharding.mesh_of(params)
        self.rows = sharding.ways(self.mesh, "batch")
        self.positions = [np.asarray(readout.positions, int) for readout in readouts]
        self.offsets = np.cumsum([0, *map(len, self.positions)])
        self.data = {name: np.concatenate([r.data[name] for r in readouts]) for r in readouts[:1] for name in r.data}
        sequences = []
        for i, (readout, positions) in enumerate(zip(readouts, self.positions, strict=True)):
            tokens = token_array(config, readout.tokens, f"sequence {i}")
            if np.any((positions < 0) | (positions >= len(tokens))):
                raise ValueError(f"sequence {i} is read outside its {len(tokens)} tokens; nothing predicts the first")
            sequences.append(tokens[: positions.max(initial=-1) + 1])  # what follows the last read is never run
        align = BLOCK if config.deltanet else 1
        self.packs = packing.pack(
            sequences, rows=self.rows, tokens=settings.pack_tokens, align=align, pad=settings.pad_tokens
        )

    def place(self, arrays: Any) -> Any:
        return sharding.place(arrays, self.mesh, "batch")

    def pieces(self, pack: Pack) -> Iterator[tuple[np.ndarray, jax.Array, Data]]:
        """A pack's reads, a few at a time: their numbers (-1 on padding), their places in the rows, their data.

        Places are always `head_tokens` wide, and the head drops what the data does not cover. Otherwise each pair of a
        row's length and a piece's would be compiled apart.
        """
        rows = [self._reads(places) for places in pack.places]
        most, limit = max(row.shape[1] for row in rows), self.settings.head_tokens
        for first in range(0, most, limit):
            piece = np.full((2, self.rows, limit), -1, np.int32)
            for i, row in enumerate(rows):
                some = row[:, first : first + limit]
                piece[:, i, : some.shape[1]] = some
            entries, at = piece[0, :, : bucket(most - first, self.settings.pad_tokens)], piece[1]
            data = {name: values[entries] for name, values in self.data.items()}
            yield entries, self.place(np.maximum(at, 0)), self.place({**data, "mask": entries >= 0})

    def _reads(self, places: Sequence[tuple[int, int, np.ndarray]]) -> np.ndarray:
        reads = [np.zeros((2, 0), int)]
        for sequence, start, path in places:
            positions = self.positions[sequence] - start
            inside = np.flatnonzero((positions >= 0) & (positions < len(path)))
            reads.append(np.stack([self.offsets[sequence] + inside, path[positions[inside]]]))
        return np.concatenate(reads, axis=1)


class _Backpropagation:
    """Walks the packs depth first, adding into one gradient.

    A pack runs forward, its children add up the cotangent of the state that it handed them, and it runs backward once.
    Only the packs on one path are ever in memory, and each layer's gradient is added as soon as it is made.
    Sums are float32: one in bfloat16 stops growing after a few hundred terms.
    """

    def __init__(self, job: _Job, params: Params, loss: Loss):
        self.job, self.params, self.loss = job, params, loss
        self.layer = decoder.rematerialised_layer if job.settings.remat else decoder.layer
        self.grads: Params = sharding.zeros_like(params)
        self.figures: list[dict[str, jax.Array]] = []

    def visit(self, pack: Pack, past: State) -> State:
        """Returns the cotangent of `past`."""
        config, segments = self.job.config, self.job.place(pack.segments)
        x, own, pullbacks = decoder.embed(config, self.params["embed"], segments.tokens), [], []
        for weights, memory in zip(self.params["layers"], past, strict=True):
            (x, remembered), pullback = jax.vjp(functools.partial(self.layer, config, segments), weights, x, memory)
            own.append(remembered)
            pullbacks.append(pullback)

        d_x = self._through_head(pack, x)
        d_past, d_own = self._through_children(pack, segments, past, own)
        for i in reversed(range(len(pullbacks))):
            d_weights, d_x, d_memory = pullbacks.pop()((d_x, d_own.pop()))
            self.grads["layers"][i], d_past[i] = _add((self.grads["layers"][i], d_past[i]), (d_weights, d_memory))
        table = self.grads["embed"][EMBEDDING]
        self.grads["embed"][EMBEDDING] = _add_rows(table, segments.tokens, d_x)
        return d_past

    def _through_head(self, pack: Pack, hidden: jax.Array) -> jax.Array:
        d_hidden = sharding.zeros_like(hidden, jnp.float32)
        for _, at, data in self.job.pieces(pack):
            weights, grads = heads.head_weights(self.params), heads.head_weights(self.grads)
            grads, d_read, figures = _loss_step(
                self.job.config, self.loss, _layout(grads), weights, grads, _gather(hidden, at), data
            )
            d_hidden = _scatter(d_hidden, at, d_read)
            self.grads.update(grads)
            self.figures.append(figures)
        return d_hidden.astype(hidden.dtype)

    def _through_children(self, pack: Pack, segments: Segments, past: State, own: State) -> tuple[State, State]:
        if not pack.children:
            return sharding.zeros_like((past, own))
        below, pullback = jax.vjp(
            functools.partial(_hand_down, self.job.settings.pad_tokens, pack, segments), past, own
        )
        d_below = sharding.zeros_like(below, jnp.float32)
        for child in pack.children:
            d_below = [_add(*pair) for pair in zip(d_below, self.visit(child, below), strict=True)]
        return pullback(jax.tree.map(lambda d, x: d.astype(x.dtype), d_below, below))


def _hand_down(pad: int, pack: Pack, segments: Segments, past: State, own: State) -> State:
    """The past of a pack's children."""
    if not pack.children:
        return []
    # A past never shrinks, even where the row that needed its room has no children here.
    needed = packing.past_length(max(int(child.segments.start.max()) for child in pack.children), pad)
    capacity = max([needed, *(memory.keys.shape[2] for memory in past if isinstance(memory, KeyValues))])
    return [extend(before, after, segments.start, capacity) for before, after in zip(past, own, strict=True)]


def _layout(tree: Any) -> tuple[Sharding, ...]:
    return tuple(x.sharding for x in jax.tree.leaves(tree))


def _add(total: Any, more: Any) -> Any:
    return _add_in_layout(_layout(total), total, more)


@functools.partial(jax.jit, static_argnums=0, donate_argnames="total")
def _add_in_layout(layout: tuple[Sharding, ...], total: Any, more: Any) -> Any:
    """Left to itself, the compiler may lay a sum out like the addend, and a gradient then differs from its weight."""
    shardings = jax.tree.unflatten(jax.tree.structure(total), layout)
    return jax.lax.with_sharding_constraint(jax.tree.map(jnp.add, total, more), shardings)


@functools.partial(jax.jit, donate_argnums=0)
def _add_rows(table: jax.Array, tokens: jax.Array, rows: jax.Array) -> jax.Array:
    return sharding.constrain(table.at[tokens].add(rows.astype(table.dtype)), "vocab", "embed")


@jax.jit
def _gather(hidden: jax.Array, at: jax.Array) -> jax.Array:
    return sharding.constrain(jax.vmap(lambda row, i: row[i])(hidden, at), "batch")


@functools.partial(jax.jit, donate_argnums=0)
def _scatter(d_hidden: jax.Array, at: jax.Array, d_read: jax.Array) -> jax.Array:
    return sharding.constrain(
        jax.vmap(lambda row, i, d: row.at[i].add(d.astype(row.dtype)))(d_hidden, at, d_read), "batch"
    )


@functools.partial(jax.jit, static_argnums=(0, 1))
def _read(config: ModelConfig, reader: Reader, params: Params, hidden: jax.Array, data: Data) -> jax.Array:
    values = reader(config, params, hidden[:, : data["mask"].shape[1]], data)
    return sharding.constrain(values)  # replicated, so that every host has it all


@functools.partial(jax.jit, static_argnums=(0, 1, 2), donate_argnames="grads")
def _loss_step(
    config: ModelConfig,
    loss: Loss,
    layout: tuple[Sharding, ...],
    params: Params,
    grads: Params,
    hidden: jax.Array,
    data: Data,
) -> tuple[Params, jax.Array, dict[str, jax.Array]]:
    def covered(params: Params, hidden: jax.Array) -> tuple[jax.Array, dict[str, jax.Array]]:
        return loss(config, params, hidden[:, : data["mask"].shape[1]], data)

    (value, figures), (d_params, d_hidden) = jax.value_and_grad(covered, argnums=(0, 1), has_aux=True)(params, hidden)
    return _add_in_layout(layout, grads, d_params), d_hidden, {"loss": value, **figures}
