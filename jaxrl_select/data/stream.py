"""Training input, through grain: random access to a prepared split, and an endless shuffled order over it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import grain

from jaxrl_select.data.manifest import read_manifest, verify_files
from jaxrl_select.data.shards import shard_prefix
from jaxrl_select.errors import UserError

T = TypeVar("T")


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
