"""The tables of a comparison, from `comparison.json` alone."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from jaxrl_select.eval.benchmarks import Benchmark
from jaxrl_select.eval.findings import Comparison, Test, amount, benchmark_of, cautions, family_statement, tested
from jaxrl_select.eval.measures import Measure
from jaxrl_select.eval.summary_tables import Summaries, cell, setting_of, sizes, summary_tables, with_setting
from jaxrl_select.eval.tables import Table

_TESTS = {
    "mcnemar": "For true-or-false outcomes, p is the exact two-sided McNemar test.",
    "sign_flip": "For other outcomes, p is a two-sided sign-flip test.",
    "seeds": "Where a side has several seeds, the interval and p are of Student's t over both seeds and examples.",
}


class ComparisonTables(NamedTuple):
    overviews: list[Table]
    tests: list[Table]
    details: list[Table]


def comparison_tables(comparison: Comparison) -> ComparisonTables:
    benchmark, summaries = benchmark_of(comparison), contenders(comparison)
    overviews = [
        _overview(comparison, benchmark, title, with_test=not index) for index, title in enumerate(benchmark.overviews)
    ]
    tests = [table(comparison, benchmark) for table in (_differences, _seeds, _reach)]
    details = summary_tables(benchmark, summaries, [name for names in benchmark.overviews.values() for name in names])
    setting = setting_of(benchmark, comparison)
    parts = ([table for table in tables if table.rows] for tables in (overviews, tests, details))
    return ComparisonTables(*(with_setting(tables, setting) for tables in parts))


def contenders(comparison: Comparison) -> Summaries:
    """Each run's summary, but one for each method: the mean over its seeds."""
    members = defaultdict(list)
    for run in comparison["runs"]:
        members[run.get("method", run["name"])].append(run)
    return {name: runs[0] if len(runs) == 1 else _mean_of(runs) for name, runs in members.items()}


def interval(test: Test, measure: Measure) -> str:
    return f"[{amount(test, measure, test['ci_low'])}, {amount(test, measure, test['ci_high'])}]"


def change(test: Test, measure: Measure) -> str:
    return amount(test, measure, test["delta"], "+" if test["delta"] else "")


def p_value(p: float | None) -> str:
    return "n/a" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def pair(test: Test) -> str:
    return f"{test['left']} → {test['right']}"


def _mean_of(runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    keys = dict.fromkeys(key for run in runs for key in run)
    return {key: _mean([run[key] for run in runs if key in run], len(runs)) for key in keys} | {"seeds": len(runs)}


def _mean(values: Sequence[Any], seeds: int) -> Any:
    """A count that a seed lacks is 0 there. Its mean keeps one decimal, since tables print counts as they are."""
    if len(values) == seeds and all(value == values[0] for value in values):
        return values[0]
    if all(isinstance(value, int) for value in values):
        return round(sum(values) / seeds, 1)
    known = len(values) == seeds and all(isinstance(value, int | float) for value in values)
    return statistics.fmean(values) if known else None


def _overview(comparison: Comparison, benchmark: Benchmark, title: str, *, with_test: bool) -> Table:
    summaries = contenders(comparison)
    names = [name for name in benchmark.overviews[title] if any(s.get(name) is not None for s in summaries.values())]
    header = ["Model", *(benchmark.measures[name].heading for name in names)]
    rows = [[run, *(cell(benchmark, summary, name) for name in names)] for run, summary in summaries.items() if names]
    note, first = sizes(summaries), next(iter(summaries))
    tests = {t["right"]: t for t in tested(comparison) if t["left"] == first and [t["outcome"]] == names[:1]}
    if with_test and tests:
        measure = benchmark.measures[names[0]]
        header += ["Change", _confidence(comparison), "Holm p"]
        for row in rows:
            test = tests.get(row[0])
            row += [change(test, measure), interval(test, measure), p_value(test["p_holm"])] if test else [""] * 3
        note += f" The change is in {measure.label.lower()}, in points, against {first}. {family_statement(comparison)}"
    return Table(title, header, rows, note)


def _differences(comparison: Comparison, benchmark: Benchmark) -> Table:
    tests, bootstrap = comparison["comparisons"], comparison["bootstrap"]
    sides = {} if benchmark.overviews or "left_mean" not in tests[0] else {"Left": "left_mean", "Right": "right_mean"}
    rows = []
    for test in tests:
        measure = benchmark.measures[test["outcome"]]
        means = [amount(test, measure, test[key]) for key in sides.values()]
        figures = [change(test, measure), interval(test, measure), p_value(test["p"]), p_value(test["p_holm"])]
        rows.append([pair(test), measure.label, f"{test['n']:,}", *means, *figures])
    used = {test.get("test", "mcnemar") for test in tests}
    notes = [*cautions(comparison), "Changes are right minus left, and for rates in percentage points."]
    if used - {"seeds", None}:
        notes.append(f"Intervals are paired percentile bootstraps ({bootstrap['resamples']:,} resamples).")
    notes += [*(words for test, words in _TESTS.items() if test in used), "No interval is corrected."]
    header = ["Pair", "Outcome", "n", *sides, "Change", _confidence(comparison), "p", "Holm p"]
    return Table("Paired differences", header, rows, " ".join([*notes, family_statement(comparison)]), 2)


def _seeds(comparison: Comparison, benchmark: Benchmark) -> Table:
    rows = []
    for row in comparison.get("seeds", []):
        measure = benchmark.measures[row["outcome"]]
        mean, sd, *ends = (measure.show(row[key]) for key in ("mean", "sd", "min", "max", "ci_low", "ci_high"))
        ranges = ["{} to {}".format(*ends[:2]), "[{}, {}]".format(*ends[2:])]
        rows.append([row["method"], measure.label, str(row["seeds"]), mean, sd, *ranges])
    header = ["Method", "Outcome", "Seeds", "Mean", "SD", "Range", _confidence(comparison)]
    note = "The standard deviation and range are between seeds. The interval is of the mean, over seeds and examples."
    return Table("Variation across training seeds", header, rows, note, 2)


def _reach(comparison: Comparison, benchmark: Benchmark) -> Table:
    rows = []
    for test in (test for test in comparison["comparisons"] if "detectable" in test):
        measure, sizes = benchmark.measures[test["outcome"]], (test["detectable"], test["detectable_holm"])
        least = ["n/a" if size is None else amount(test, measure, size) for size in sizes]
        rows.append([pair(test), measure.label, f"{test['up']:,}", f"{test['down']:,}", *least])
    note = (
        f"Up and Down count the examples that moved. Alone and Corrected are the smallest true changes that would be "
        f"found {comparison.get('power', 0):.0%} of the time, by one test and at Holm's strictest step, if as many "
        f"examples moved as here. They are exact for McNemar's test, and otherwise approximate."
    )
    return Table(
        "What this test set can detect", ["Pair", "Outcome", "Up", "Down", "Alone", "Corrected"], rows, note, 2
    )


def _confidence(comparison: Comparison) -> str:
    return f"{comparison['bootstrap']['confidence']:.0%} CI"
