"""Reading evaluations, and checking that their rows can be paired."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jaxrl_select.data.records import located, read_records, read_rows, sha256
from jaxrl_select.errors import UserError
from jaxrl_select.eval.benchmarks import Benchmark, recognise
from jaxrl_select.eval.measures import MEASURES, Row, check_numbers
from jaxrl_select.eval.results import (
    FORMAT_VERSION,
    NOTES,
    PARTIAL,
    PROVENANCE,
    RECORDS,
    SUMMARY,
    digest,
    read_object,
    some,
)
from jaxrl_select.eval.tables import printable

PROTOCOLS = ("shots", "context")
"""Settings that change what the model is shown but not what is measured, so that comparing across them can be meant."""

_STATED_IN_ROWS = ("benchmark", "matcher", "data_sha256", "routing")
# Only the examples on the page need these, and they are read again for that. So memory does not grow with the text.
_ONLY_SHOWN = ("transcript", "spans", "context", "reasons")


@dataclass(frozen=True)
class Run:
    """One evaluation.

    Attributes:
        rows: Its records by id, sorted by id, without their long texts.
        stated: What its provenance, its summary and its rows say of it as a whole.
    """

    name: str
    file: Path
    rows: Mapping[str, Row]
    stated: Mapping[str, Any]
    provenance: Mapping[str, Any]
    records_sha256: str

    def whole_rows(self, ids: Collection[str]) -> dict[str, Row]:
        wanted = set(ids)
        found = {str(row["id"]): row for _, row in read_rows(self.file) if str(row["id"]) in wanted} if ids else {}
        return {key: {**self.rows[key], **row} for key, row in found.items()}

    def summary(self, benchmark: Benchmark) -> dict[str, Any]:
        """Worked out afresh, but for what the rows cannot tell: the protocol, and how many examples got no row."""
        known = {key: self.stated[key] for key in (*PROTOCOLS, "routing", "excluded") if key in self.stated}
        return benchmark.summarise(list(self.rows.values())) | known

    @property
    def notes(self) -> Mapping[str, Any]:
        return notes if isinstance(notes := self.stated.get(NOTES), dict) else {}


def load_runs(paths: Sequence[Path], across: Collection[str] = ()) -> tuple[Benchmark, list[Run]]:
    """Runs over the same examples, from folders or files of records. They may differ in results, and in `across`."""
    runs = [_load(path, name) for path, name in zip(paths, _names(paths), strict=True)]
    rows = [row for run in runs for row in run.rows.values()]
    columns = {key for row in rows for key, value in row.items() if value is not None or key == "label"}
    benchmark = recognise(next((run.stated["benchmark"] for run in runs if "benchmark" in run.stated), None), columns)
    if idle := [key for key in across if key not in PROTOCOLS or len(values_of(key, runs)) < 2]:
        raise UserError(f"cannot compare across {idle[0]}: the runs do not state different values of it")
    for index, right in enumerate(runs):
        for left in runs[:index]:
            if difference := _difference(benchmark, left, right, across):
                raise UserError(f"cannot compare {left.name} with {right.name}: {difference}")
    return benchmark, [_completed(benchmark, run) for run in runs]


def values_of(key: str, runs: Sequence[Run]) -> list[Any]:
    """The different values that the runs state."""
    return list({str(run.stated[key]): run.stated[key] for run in runs if key in run.stated}.values())


def stem(file: Path) -> str:
    return re.sub(r"(?<=.)\.jsonl?(\.gz)?$", "", file.name)


def _load(path: Path, name: str) -> Run:
    if path.is_file() and path.name == RECORDS and not path.with_name(f"{RECORDS}.{PROVENANCE}").exists():
        return _load(path.parent, name)
    if path.is_file():
        file, beside = path, [path.with_name(f"{path.name}.{PROVENANCE}")]
    elif (path / RECORDS).is_file():
        file, beside = path / RECORDS, [path / PROVENANCE, path / SUMMARY]
    elif (path / PARTIAL).exists():
        raise UserError(f"{path} is unfinished; run its evaluation again to resume it")
    else:
        raise UserError(f"{path} holds no {RECORDS}; name a folder that eval or score wrote, or a file of records")
    rows = read_records(file, _slimmed)
    notes = [read_object(note) if note.exists() else {} for note in beside]
    if any(note.get("format_version", FORMAT_VERSION) != FORMAT_VERSION for note in notes):
        raise UserError(f"{path} is not in format {FORMAT_VERSION}, the one that this version reads")
    stated = {key: value for note in reversed(notes) for key, value in note.items() if value is not None}
    for key in _STATED_IN_ROWS:
        values = {str(source[key]): source[key] for source in (*notes, *rows) if source.get(key) is not None}
        if len(values) > 1:
            raise UserError(f"{path} mixes results of more than one {key}: {some(sorted(values))}")
        if values:
            (stated[key],) = values.values()
    if graders := sorted({str(row["grader"]) for row in rows if "grader" in row}):
        stated["grader"] = ", ".join(graders)  # More exact than the provenance's, which is only the kind.
    return Run(name, file, dict(sorted((str(row["id"]), row) for row in rows)), stated, notes[0], sha256(file))


def _slimmed(row: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(row.get("id"), str | int):
        raise ValueError("a row needs an id that is a string or a whole number")
    check_numbers(row, MEASURES.keys() & row.keys())
    for key in _ONLY_SHOWN:
        row.pop(key, None)
    if "documents" in row:
        row["documents"] = digest([row["documents"]])
    return row


def _completed(benchmark: Benchmark, run: Run) -> Run:
    rows, unchecked = {}, [name for name in benchmark.measures if name not in MEASURES]
    for key, row in run.rows.items():
        with located(f"{run.file}, id {key!r}"):
            check_numbers(row, unchecked)
            rows[key] = benchmark.completed(dict(row))
    return replace(run, rows=rows)


def _names(paths: Sequence[Path]) -> list[str]:
    """Each folder's or file's name, with as many parents as it takes to tell them apart."""
    absolute = [(path if path.name not in ("", "..") else path.resolve()).absolute() for path in paths]
    folders = [path.parent if path.name == RECORDS else path for path in absolute]
    parts = [(path.with_name(stem(path)) if path.is_file() else path).parts for path in folders]
    depth = 1
    while len({each[-depth:] for each in parts}) < len(set(parts)):
        depth += 1
    seen: Counter[str] = Counter()
    names = []
    for each in parts:
        name = printable(Path(*each[-depth:]).as_posix())
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def _difference(benchmark: Benchmark, left: Run, right: Run, across: Collection[str]) -> str | None:
    for key in ("benchmark", *benchmark.settings):
        if key not in across and len(values := values_of(key, [left, right])) > 1:
            advice = f"; if that is what you mean to compare, add --across {key}" if key in PROTOCOLS else ""
            return f"{key} is {values[0]!r} in one and {values[1]!r} in the other{advice}"
    if left.rows.keys() != right.rows.keys():
        alone = {a.name: sorted(a.rows.keys() - b.rows.keys()) for a, b in ((left, right), (right, left))}
        return "their ids differ: " + "; ".join(f"only {name} has {some(ids)}" for name, ids in alone.items() if ids)
    for field in benchmark.identity:
        pairs = ((key, row, right.rows[key]) for key, row in left.rows.items() if field in row)
        if unequal := [key for key, row, other in pairs if row[field] != other.get(field, row[field])]:
            return f"their data differ, in the {field} of {some(unequal)}"
    return None
