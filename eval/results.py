"""An evaluation's folder: what made it, a row for each example, and a summary that marks it finished."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxrl_select.data.records import read_json, write_json, write_jsonl
from jaxrl_select.errors import UserError
from jaxrl_select.eval.measures import Row, summarise

FORMAT_VERSION = 1
PROVENANCE, RECORDS, SUMMARY = "provenance.json", "records.jsonl", "summary.json"
LABELS = ("benchmark", "matcher")
"""The parts of a provenance that say what the figures mean, and so are repeated beside them."""


def produce(out: Path, provenance: Mapping[str, Any], measure: Callable[[], Sequence[Row]]) -> dict[str, Any]:
    """The summary of the run that `provenance` describes, calling `measure` only if `out` does not hold it yet."""
    # Through JSON and back, so that tuples and paths equal their stored forms.
    provenance = json.loads(json.dumps({**provenance, "format_version": FORMAT_VERSION}, default=str))
    make_folder(out)
    if not (out / PROVENANCE).exists():
        if foreign := [name for name in (RECORDS, SUMMARY) if (out / name).exists()]:
            raise UserError(f"{out} holds a {foreign[0]} of unknown origin; choose another folder")
    elif (out / SUMMARY).exists():
        if differences := list(_differences(read_object(out / PROVENANCE), provenance)):
            raise UserError(f"{out} holds a different run ({'; '.join(differences)}); choose another folder")
        return read_object(out / SUMMARY)

    rows = measure()
    labels = {name: provenance[name] for name in LABELS if name in provenance}
    summary = {"format_version": FORMAT_VERSION, **labels, **summarise(rows)}
    write_json(out / PROVENANCE, provenance)
    write_jsonl(out / RECORDS, rows)
    write_json(out / SUMMARY, summary)
    return summary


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


def some(ids: Sequence[str], shown: int = 3) -> str:
    """The first few ids, for an error message."""
    rest = f" and {len(ids) - shown} more" if len(ids) > shown else ""
    return ", ".join(map(repr, ids[:shown])) + rest


def _differences(stored: Mapping[str, Any], asked: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key in sorted(stored.keys() | asked.keys()):
        old, new = stored.get(key), asked.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _differences(old, new, f"{prefix}{key}.")
        elif old != new:
            yield f"{prefix}{key} was {old!r}, now {new!r}"
