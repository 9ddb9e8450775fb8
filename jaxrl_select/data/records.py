"""Reading and writing records. It imports only the standard library at first, so any command can afford it."""

import glob
import gzip
import hashlib
import itertools
import json
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

from jaxrl_select.data import hub
from jaxrl_select.errors import UserError

T = TypeVar("T")

MAX_ROW_CHARS = 16_000_000
"""The longest row. Reading streams, so this also bounds the memory that a damaged file can claim."""

_CHUNK_CHARS = 1 << 16
_NOT_SPACE = re.compile(r"\S")


def expand(patterns: str | Path | Sequence[str | Path]) -> list[Path]:
    """The files that paths, globs or hub addresses name, in the order given and sorted within each glob."""
    if isinstance(patterns, str | Path):
        patterns = [patterns]
    files: list[Path] = []
    for pattern in patterns:
        folder, name = hub.fetch(pattern) if hub.is_address(pattern) else (Path(), str(Path(pattern).expanduser()))
        if (folder / name).is_dir():
            example = f"{str(pattern).rstrip('/')}/*.jsonl"
            raise UserError(f"{pattern} is a folder; name the files in it, for example '{example}'")
        # A file that exists wins over a glob, since brackets are legal in a name. Path.glob refuses absolute patterns.
        names = [name] if (folder / name).exists() else glob.glob(name, root_dir=folder, recursive=True)  # noqa: PTH207
        found = sorted(folder / name for name in names if not (folder / name).is_dir())
        if not found:
            raise UserError(f"no file matches {pattern}")
        files += found
    return list(dict.fromkeys(files))


def read_rows(path: str | Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Stream `(place, row)` from a `.parquet` file, JSON Lines or one JSON array; JSON is gzipped if named `.gz`."""
    empty = True
    for place, row in _values(path):
        if not isinstance(row, dict):
            raise UserError(f"{place}: a row must be a JSON object, not {json.dumps(row)[:40]}")
        empty = False
        yield place, row
    if empty:
        raise UserError(f"{path} has no rows")


def read_records(path: str | Path, parse: Callable[[dict[str, Any]], T]) -> list[T]:
    """Every row of a file through `parse`. A row that it rejects, or a repeated `id`, is an error with its place."""
    records = []
    places: dict[str, str] = {}
    for place, row in read_rows(path):
        with located(place):
            records.append(parse(row))
        if "id" in row and (first := places.setdefault(str(row["id"]), place)) != place:
            raise UserError(f"{place}: the id {str(row['id'])!r} is already used at {first}")
    return records


@contextmanager
def located(place: str) -> Iterator[None]:
    """Turn a ValueError into a one-line UserError that begins with `place`."""
    try:
        yield
    except ValueError as error:
        raise UserError(f"{place}: {_one_line(error)}") from error


def read_json(path: str | Path) -> Any:
    with open_text(Path(path)) as stream:
        text = stream.read()
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from error


@contextmanager
def atomic_write(path: str | Path) -> Iterator[Path]:
    """A temporary file that replaces `path` when the block succeeds, so that no reader sees half a file."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_jsonl(path: str | Path, rows: Iterable[Any]) -> None:
    _write_text(path, (json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def write_json(path: str | Path, value: Any) -> None:
    _write_text(path, [json.dumps(value, ensure_ascii=False, indent=2), "\n"])


def sha256(path: str | Path) -> str:
    with _reading(Path(path)), Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _write_text(path: str | Path, pieces: Iterable[str]) -> None:
    # A lone surrogate has no UTF-8 form; backslashreplace spells it as the JSON escape that it was read from.
    with (
        atomic_write(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as stream,
    ):
        stream.writelines(pieces)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Name the file and the cause when its bytes cannot be read."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise UserError(f"{path}, line {_undecodable_line(path)}: not UTF-8 text; save the file as UTF-8") from error
    except EOFError as error:
        raise UserError(f"{path} is cut off: the gzip stream ends early") from error
    except (gzip.BadGzipFile, zlib.error) as error:
        raise UserError(f"{path} is not a valid gzip file ({error})") from error
    except RecursionError as error:
        raise UserError(f"{path} holds JSON that is nested too deeply to read") from error
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror or error}") from error


@contextmanager
def open_text(path: Path, newline: str | None = None) -> Iterator[IO[str]]:
    """A UTF-8 file, gzipped if named `.gz`. A fault in reading it, inside the block too, is a UserError."""
    with _reading(path), _open(path, errors="strict", newline=newline) as stream:
        yield stream


def _open(path: Path, *, errors: str, newline: str | None = None) -> IO[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", errors=errors, newline=newline)


def _undecodable_line(path: Path) -> int:
    """Where the first bad byte is. The decoder's own error cannot say, since it reads ahead in blocks."""
    number = 1
    with _open(path, errors="surrogateescape") as stream:
        while (piece := stream.readline(_CHUNK_CHARS)) and not re.search("[\udc80-\udcff]", piece):
            number += piece.endswith("\n")
    return number


def _values(path: str | Path) -> Iterator[tuple[str, Any]]:
    if Path(path).suffix.lower() == ".parquet":
        from jaxrl_select.data.parquet import parquet_values

        yield from parquet_values(path)
        return
    with open_text(Path(path)) as stream:
        # The name cannot tell the two layouts apart: public data sets ship JSON Lines named `.json`.
        is_array = _first_character(stream) == "["
        stream.seek(0)
        yield from _array_values(stream, path) if is_array else _line_values(stream, path)


def _first_character(stream: IO[str]) -> str:
    while chunk := stream.read(_CHUNK_CHARS):
        if text := chunk.lstrip():
            return text[0]
    return ""


def _line_values(stream: IO[str], path: str | Path) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(iter(lambda: stream.readline(MAX_ROW_CHARS + 1), ""), start=1):
        place = f"{path}, line {number}"
        if len(line.rstrip("\n")) > MAX_ROW_CHARS:
            raise UserError(f"{place}: longer than the limit of {MAX_ROW_CHARS:,} characters a row")
        if line.isspace():
            continue
        try:
            value = json.loads(line)
        except json.JSONDecodeError as error:
            hint = "each line must hold one whole object" if line.endswith("\n") else "the file may be cut off"
            raise UserError(f"{place}: not valid JSON ({error.msg}, column {error.pos + 1}); {hint}") from error
        yield place, value


def _array_values(stream: IO[str], path: str | Path) -> Iterator[tuple[str, Any]]:
    """The items of one JSON array, one at a time: HotpotQA's training array is 540 MB of text."""
    window = _Window(stream)
    window.take("[")
    if not window.take("]"):
        for number in itertools.count(1):
            place = f"{path}, row {number}"
            yield place, window.value(place)
            if window.take("]"):
                break
            if not window.take(","):
                cause = "a comma or ] must follow this row" if window.peek() else "the file is cut off after this row"
                raise UserError(f"{place}: {cause}")
    if window.peek():
        raise UserError(f"{path}: text follows the array; expected one array of objects, or one object a line")


class _Window:
    """A position in a stream of JSON text, holding only the part that is being parsed."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream, self._text, self._at = stream, "", 0

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found.group()

    def take(self, character: str) -> bool:
        taken = self.peek() == character
        self._at += taken
        return taken

    def value(self, place: str) -> Any:
        self.peek()
        while True:
            try:
                value, self._at = json.JSONDecoder().raw_decode(self._text, self._at)
                return value
            except json.JSONDecodeError as error:
                if len(self._text) - self._at > MAX_ROW_CHARS:
                    limit = f"the limit of {MAX_ROW_CHARS:,} characters a row"
                    raise UserError(f"{place}: not valid JSON ({error.msg}), or longer than {limit}") from error
                if not self._read_more():
                    raise UserError(f"{place}: not valid JSON ({error.msg}), or the file is cut off") from error

    def _read_more(self) -> bool:
        rest = self._text[self._at :]
        # Doubling keeps the work on a long row linear.
        chunk = self._stream.read(min(max(_CHUNK_CHARS, len(rest)), MAX_ROW_CHARS + 1 - len(rest)))
        self._text, self._at = rest + chunk, 0
        return bool(chunk)


def _one_line(error: ValueError) -> str:
    # pydantic's ValidationError, known by its method so that this module need not import pydantic.
    if not hasattr(error, "errors"):
        return " ".join(str(error).split())
    faults = [
        (".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")) for fault in error.errors()
    ]
    shown = "; ".join(f"{field}: {message}" if field else message for field, message in faults[:3])
    return shown if len(faults) <= 3 else f"{shown}; and {len(faults) - 3} more"
