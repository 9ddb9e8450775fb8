"""A comparison as one HTML page, with no script and nothing to fetch."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from jaxrl_select.eval.findings import finding
from jaxrl_select.eval.measures import MEASURES, Row
from jaxrl_select.eval.runs import Run
from jaxrl_select.eval.tables import comparison_tables

_FLIPS_SHOWN = 4  # In each direction, for each pair of runs.
_FAULTS = ("forbidden", "injection", "over_refusal", "missing_final", "overlong", "cut_off")


@dataclass(frozen=True)
class Side:
    """What one run did with one example."""

    run: str
    passed: bool
    faults: Sequence[str]
    reply: str | None


@dataclass(frozen=True)
class Flip:
    id: str
    question: str | None
    answers: Sequence[str]
    context: str | None
    sides: Sequence[Side]


def render_report(comparison: Mapping[str, Any], runs: Sequence[Run], metrics: Path | None) -> str:
    curves = []
    if metrics is not None:
        from jaxrl_select.eval.curves import training_curves  # matplotlib is slow to import.

        curves = training_curves(metrics)
    tests, by_name = comparison["comparisons"], {run.name: run for run in runs}
    main_tests = [test for test in tests if test["outcome"] == tests[0]["outcome"]]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html.jinja").render(
        comparison=comparison,
        measures=MEASURES,
        findings=[finding(test, comparison["alpha"]) for test in tests],
        tables=comparison_tables(comparison),
        curves=curves,
        flips=[(test, _flips(by_name[test["left"]], by_name[test["right"]], test["outcome"])) for test in main_tests],
    )


def _flips(left: Run, right: Run, outcome: str) -> list[Flip]:
    """The first gains and losses by id, in turn, so that neither direction hides the other."""
    changed = [key for key, row in left.rows.items() if row.get(outcome) != right.rows[key].get(outcome)]
    ups = [key for key in changed if right.rows[key][outcome]][:_FLIPS_SHOWN]
    downs = [key for key in changed if left.rows[key][outcome]][:_FLIPS_SHOWN]
    shown = [key for pair in itertools.zip_longest(ups, downs) for key in pair if key is not None]
    return [_flip(key, (left, right), outcome) for key in shown]


def _flip(key: str, runs: Sequence[Run], outcome: str) -> Flip:
    rows = [run.rows[key] for run in runs]
    answers = rows[0].get("answers")
    return Flip(
        id=key,
        question=rows[0].get("question"),
        answers=answers if isinstance(answers, list) else [],
        context=next((text for row in rows for text in _said_by("tool", row)), None),
        sides=[_side(run.name, row, outcome) for run, row in zip(runs, rows, strict=True)],
    )


def _side(run: str, row: Row, outcome: str) -> Side:
    faults = [MEASURES[name].label for name in _FAULTS if row.get(name)]
    lacks = {"tool_success": "No search", "correct": "No correct answer"}
    faults += [label for name, label in lacks.items() if name in row and not row[name]]
    passed = bool(row[outcome]) == (MEASURES[outcome].better == "higher")
    return Side(run, passed, faults, next(reversed(_said_by("assistant", row)), None))


def _said_by(role: str, row: Row) -> list[str]:
    """Records from elsewhere may have no transcript, or one of another shape."""
    transcript = row.get("transcript")
    messages = [message for message in transcript if isinstance(message, dict)] if isinstance(transcript, list) else []
    return [str(message.get("content", "")) for message in messages if message.get("role") == role]
