"""The tables that describe runs, each on its own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from jaxrl_select.eval.benchmarks import Benchmark
from jaxrl_select.eval.measures import MOST_GROUPS, Breakdown, Summary
from jaxrl_select.eval.tables import Table

Summaries = Mapping[str, Summary]

FATES = "How the examples ended"
_NAMED = ("matcher", "routing", "shots", "context")


def setting_of(benchmark: Benchmark, stated: Mapping[str, Any]) -> list[str]:
    """What a figure cannot be read without."""
    stated = {"routing": "unknown", **stated}
    return [f"{key.capitalize()}: {stated[key]}" for key in _NAMED if key in benchmark.settings and key in stated]


def with_setting(tables: Sequence[Table], setting: Sequence[str]) -> list[Table]:
    """Every table names the setting, since each may be pasted somewhere alone."""

    def note(table: Table) -> str:
        return " ".join([table.note, *(f"{part}." for part in setting if part not in table.note)]).strip()

    return [replace(table, note=note(table)) for table in tables]


def summary_tables(benchmark: Benchmark, summaries: Summaries, shown_elsewhere: Collection[str] = ()) -> list[Table]:
    """The measures, how the examples ended, and the breakdowns, with a column for each named summary."""
    if benchmark.own_tables:
        tables = benchmark.own_tables(summaries)
    else:
        tables = [_results(benchmark, summaries, shown_elsewhere), _fates(benchmark, summaries)]
    tables += [_breakdown(benchmark, breakdown, summaries) for breakdown in benchmark.breakdowns]
    return [table for table in tables if table.rows]


def cell(benchmark: Benchmark, summary: Summary, name: str) -> str:
    """A rate comes with its count, unless it is a mean over seeds."""
    measure, value = benchmark.measures[name], summary.get(name)
    if value is None or not measure.binary or "seeds" in summary:
        return measure.show(value)
    return f"{round(value * summary.get(f'{name}_n', summary['n'])):,} ({measure.show(value)})"


def sizes(summaries: Summaries) -> str:
    first = next(iter(summaries.values()))
    injected = f", {first['injection_n']:,} of them with an injection" if "injection_n" in first else ""
    return f"{first['n']:,} examples{injected}. Arrows point the better way."


def _results(benchmark: Benchmark, summaries: Summaries, shown_elsewhere: Collection[str]) -> Table:
    rows = [
        [measure.heading, *(cell(benchmark, summary, name) for summary in summaries.values())]
        for name, measure in benchmark.measures.items()
        if name not in shown_elsewhere and any(name in summary for summary in summaries.values())
    ]
    return Table("Other measures" if shown_elsewhere else "Results", ["Measure", *summaries], rows, sizes(summaries))


def _fates(benchmark: Benchmark, summaries: Summaries) -> Table:
    rows = [
        [fate.label, *(f"{count:,}" for count in counts)]
        for fate in benchmark.fates
        if any(counts := [summary.get(f"fate/{fate.label}", 0) for summary in summaries.values()])
    ]
    note = "Each example counts once, under the first line that fits it."
    # With two fates, this would only repeat a rate.
    return Table(FATES, ["Outcome", *summaries], rows if len(rows) > 2 else [], note)


def _breakdown(benchmark: Benchmark, breakdown: Breakdown, summaries: Summaries) -> Table:
    # Records from an earlier release, or from elsewhere, may lack the column that another run has.
    known = {key: value for summary in summaries.values() for key, value in summary.items() if value is not None}
    groups = breakdown.groups_in(known)
    names = [name for name in breakdown.measures if any(breakdown.key(group, name) in known for group in groups)]

    def start(group: str) -> list[str]:
        return [breakdown.names.get(group, group), f"{known[breakdown.key(group, 'n')]:,}"]

    def cells(group: str, measures: Sequence[str]) -> list[str]:
        pairs = [(name, summary) for name in measures for summary in summaries.values()]
        return [benchmark.measures[name].show(summary.get(breakdown.key(group, name))) for name, summary in pairs]

    title, headings = f"By {breakdown.label.lower()}", [benchmark.measures[name].heading for name in names]
    note = breakdown.note + (f" Only the {MOST_GROUPS} largest groups are given." if len(groups) >= MOST_GROUPS else "")
    for name in names:
        if known.get(f"{name}_n", known["n"]) < known["n"]:
            note += f" {benchmark.measures[name].label} is over those of the n examples that it applies to."
    if len(summaries) == 1:
        return Table(title, [breakdown.label, "n", *headings], [start(g) + cells(g, names) for g in groups], note)
    rows = [
        [heading, *start(group), *cells(group, [name])]
        for name, heading in zip(names, headings, strict=True)
        for group in groups
    ]
    return Table(title, ["Measure", breakdown.label, "n", *summaries], rows, note, 2)
