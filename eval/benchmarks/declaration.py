"""What `compare` and the report need to know of a benchmark."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from jaxrl_select.eval.measures import Breakdown, Measure, Row, Summary, summarise
from jaxrl_select.eval.tables import Table

_CONDITIONS = ("system_prompt", "max_reply_tokens", "thinking", "temperature", "dtype", "length_free", "length_limit")


@dataclass(frozen=True)
class Passage:
    """A piece of text in the view of an example.

    Attributes:
        tone: A class of the style sheet, such as `good` or `bad`.
        marks: The phrases to mark in the text, each with its tone.
    """

    label: str
    text: str
    tone: str = ""
    marks: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Exhibit:
    """One row, for reading. Runs stand side by side, and a `subject` or `sources` that they share is shown once.

    Attributes:
        caption: The right answer.
        subject: What the run was asked about.
        reply: What it made of that.
        sources: What it could consult. This is folded away, and is the first to go from a full page.
    """

    caption: str = ""
    subject: Sequence[Passage] = ()
    reply: Sequence[Passage] = ()
    sources: Sequence[Passage] = ()


class Fate(NamedTuple):
    """One of the ways in which an example can end. Unlike measures, fates do not overlap."""

    label: str
    tone: str
    holds: Callable[[Row], Any]


@dataclass(frozen=True)
class Benchmark:
    """A benchmark's records, and how to read them.

    Attributes:
        family: The outcomes that are tested, and corrected together, as far as the records have them.
        fates: The first that holds is a row's fate, and the last always does.
        estimated: Outcomes that get an interval and no test.
        overviews: Tables with a row for each run, by title. The first also tests its first measure.
        settings: What two runs must agree on, where they state it.
        conditions: What may differ between two runs, on purpose or by oversight, and so is pointed out.
        identity: The columns in which two runs' rows must agree.
        may_be_missing: Outcomes that one run may lack for an example, which then leaves that pair's test.
        completed: Checks a row and adds derived columns.
        own_figures: A summary's figures that are no mean of a column.
        own_tables: Shows those, and the measures, for summaries by name.
    """

    name: str
    title: str
    measures: Mapping[str, Measure]
    family: Sequence[str]
    fates: Sequence[Fate]
    exhibit: Callable[[Row], Exhibit]
    estimated: Sequence[str] = ()
    breakdowns: Sequence[Breakdown] = ()
    overviews: Mapping[str, Sequence[str]] = field(default_factory=dict)
    settings: Sequence[str] = ("matcher", "data_sha256")
    conditions: Sequence[str] = _CONDITIONS
    identity: Sequence[str] = ("question", "answers")
    may_be_missing: Sequence[str] = ()
    completed: Callable[[dict[str, Any]], Row] = lambda row: row
    own_figures: Callable[[Sequence[Row]], Summary] = lambda rows: {}
    own_tables: Callable[[Mapping[str, Summary]], list[Table]] | None = None

    def with_columns(self, kinds: Mapping[str, str]) -> "Benchmark":
        """Adds a user's own columns, each a `rate` or a `number`, with no better direction."""
        own = {
            name: Measure(name, None) if kind == "rate" else Measure(name, None, ".4g", binary=False)
            for name, kind in kinds.items()
        }
        return replace(self, measures={**self.measures, **own})

    def fate(self, row: Row) -> Fate:
        return next(fate for fate in self.fates if fate.holds(row))

    def summarise(self, rows: Sequence[Row]) -> dict[str, Any]:
        counts = Counter(self.fate(row).label for row in rows)
        fates = {f"fate/{fate.label}": counts[fate.label] for fate in self.fates}
        return {**summarise(rows, self.measures, self.breakdowns), **self.own_figures(rows), **fates}


def texts(value: object) -> list[str]:
    """The strings of a list. Records from elsewhere may hold anything in the columns that are only shown."""
    return [str(each) for each in value if isinstance(each, str | int)] if isinstance(value, list) else []


def objects(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def said_by(role: str, row: Row) -> list[str]:
    return [str(turn.get("content") or "") for turn in objects(row.get("transcript")) if turn.get("role") == role]
