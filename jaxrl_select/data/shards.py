"""ArrayRecord shards: one UTF-8 JSON object a record, for random access without loading a split."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from array_record.python.array_record_module import ArrayRecordWriter

from jaxrl_select.data.records import atomic_write

ROWS_PER_SHARD = 10_000


def shard_prefix(split: str) -> str:
    """How the names of a split's shards begin, relative to the prepared folder."""
    return f"shards/{split}-"


def write_shards(
    folder: Path, split: str, rows: Sequence[dict[str, Any]], *, rows_per_shard: int = ROWS_PER_SHARD
) -> list[Path]:
    """Write `rows` in order, and return the shards, whose names sort in that order."""
    paths = []
    for number, start in enumerate(range(0, len(rows), rows_per_shard)):
        paths.append(folder / f"{shard_prefix(split)}{number:05}.array_record")
        with atomic_write(paths[-1]) as temporary:
            # A group is decompressed whole, so random access wants one record in each.
            writer = ArrayRecordWriter(str(temporary), "group_size:1")
            for row in rows[start : start + rows_per_shard]:
                writer.write(json.dumps(row).encode())
            writer.close()
    return paths
