"""The rows of a comparison: for each outcome and each two contenders, the difference, its interval and its test."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxrl_select.data.records import located
from jaxrl_select.errors import UserError
from jaxrl_select.eval import power, seeds, statistics
from jaxrl_select.eval.benchmarks import Benchmark
from jaxrl_select.eval.measures import MEASURES, check_numbers
from jaxrl_select.eval.results import some
from jaxrl_select.eval.runs import Run

ALPHA = 0.05


@dataclass(frozen=True)
class Contender:
    """One model, or one method with a run for each training seed."""

    name: str
    runs: Sequence[Run]


def differences(
    benchmark: Benchmark, pairs: Sequence[tuple[Contender, Contender]], family: Sequence[str], estimated: Sequence[str]
) -> list[dict[str, Any]]:
    """The family's rows, corrected together, and then those that only have an interval."""
    size = len(family) * len(pairs)
    tested = [_row(benchmark, left, right, outcome, size) for outcome in family for left, right in pairs]
    for row, p_holm in zip(tested, statistics.holm([row["p"] for row in tested]), strict=True):
        row["p_holm"] = p_holm
    return tested + [_row(benchmark, left, right, outcome, None) for outcome in estimated for left, right in pairs]


def across_seeds(benchmark: Benchmark, method: Contender, outcome: str) -> dict[str, Any]:
    """A method's mean and spread, in the units of a summary."""
    values = _table(benchmark, method.runs, outcome)
    means, estimate = values.mean(axis=1), seeds.difference(np.zeros_like(values[:1]), values)
    low, high = estimate.interval(statistics.CONFIDENCE)
    if benchmark.measures[outcome].scale == 100:
        low, high = max(low, 0.0), min(high, 1.0)
    spread = {"sd": float(means.std(ddof=1)), "min": float(means.min()), "max": float(means.max())}
    labels = {"method": method.name, "outcome": outcome, "seeds": len(means)}
    return {**labels, "mean": estimate.mean, **spread, "ci_low": low, "ci_high": high}


def _row(benchmark: Benchmark, left: Contender, right: Contender, outcome: str, size: int | None) -> dict[str, Any]:
    """`size` is that of the family, and None for an outcome outside it."""
    first, second = np.split(_table(benchmark, [*left.runs, *right.runs], outcome), [len(left.runs)])
    before, after, scale = first.mean(axis=0), second.mean(axis=0), benchmark.measures[outcome].scale
    estimate, seeded = seeds.difference(first, second), len(first) + len(second) > 2
    low, high = estimate.interval(statistics.CONFIDENCE) if seeded else statistics.paired_bootstrap(before, after)
    row = {"left": left.name, "right": right.name, "outcome": outcome, "n": before.size}
    if outcome in benchmark.may_be_missing:
        row["left_out"] = len(left.runs[0].rows) - before.size
    row |= {"up": int(np.sum(after > before)), "down": int(np.sum(after < before))}
    figures = {"left_mean": before.mean(), "right_mean": after.mean(), "delta": estimate.mean}
    row |= {key: scale * float(value) for key, value in (figures | {"ci_low": low, "ci_high": high}).items()}
    if size is None:
        return row | {"test": None, "p": None, "p_holm": None}

    levels = {"detectable": ALPHA, "detectable_holm": ALPHA / size}
    if not seeded and np.isin([before, after], (0, 1)).all():
        up, down = statistics.discordant_pairs(before, after)
        row |= {"test": "mcnemar", "p": statistics.exact_mcnemar(up, down)}
        reach = [power.detectable_by_mcnemar(before.size, (up + down) / before.size, a) for a in levels.values()]
    else:
        # Counting the seeds' variation must not make a difference surer, as t could where only a few examples differ.
        p = max(statistics.sign_flip(before, after), estimate.p_value() if seeded else 0.0)
        row |= {"test": "seeds" if seeded else "sign_flip", "p": p}
        reach = [estimate.margin(alpha / 2) + estimate.margin(1 - power.POWER) for alpha in levels.values()]
    return row | {key: scale * value if value else None for key, value in zip(levels, reach, strict=True)}


def _table(benchmark: Benchmark, runs: Sequence[Run], outcome: str) -> np.ndarray:
    """The outcome as [runs, examples], over the examples that it applies to."""
    columns = [_column(benchmark, run, outcome) for run in runs]
    table, ids = np.array(columns, dtype=float), list(runs[0].rows)
    known = ~np.isnan(table)
    for run, has in zip(runs, known, strict=True):
        if (unpaired := np.flatnonzero(has != known[0])).size and outcome not in benchmark.may_be_missing:
            lacking = some([ids[index] for index in unpaired])
            raise UserError(f"cannot compare {runs[0].name} with {run.name}: only one has {outcome} for {lacking}")
    if not known.all(axis=0).any():
        raise UserError(f"no example has {outcome} in all of {some([run.name for run in runs])}")
    return table[:, known.all(axis=0)]


def _column(benchmark: Benchmark, run: Run, outcome: str) -> list[float | None]:
    if outcome not in MEASURES:  # Those were checked as they were read.
        for key, row in run.rows.items():
            with located(f"{run.file}, id {key!r}"):
                check_numbers(row, [outcome])
    column = {key: row.get(outcome) for key, row in run.rows.items()}
    if benchmark.measures[outcome].binary and (odd := [key for key, v in column.items() if v not in (0, 1, None)]):
        raise UserError(f"{run.name}: {outcome} must be true, false or null, and is not for {some(odd)}")
    return list(column.values())
