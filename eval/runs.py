"""Reading evaluation folders, and checking that their rows can be paired."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxrl_select.data.records import read_records, sha256
from jaxrl_select.errors import UserError
from jaxrl_select.eval.measures import MEASURES, Row
from jaxrl_select.eval.results import FORMAT_VERSION, LABELS, PROVENANCE, RECORDS, SUMMARY, read_object, some

_SETTING = (*LABELS, "data_sha256")
CONDITIONS = ("system_prompt", "max_reply_tokens", "thinking", "temperature", "dtype", "length_free", "length_limit")
"""What may differ between two runs, on purpose or by oversight, and so is pointed out."""


@dataclass(frozen=True)
class Run:
    """One evaluation.

    Attributes:
        rows: Its records by id, sorted by id.
        setting: Its benchmark, matcher and data hash, as far as the folder states them.
        conditions: Those of `CONDITIONS` that it states.
    """

    name: str
    rows: Mapping[str, Row]
    setting: Mapping[str, str]
    conditions: Mapping[str, Any]
    records_sha256: str


def load_runs(folders: Sequence[Path]) -> list[Run]:
    """Runs over the same examples, named by folder. Anything that differs but the model's results is an error."""
    runs = [_load(folder, name) for folder, name in zip(folders, _names(folders), strict=True)]
    for index, right in enumerate(runs):
        for left in runs[:index]:
            if difference := _difference(left, right):
                raise UserError(f"cannot compare {left.name} with {right.name}: {difference}")
    return runs


def _load(folder: Path, name: str) -> Run:
    if not (folder / RECORDS).is_file():
        raise UserError(f"{folder} holds no {RECORDS}; name a folder that eval or score wrote")
    rows = read_records(folder / RECORDS, _checked)
    notes = [read_object(folder / file) for file in (PROVENANCE, SUMMARY) if (folder / file).exists()]
    if any(note.get("format_version", FORMAT_VERSION) != FORMAT_VERSION for note in notes):
        raise UserError(f"{folder} is not in format {FORMAT_VERSION}, the one that this version reads")
    setting = {}
    for key in _SETTING:
        values = sorted({str(source[key]) for source in (*notes, *rows) if source.get(key) is not None})
        if len(values) > 1:
            raise UserError(f"{folder} mixes results of more than one {key}: {some(values)}")
        if values:
            setting[key] = values[0]
    conditions = {key: note[key] for note in notes for key in CONDITIONS if key in note}
    return Run(name, dict(sorted((str(row["id"]), row) for row in rows)), setting, conditions, sha256(folder / RECORDS))


def _checked(row: dict[str, Any]) -> Row:
    if not isinstance(row.get("id"), str | int):
        raise ValueError("a row needs an id that is a string or a whole number")
    for name in MEASURES.keys() & row.keys():
        value = row[name]
        if not (value is None or (isinstance(value, int | float) and math.isfinite(value))):
            raise ValueError(f"{name} must be true, false, a finite number or null, not {value!r:.40}")
    return row


def _names(folders: Sequence[Path]) -> list[str]:
    """Each folder's name, with as many parents as it takes to tell them apart."""
    paths = [(folder if folder.name not in ("", "..") else folder.resolve()).absolute().parts for folder in folders]
    depth = 1
    while len({parts[-depth:] for parts in paths}) < len(set(paths)):
        depth += 1
    seen: Counter[str] = Counter()
    names = []
    for parts in paths:
        name = Path(*parts[-depth:]).as_posix()
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def _difference(left: Run, right: Run) -> str | None:
    for key in _SETTING:
        if key in left.setting and key in right.setting and left.setting[key] != right.setting[key]:
            return f"{key} is {left.setting[key]!r} in one and {right.setting[key]!r} in the other"
    if left.rows.keys() != right.rows.keys():
        alone = {a.name: sorted(a.rows.keys() - b.rows.keys()) for a, b in ((left, right), (right, left))}
        return "their ids differ: " + "; ".join(f"only {name} has {some(ids)}" for name, ids in alone.items() if ids)
    for key, row in left.rows.items():
        for field in ("question", "answers"):
            if field in row and row[field] != right.rows[key].get(field, row[field]):
                return f"their data differ, in the {field} of {key!r}"
    return None
