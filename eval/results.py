"""An evaluation's folder: what made it, a row for each example, and a summary that marks it finished."""

import contextlib
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import Any, TypeVar

import filelock

from jaxrl_select.data.records import read_json, read_records, sha256, write_json, write_jsonl
from jaxrl_select.errors import UserError
from jaxrl_select.eval.journal import Measure, Together, complete, has_rows

T = TypeVar("T")

FORMAT_VERSION = 1
PROVENANCE, RECORDS, SUMMARY, PARTIAL = "provenance.json", "records.jsonl", "summary.json", "records.partial"
CURVE = "curve.jsonl"
PAGE_FILES = ("report.html", "tables.md", "tables.tex")
LABELS = ("benchmark", "matcher")
"""The parts of a provenance that say what the figures mean, and so are repeated beside them."""
NOTES = "notes"
"""The part of a provenance that describes a run without telling it from another, such as the model's name."""


def produce(
    out: Path,
    provenance: Mapping[str, Any],
    items: Mapping[str, T],
    measure: Measure[T],
    summarise: Callable[[Sequence[dict[str, Any]]], Mapping[str, Any]],
    *,
    chunk: int = 64,
    together: Together[T] = None,
) -> dict[str, Any]:
    """Fills `out` with the run that `provenance` describes, or what is left of it, and returns the summary.

    Args:
        provenance: All that decides the rows. A folder with rows of another provenance is refused.
        items: What to measure, by id.
        measure: Is given up to `chunk` items at a time, and only those with no row yet. So it should load its model
            on the first call.
    """
    provenance = _as_stored(provenance)
    make_folder(out)
    if (out / CURVE).exists():
        raise UserError(f"{out} holds the evaluations of several checkpoints; choose another folder")
    is_ours = (out / PROVENANCE).exists() or (out / "comparison.json").exists()
    if not is_ours and (taken := [name for name in PAGE_FILES if (out / name).exists()]):
        raise _stranger(out / taken[0])
    # A finished folder is only read, so it may be read-only, or in use by another reader.
    with contextlib.nullcontext() if (out / SUMMARY).exists() else claimed(out / ".lock", out):
        _bind(out, out / PROVENANCE, provenance, [out / RECORDS, out / SUMMARY, out / PARTIAL])
        if (out / SUMMARY).exists():
            return _finished(out)
        if (out / RECORDS).exists():
            (out / RECORDS).replace(out / PARTIAL)
        name = str(provenance.get("benchmark", out))
        rows = complete(out / PARTIAL, items, measure, chunk=chunk, together=together, name=name)
        labels = {label: provenance[label] for label in LABELS if label in provenance}
        summary = {"format_version": FORMAT_VERSION, **labels, **summarise(rows)}
        write_jsonl(out / RECORDS, rows)
        (out / PARTIAL).unlink(missing_ok=True)
        summary["records_sha256"] = sha256(out / RECORDS)
        write_json(out / SUMMARY, summary)
        return summary


def produce_file(
    out: Path,
    provenance: Mapping[str, Any],
    items: Mapping[str, T],
    measure: Measure[T],
    *,
    chunk: int = 64,
    together: Together[T] = None,
) -> list[dict[str, Any]]:
    """`produce` for one JSON Lines file, which appears whole, beside `NAME.provenance.json`. Returns its rows."""
    if out.is_dir():
        raise UserError(f"{out} is a folder; name the file to write")
    make_folder(out.parent)
    stored, partial = out.with_name(f"{out.name}.{PROVENANCE}"), out.with_name(f"{out.name}.partial")
    with claimed(out.with_name(f".{out.name}.lock"), out):
        _bind(out, stored, _as_stored(provenance), [out, partial])
        if out.exists():
            rows = read_records(out, dict)
        else:
            rows = complete(partial, items, measure, chunk=chunk, together=together, name=out.name)
            write_jsonl(out, rows)
        partial.unlink(missing_ok=True)
        return rows


@contextlib.contextmanager
def claimed(lock_file: Path, place: Path) -> Iterator[None]:
    """Keeps other processes out of `place`. The system lets go of the lock if this one is killed."""
    try:
        held = filelock.FileLock(lock_file, timeout=0).acquire()
    except filelock.Timeout as error:
        raise UserError(f"another process is working in {place}") from error
    with held:
        yield


def digest(values: Iterable[Any]) -> str:
    """The SHA-256 of the values as JSON Lines, in ASCII and with sorted keys."""
    total = hashlib.sha256()
    for value in values:
        total.update(json.dumps(value, sort_keys=True).encode() + b"\n")
    return total.hexdigest()


def digests(files: Iterable[Path]) -> list[dict[str, str]]:
    return [{"name": path.name, "sha256": sha256(path)} for path in files]


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot make the folder {path}: {error.strerror}") from error


def read_object(path: Path) -> dict[str, Any]:
    value = read_json(path)
    if not isinstance(value, dict):
        raise UserError(f"{path} must hold a JSON object")
    return value


def check_ids(wanted: Set[str], given: Set[str], data: Path, responses: Path) -> None:
    """Refuses replies that are not exactly one for each example."""
    strays = {"no reply for": wanted - given, "no example for": given - wanted}
    if faults := [f"{fault} {some(sorted(ids))}" for fault, ids in strays.items() if ids]:
        raise UserError(f"the ids in {responses} do not match those in {data}: {'; '.join(faults)}")


def some(ids: Sequence[str], shown: int = 3) -> str:
    """The first few ids, for an error message."""
    rest = f" and {len(ids) - shown} more" if len(ids) > shown else ""
    return ", ".join(map(repr, ids[:shown])) + rest


def _as_stored(provenance: Mapping[str, Any]) -> dict[str, Any]:
    """Through JSON and back, so that tuples and paths equal their stored forms."""
    return json.loads(json.dumps({**provenance, "format_version": FORMAT_VERSION}, default=str))


def _bind(out: Path, stored: Path, provenance: Mapping[str, Any], results: Sequence[Path]) -> None:
    """Until there is a result, any run may take the place: so a command that failed can simply be corrected."""
    if stored.exists() and "format_version" not in read_object(stored):
        raise _stranger(stored)
    if not (found := [path for path in results if has_rows(path)]):
        write_json(stored, provenance)
    elif not stored.exists():
        raise _stranger(found[0])
    elif differences := list(_differences({**read_object(stored), NOTES: None}, {**provenance, NOTES: None})):
        raise UserError(f"{out} holds a different run ({'; '.join(differences)}); choose another place for the results")


def _stranger(path: Path) -> UserError:
    return UserError(f"{path} exists, and is of unknown origin; choose another place for the results")


def _finished(out: Path) -> dict[str, Any]:
    summary, digest = read_object(out / SUMMARY), sha256(out / RECORDS)
    if summary.get("records_sha256", digest) != digest:
        raise UserError(f"{out / RECORDS} has changed since {SUMMARY} was made from it; choose another folder")
    return summary


def _differences(stored: Mapping[str, Any], asked: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key in sorted(stored.keys() | asked.keys()):
        old, new = stored.get(key), asked.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _differences(old, new, f"{prefix}{key}.")
        elif old != new:
            yield f"{prefix}{key} was {old!r:.80}, now {new!r:.80}"
