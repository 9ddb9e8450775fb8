"""Long work over many items, kept row by row so that a killed process loses only what it was measuring."""

import json
import os
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar

from jaxrl_select.chat.asking import Answer
from jaxrl_select.data.records import read_records
from jaxrl_select.errors import UserError

T = TypeVar("T")

Measure = Callable[[Sequence[T]], Iterable[Mapping[str, Any]]]
"""Gives a row, with the item's `id`, for each of some items. Rows that it yields before it raises are kept."""
Together = Callable[[T], Hashable] | None
"""Items for which it gives the same key share work, and so stay in one chunk even if that makes it too large."""

_QUIET_SECONDS = 5.0


def complete(
    journal: Path, items: Mapping[str, T], measure: Measure[T], *, chunk: int, together: Together[T], name: str
) -> list[dict[str, Any]]:
    """The row of each item, in order and as JSON reads it back. Those that `journal` lacks are measured and added."""
    rows = _kept(journal, items)
    progress = _Progress(name, len(rows), len(items))
    # Chunks are cut before finished items leave them: batches, and so their rounding, do not depend on interruptions.
    for part in _chunks(items, chunk, together):
        if not (left := [key for key in part if key not in rows]):
            continue
        with journal.open("a", encoding="ascii") as stream:
            for row in measure([items[key] for key in left]):
                line = json.dumps(row)
                print(line, file=stream, flush=True)
                rows[str(row["id"])] = json.loads(line)
        assert all(key in rows for key in left), "measure must give a row for every item, or raise"
        progress.show(len(rows))
    return [rows[key] for key in items]


def has_rows(journal: Path) -> bool:
    return journal.exists() and journal.stat().st_size > 0


def _chunks(items: Mapping[str, T], size: int, together: Together[T]) -> Iterator[list[str]]:
    groups: dict[Hashable, list[str]] = {}
    for key, item in items.items():
        groups.setdefault(together(item) if together else key, []).append(key)
    part: list[str] = []
    for group in groups.values():
        part += group
        if len(part) >= size:
            yield part
            part = []
    yield part


def _kept(journal: Path, items: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    if journal.exists():
        with journal.open("rb") as stream:
            whole = sum(len(line) for line in stream if line.endswith(b"\n"))
        os.truncate(journal, whole)  # a kill may have cut the last line
    if not has_rows(journal):
        return {}
    rows = {str(row.get("id")): row for row in read_records(journal, dict)}
    if strange := rows.keys() - items.keys():
        raise UserError(f"{journal} has a row with the id {min(strange)!r}, which is not of this run; remove the file")
    return rows


class _Progress:
    """Whole lines on stderr, which suit a job's log as well as a terminal. Quick work says nothing."""

    def __init__(self, name: str, done: int, total: int):
        self._name, self._kept, self._total = name, done, total
        self._began = self._shown = monotonic()
        if done:
            print(f"{name}: resuming after {done:,} of {total:,}", file=sys.stderr, flush=True)

    def show(self, done: int) -> None:
        now = monotonic()
        if done < self._total and now - self._shown >= _QUIET_SECONDS:
            left = timedelta(seconds=round((now - self._began) * (self._total - done) / (done - self._kept)))
            print(f"{self._name}: {done:,} of {self._total:,}, about {left} left", file=sys.stderr, flush=True)
            self._shown = now


def answered(ids: Iterable[str], answers: Sequence[Answer]) -> Iterator[int]:
    """The places of the answers that came, and then an error for any other, which says nothing about the model."""
    yield from (place for place, answer in enumerate(answers) if not answer.failure)
    for id_, answer in zip(ids, answers, strict=True):
        if answer.failure:
            raise UserError(f"question {id_!r} was not answered ({answer.failure}); the other answers so far are kept")
