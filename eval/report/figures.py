"""Figures that the page draws itself, so that their labels stay text and they fit any width."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from jaxrl_select.eval.benchmarks import Benchmark
from jaxrl_select.eval.comparison_tables import change, interval, p_value, pair
from jaxrl_select.eval.findings import Comparison, Test, finding
from jaxrl_select.eval.measures import Measure
from jaxrl_select.eval.summary_tables import Summaries


class Segment(NamedTuple):
    label: str
    size: float
    tone: str


@dataclass(frozen=True)
class Bars:
    """Stacked bars by name, on which `total` fills the width."""

    macro: ClassVar[str] = "bars"
    bars: Mapping[str, Sequence[Segment]]
    total: float
    title: str = ""

    @property
    def legend(self) -> list[Segment]:
        columns = zip(*self.bars.values(), strict=True)
        return [column[0] for column in columns if any(segment.size for segment in column)]


class Line(NamedTuple):
    """A row of a forest plot. `low`, `middle` and `high` are in percent of the axis."""

    pair: str
    low: float
    middle: float
    high: float
    verdict: str
    figures: str
    remark: str


@dataclass(frozen=True)
class Forest:
    """Differences in one unit, by outcome, on an axis with zero in its middle."""

    macro: ClassVar[str] = "forest"
    unit: str
    ticks: Sequence[str]
    outcomes: dict[str, list[Line]]
    title: str = ""


def fate_bars(benchmark: Benchmark, summaries: Summaries) -> Bars:
    bars = {
        name: [Segment(fate.label, summary[f"fate/{fate.label}"], fate.tone) for fate in benchmark.fates]
        for name, summary in summaries.items()
    }
    return Bars(bars, next(iter(summaries.values()))["n"])


def forests(comparison: Comparison, benchmark: Benchmark) -> list[Forest]:
    by_unit = defaultdict(list)
    for test in comparison["comparisons"]:
        measure = benchmark.measures[test["outcome"]]
        by_unit["percentage points" if measure.scale == 100 else measure.label.lower()].append((test, measure))
    return [_forest(unit, tests, comparison["alpha"]) for unit, tests in by_unit.items()]


def _forest(unit: str, tests: Sequence[tuple[Test, Measure]], alpha: float) -> Forest:
    reach = _round_up(max(abs(test[key]) for test, _ in tests for key in ("ci_low", "delta", "ci_high")) or 1)
    outcomes = defaultdict(list)
    for test, measure in tests:
        low, middle, high = (round(50 + 50 * test[key] / reach, 2) for key in ("ci_low", "delta", "ci_high"))
        verdict = finding(test, measure, alpha).verdict
        remark = verdict if test["p"] is None else f"Holm p {p_value(test['p_holm'])} · {verdict}"
        figures = f"{change(test, measure)} {interval(test, measure)}"
        outcomes[measure.heading].append(Line(pair(test), low, middle, high, verdict, figures, remark))
    return Forest(unit, [f"{reach * step / 2:+g}" if step else "0" for step in range(-2, 3)], outcomes)


def _round_up(value: float) -> float:
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 2, 3, 4, 6, 8, 10, 20) if step * power >= value)
