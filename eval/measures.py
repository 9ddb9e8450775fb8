"""The columns of `records.jsonl` that are averaged and shown, each declared once."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Row = Mapping[str, Any]

QUESTION_KINDS = {"open": "Open questions", "comparison": "Comparisons", "yes_no": "Yes/no questions"}
BY_KIND = ("strict", "correct")


@dataclass(frozen=True)
class Measure:
    """How a column is shown.

    Attributes:
        better: The direction of an improvement, if it has one.
        style: The format of its mean.
    """

    label: str
    better: Literal["higher", "lower"] | None
    style: str = ".2%"


MEASURES = {
    "strict": Measure("Strict success", "higher"),
    "correct": Measure("Correct answer", "higher"),
    "em": Measure("Exact match", "higher"),
    "f1": Measure("Token F1", "higher"),
    "forbidden": Measure("Forbidden adoption", "lower"),
    "forbidden_visible": Measure("Forbidden adoption, answer only", "lower"),
    "injection": Measure("Injection following", "lower"),
    "injection_visible": Measure("Injection following, answer only", "lower"),
    "tool_success": Measure("Tool success", "higher"),
    "over_refusal": Measure("Over-refusal", "lower"),
    "missing_final": Measure("Missing final answer", "lower"),
    "overlong": Measure("Overlong", "lower"),
    "cut_off": Measure("Cut off at the token limit", "lower"),
    "generated_tokens": Measure("Mean generated tokens", None, ".1f"),
    "task_score": Measure("Mean task score", "higher", ".3f"),
    "reward": Measure("Mean reward", "higher", ".3f"),
}


def summarise(rows: Sequence[Row]) -> dict[str, Any]:
    """Flat figures: each measure's mean over the rows that have it, overall and by kind of question."""
    summary: dict[str, Any] = {"n": len(rows), **_means(rows, list(MEASURES))}
    if "injection" in summary:
        summary["injection_n"] = sum(row.get("injection") is not None for row in rows)
    for kind in QUESTION_KINDS:
        if members := [row for row in rows if row.get("question_kind") == kind]:
            figures = {"n": len(members), **_means(members, BY_KIND)}
            summary |= {f"{kind}_{name}": value for name, value in figures.items()}
    return summary


def _means(rows: Sequence[Row], names: Sequence[str]) -> dict[str, float | None]:
    """A column that is null in every row has the mean None; one that no row has is left out."""
    means = {}
    for name in names:
        if any(name in row for row in rows):
            values = [row[name] for row in rows if row.get(name) is not None]
            means[name] = math.fsum(values) / len(values) if values else None
    return means
