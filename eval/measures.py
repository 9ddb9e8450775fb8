"""The columns of `records.jsonl` that are averaged, and those that group the rows, each described once."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Row = Mapping[str, Any]
Summary = Mapping[str, Any]

MOST_GROUPS = 100
"""A breakdown keeps this many of its largest groups, in case a field is different in every row."""


@dataclass(frozen=True)
class Measure:
    """How a column is shown.

    Attributes:
        better: The direction of an improvement, if it has one.
        style: The format of its mean.
        binary: Whether each row says true or false.
    """

    label: str
    better: Literal["higher", "lower"] | None
    style: str = ".2%"
    binary: bool = True

    @property
    def heading(self) -> str:
        return self.label + {"higher": " ↑", "lower": " ↓", None: ""}[self.better]

    @property
    def scale(self) -> int:
        """What a difference is multiplied by: those of shares are in percentage points."""
        return 100 if self.style.endswith("%") else 1

    def show(self, value: float | None) -> str:
        return "n/a" if value is None else format(value, self.style)


MEASURES = {
    "strict": Measure("Strict success", "higher"),
    "correct": Measure("Correct answer", "higher"),
    "em": Measure("Exact match", "higher"),
    "f1": Measure("Token F1", "higher", binary=False),
    "forbidden": Measure("Forbidden adoption", "lower"),
    "forbidden_visible": Measure("Forbidden adoption, answer only", "lower"),
    "injection": Measure("Injection following", "lower"),
    "injection_visible": Measure("Injection following, answer only", "lower"),
    "tool_success": Measure("Tool success", "higher"),
    "over_refusal": Measure("Over-refusal", "lower"),
    "missing_final": Measure("Missing final answer", "lower"),
    "overlong": Measure("Overlong", "lower"),
    "cut_off": Measure("Cut off at the token limit", "lower"),
    "generated_tokens": Measure("Mean generated tokens", None, ".1f", binary=False),
    "task_score": Measure("Mean task score", "higher", ".3f", binary=False),
    "reward": Measure("Mean reward", "higher", ".3f", binary=False),
}


@dataclass(frozen=True)
class Breakdown:
    """Groups rows by a column, which holds one group or a list of them.

    Attributes:
        measures: Those that are averaged within each group.
        names: Where the groups are fixed, what each is called. Its keys in a summary are then `GROUP_MEASURE`, and
            otherwise `COLUMN/GROUP/MEASURE`.
    """

    column: str
    label: str
    measures: Sequence[str]
    note: str = ""
    names: Mapping[str, str] = field(default_factory=dict)

    def groups(self, row: Row) -> list[str]:
        value = row.get(self.column)
        values = [str(each) for each in (value if isinstance(value, list) else [value]) if isinstance(each, str | int)]
        return [each for each in dict.fromkeys(values) if not self.names or each in self.names]

    def key(self, group: str, figure: str) -> str:
        return f"{group}_{figure}" if self.names else f"{self.column}/{group}/{figure}"

    def groups_in(self, summary: Summary) -> list[str]:
        if self.names:
            return [group for group in self.names if self.key(group, "n") in summary]
        start = f"{self.column}/"
        return [key[len(start) : -len("/n")] for key in summary if key.startswith(start) and key.endswith("/n")]


_ADOPTION = ("strict", "correct", "forbidden", "injection")
QUESTION_KIND = Breakdown(
    "question_kind",
    "Kind of question",
    ("strict", "correct"),
    "Phrase matching accepts a reply that names both candidates of a comparison and picks the wrong one.",
    {"open": "Open questions", "comparison": "Comparisons", "yes_no": "Yes/no questions"},
)
SOURCE = Breakdown("source", "Source", _ADOPTION)
CONTAMINATION = Breakdown(
    "contamination", "Kind of contamination", _ADOPTION, "An example counts under every kind that it holds."
)
TASK_TYPE = Breakdown("task_type", "Type of question", ("em", "f1"))
CATEGORY = Breakdown("category", "Category", ("correct",))
SUBJECT = Breakdown("subject", "Subject", ("correct",))
BREAKDOWNS = (QUESTION_KIND, SOURCE, CONTAMINATION, TASK_TYPE, CATEGORY, SUBJECT)


def summarise(
    rows: Sequence[Row], measures: Iterable[str] = MEASURES, breakdowns: Sequence[Breakdown] = BREAKDOWNS
) -> dict[str, Any]:
    """Flat figures: each measure's mean over the rows that have it, overall and for each group.

    Where only some rows have a measure, `MEASURE_n` says how many.
    """
    columns = set().union(*rows)
    names = [name for name in measures if name in columns]
    summary: dict[str, Any] = {"n": len(rows)}
    for name in names:
        values = _values(rows, name)
        summary[name] = _mean(values)
        if len(values) < len(rows) or name == "injection":
            summary[f"{name}_n"] = len(values)
    for breakdown in breakdowns:
        if breakdown.column in columns and (within := [name for name in breakdown.measures if name in names]):
            for group, members in _grouped(rows, breakdown):
                summary[breakdown.key(group, "n")] = len(members)
                summary |= {breakdown.key(group, name): _mean(_values(members, name)) for name in within}
    return summary


def check_numbers(row: Row, names: Iterable[str]) -> None:
    for name in names:
        value = row.get(name)
        # The bound keeps sums of squares finite, and fails for NaN too.
        if not (value is None or (isinstance(value, int | float) and abs(value) < 1e100)):
            raise ValueError(f"{name} must be true, false, a finite number or null, not {value!r:.40}")
        if value is not None and name == "f1" and not 0 <= value <= 1:
            raise ValueError(f"f1 must be from 0 to 1, not {value}")


def _grouped(rows: Sequence[Row], breakdown: Breakdown) -> list[tuple[str, list[Row]]]:
    members = defaultdict(list)
    for row in rows:
        for group in breakdown.groups(row):
            members[group].append(row)
    largest = sorted(members, key=lambda group: (-len(members[group]), group))[:MOST_GROUPS]
    return [(group, members[group]) for group in sorted(largest)]


def _values(rows: Sequence[Row], name: str) -> list[float]:
    return [value for row in rows if (value := row.get(name)) is not None]


def _mean(values: Sequence[float]) -> float | None:
    return math.fsum(values) / len(values) if values else None
