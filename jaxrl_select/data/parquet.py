"""Rows of a Parquet file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from jaxrl_select.errors import UserError

_BATCH_ROWS = 256
_BUFFER_BYTES = 1 << 20  # without a buffer, a row group is read whole, and a file may have only one


def parquet_values(path: str | Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Stream `(place, row)`. A null column is left out, since that is how Parquet stores an absent field."""
    try:
        with Path(path).open("rb") as stream:
            file = pyarrow.parquet.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            rows = (row for batch in file.iter_batches(_BATCH_ROWS, use_threads=False) for row in batch.to_pylist())
            for number, row in enumerate(rows, start=1):
                yield f"{path}, row {number}", {name: value for name, value in row.items() if value is not None}
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise UserError(f"cannot read {path} as Parquet: {cause}") from error
