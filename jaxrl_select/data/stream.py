"""Training input, through grain: random access to a prepared split, and an endless shuffled order over it."""

import functools
import json
import random
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import grain

from jaxrl_select.data.manifest import read_manifest, verify_files
from jaxrl_select.data.shards import shard_prefix
from jaxrl_select.errors import UserError

T = TypeVar("T")

Order = Callable[[Sequence[Any], int], grain.MapDataset[Any]]
"""From rows and a seed to the endless stream that training reads, as `shuffled` makes it."""


def open_split(folder: str | Path, split: str) -> Sequence[dict[str, Any]]:
    """The rows of one split of a prepared folder, each read from its shard on demand."""
    folder = Path(folder)
    inventory = read_manifest(folder)["files"]
    shards = {name: digest for name, digest in inventory.items() if name.startswith(shard_prefix(split))}
    if not shards:
        raise UserError(f"{folder} has no {split} split")
    verify_files(folder, shards)
    return _Rows([folder / name for name in sorted(shards)])


def shuffled(rows: Sequence[T], seed: int) -> grain.MapDataset[T]:
    """`rows` without end, in a new order each epoch.

    Item `i` depends only on `(rows, seed, i)`, so one integer is the whole state of the input: it is what a
    checkpoint saves, and it means the same on any number of hosts.
    """
    if len(rows) == 0:
        raise UserError("there are no rows to train on")
    return grain.MapDataset.source(rows).shuffle(seed % 2**32).repeat()


def clustered(rows: Sequence[T], keys: Sequence[tuple[Hashable, ...]], seed: int) -> grain.MapDataset[T]:
    """Like `shuffled`, but rows whose keys begin alike stay together, so that a batch shares their prefixes."""
    if len(rows) == 0:
        raise UserError("there are no rows to train on")

    @functools.lru_cache(maxsize=2)
    def order(epoch: int) -> list[int]:
        rng = random.Random(f"{seed} {epoch}")
        lot: dict[Hashable, float] = defaultdict(rng.random)
        lots = [[*(lot[key[: depth + 1]] for depth in range(len(key))), rng.random()] for key in keys]
        return sorted(range(len(rows)), key=lots.__getitem__)

    return grain.MapDataset.range(sys.maxsize).map(lambda i: rows[order(i // len(rows))[i % len(rows)]])


class _Rows(Sequence[dict[str, Any]]):
    def __init__(self, shards: Sequence[Path]) -> None:
        self._records = grain.sources.ArrayRecordDataSource([str(shard) for shard in shards])

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, index: Any) -> Any:
        position = range(len(self))[index]  # negative indices, slices and IndexError, as a list has them
        if isinstance(position, range):
            return [self[i] for i in position]
        return json.loads(self._records[position])
