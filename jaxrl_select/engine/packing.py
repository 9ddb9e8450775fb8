"""Finds the tree in a set of token sequences, and lays it out as micro-batches. Host code only.

Sorted sequences are their tree's leaves in depth-first order, and each adds only what it does not share with the one
before. A subtree that fits a micro-batch goes into one row whole. One that does not has its root run as a pack of its
own, whose state is the past of the packs below it.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jaxrl_select.engine.settings import bucket
from jaxrl_select.model.state import BLOCK, Segments

WORTH_A_PASS = 48
"""Sharing fewer tokens than this saves less than a separate pass over the weights costs."""


@dataclass
class Pack:
    """One micro-batch, and those that continue it.

    Attributes:
        segments: The rows, as host arrays.
        places: For each row, (sequence, first position, where that and its later positions stand in the row).
        children: The packs whose past is this one's past and rows.
    """

    segments: Segments
    places: list[list[tuple[int, int, np.ndarray]]]
    children: list["Pack"]


@dataclass
class _Row:
    """The positions from `start` up to `stop` of some sequences, which agree on all before `start`."""

    members: list[int] = field(default_factory=list)
    start: int = 0
    stop: int | None = None
    size: int = 0
    children: list["_Row"] = field(default_factory=list)


def pack(sequences: Sequence[np.ndarray], *, rows: int, tokens: int, align: int, pad: int = BLOCK) -> list[Pack]:
    """Covers every position of every sequence once.

    Args:
        sequences: Token ids.
        rows: Rows in a pack, one for each data-parallel device.
        tokens: The size to which rows are filled.
        align: A row forks only at multiples of this: 1, or `BLOCK` for a model with recurrent layers.
        pad: A row's length is a multiple of this.
    """
    order = sort_order(sequences)
    work = np.cumsum(_new_tokens(sequences, order, _shared(sequences, order), 0, align))
    cuts = np.searchsorted(work, work[-1] * np.arange(1, rows) / rows, side="right") if order else [0] * (rows - 1)
    plans = [_plan(sequences, order[a:b], 0, tokens, align) for a, b in itertools.pairwise([0, *cuts, len(order)])]
    return _side_by_side(sequences, plans, align, pad)


def unforked(spans: Sequence[np.ndarray], starts: Sequence[int], length: int) -> Segments:
    """Rows of one segment each, after pasts of `starts` tokens."""
    rows = [_lay_out([span], 1, length)[0] for span in spans]
    return _stack(rows, starts)


def sort_order(sequences: Sequence[np.ndarray]) -> list[int]:
    return sorted(range(len(sequences)), key=lambda i: sequences[i].tobytes())


def common_length(a: np.ndarray, b: np.ndarray) -> int:
    length = min(len(a), len(b))
    differences = np.flatnonzero(a[:length] != b[:length])
    return int(differences[0]) if differences.size else length


def row_length(tokens: int, pad: int) -> int:
    return bucket(tokens, pad, per_octave=4)


def past_length(tokens: int, pad: int) -> int:
    """Coarser than a row's, since a padded past costs only attention."""
    return bucket(tokens, max(pad, 256), per_octave=4)


def _shared(sequences: Sequence[np.ndarray], members: Sequence[int]) -> np.ndarray:
    """How much each member has in common with the one before."""
    pairs = itertools.pairwise(members)
    return np.array([0, *(common_length(sequences[a], sequences[b]) for a, b in pairs)][: len(members)], int)


def _new_tokens(
    sequences: Sequence[np.ndarray], members: Sequence[int], shared: np.ndarray, start: int, align: int
) -> np.ndarray:
    """The room that each member takes in a row that begins at position `start`."""
    lengths = np.array([len(sequences[i]) for i in members], int) - start
    shared = np.concatenate([[0], shared[1:] - start])[: len(members)]
    return np.where(shared == lengths, 0, -(-lengths // align) * align - shared // align * align)


def _plan(sequences: Sequence[np.ndarray], members: Sequence[int], start: int, tokens: int, align: int) -> list[_Row]:
    """The rows of one device for sorted members, from position `start` on."""
    members = [i for i in members if len(sequences[i]) > start]
    shared = _shared(sequences, members)
    roots: list[_Row] = []
    leaves: list[_Row] = []
    pending = [(0, len(members))] if members else []
    while pending:
        first, last = pending.pop()
        subtree = members[first:last]
        room = _new_tokens(sequences, subtree, shared[first:last], start, align)
        size = int(room.sum())
        if size <= tokens or len(subtree) == 1:
            if not leaves or leaves[-1].size + size > tokens:
                leaves.append(_Row(start=start))
            leaves[-1].members += subtree
            leaves[-1].size += size
            continue
        fork = int(shared[first + 1 : last].min())
        cuts = 1 + np.flatnonzero(shared[first + 1 : last] == fork)
        # A branch too large for a row counts as one, since it can share the root under a fork of its own. Otherwise a
        # long trunk with a twig at every token would get a level, and a pass, for each.
        branches = np.add.reduceat(room, np.r_[0, cuts])
        branches[1:] += fork - start
        repeats = -(-int(np.minimum(branches, tokens).sum()) // tokens) - 1
        if (fork - start) * repeats >= WORTH_A_PASS:
            roots.append(_Row(subtree, start, fork, fork - start, _plan(sequences, subtree, fork, tokens, align)))
        else:
            pending += reversed(list(itertools.pairwise([first, *(first + cuts), last])))
    # Devices work in step, so each takes its rows in the same order of size.
    return sorted(roots, key=lambda row: -row.size) + sorted(leaves, key=lambda row: -row.size)


def _side_by_side(sequences: Sequence[np.ndarray], plans: Sequence[Sequence[_Row]], align: int, pad: int) -> list[Pack]:
    packs = []
    for rows in itertools.zip_longest(*plans, fillvalue=_Row()):
        length = row_length(max(row.size for row in rows), pad)
        laid = [_lay_out([sequences[i][row.start : row.stop] for i in row.members], align, length) for row in rows]
        places = [
            [(member, row.start, path) for member, path in zip(row.members, paths, strict=True)]
            for row, (_, paths) in zip(rows, laid, strict=True)
        ]
        segments = _stack([arrays for arrays, _ in laid], [row.start for row in rows])
        packs.append(Pack(segments, places, _side_by_side(sequences, [row.children for row in rows], align, pad)))
    return packs


def _lay_out(spans: Sequence[np.ndarray], align: int, length: int) -> tuple[dict[str, np.ndarray], list[np.ndarray]]:
    """One row's arrays for sorted spans, and where each span's tokens stand in it."""
    tokens, depths, real = np.zeros(length, np.int32), np.zeros(length, np.int32), np.zeros(length, bool)
    ends = np.arange(1, length + 1, dtype=np.int32)
    parents = np.arange(-1, length // BLOCK - 1, dtype=np.int32)
    paths, path, previous, used = [], np.zeros(0, int), tokens[:0], 0
    for span in spans:
        if (shared := common_length(previous, span)) < len(span):
            shared -= shared % align
            new = np.arange(used, used + len(span) - shared)
            tokens[new], depths[new], real[new] = span[shared:], np.arange(shared, len(span)), True
            if align == BLOCK:
                parents[used // BLOCK] = path[shared - 1] // BLOCK if shared else -1
            path, previous = np.concatenate([path[:shared], new]), span
            ends[path] = new[-1] + 1
            used += -(-len(new) // align) * align
        paths.append(path[: len(span)])
    arrays = {"tokens": tokens, "positions": depths, "ends": ends, "real": real, "parents": parents}
    return arrays | _allocate_registers(parents), paths


def _allocate_registers(parents: np.ndarray) -> dict[str, np.ndarray]:
    """Gives each block's state the lowest register that no later block still reads."""
    last_reader = {parent: block for block, parent in enumerate(parents.tolist())}
    held, reads, writes = {-1: 0}, [], []
    for block, parent in enumerate(parents.tolist()):
        reads.append(held.pop(parent) if last_reader[parent] == block else held[parent])
        writes.append(min(set(range(len(held) + 1)) - set(held.values())))
        if block in last_reader:
            held[block] = writes[-1]
    return {"reads": np.array(reads, np.int32), "writes": np.array(writes, np.int32)}


def _stack(rows: Sequence[dict[str, np.ndarray]], starts: Sequence[int]) -> Segments:
    arrays: dict[str, Any] = {name: np.stack([row[name] for row in rows]) for name in rows[0]}
    arrays["start"] = np.array(starts, np.int32)
    arrays["positions"] += arrays["start"][:, None]
    return Segments(**arrays, registers=bucket(int(arrays["writes"].max()) + 1, 4, per_octave=1))
