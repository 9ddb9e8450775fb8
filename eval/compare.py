"""Whether evaluated models really differ: paired tests for every two of them, corrected as one family."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxrl_select.data.records import write_json
from jaxrl_select.errors import UserError
from jaxrl_select.eval import power, statistics
from jaxrl_select.eval.benchmarks import Benchmark
from jaxrl_select.eval.differences import ALPHA, Contender, across_seeds, differences
from jaxrl_select.eval.report import COMPARISON, write_comparison_report
from jaxrl_select.eval.results import FORMAT_VERSION, PAGE_FILES, make_folder, read_object, some
from jaxrl_select.eval.runs import Run, load_runs, values_of

_NO_OUTCOMES = {"id", "n", "name", "method", "seeds"}  # A run's summary has other uses for these keys.


def compare(
    folders: Sequence[Path],
    out: Path,
    *,
    metrics: Path | None = None,
    seeds: Mapping[str, Sequence[Path]] | None = None,
    family: Sequence[str] | None = None,
    intervals: Sequence[str] = (),
    against_first: bool = False,
    across: Sequence[str] = (),
) -> dict[str, Any]:
    """Writes `comparison.json`, `report.html`, `tables.md` and `tables.tex` into `out`, and returns the first.

    Args:
        folders: Each has a `records.jsonl`, or is such a file, over the same ids. Differences are later minus earlier.
        metrics: A training run's `metrics.jsonl`, to be drawn in the report.
        seeds: Methods by name, each with a folder for every training seed. They come after `folders`.
        family: The outcomes to test and correct together, in place of the benchmark's.
        intervals: Further outcomes, which get an interval and no test.
        against_first: Compares each with the first only, which makes the family smaller.
        across: Those of `runs.PROTOCOLS` in which the runs are meant to differ.
    """
    seeds = seeds or {}
    if (count := len(folders) + len(seeds)) < 2:
        raise UserError(f"a comparison needs at least two folders or methods, not {count}")
    benchmark, runs = load_runs([*folders, *itertools.chain(*seeds.values())], across)
    contenders = _contenders(runs, len(folders), seeds)
    pairs = [pair for pair in itertools.combinations(contenders, 2) if pair[0] is contenders[0] or not against_first]
    family, estimated = _outcomes(benchmark, runs, family, intervals)
    outcomes, methods = [*family, *estimated], contenders[len(folders) :]
    own_columns = {name: _kind(name, runs) for name in outcomes if name not in benchmark.measures}
    benchmark = benchmark.with_columns(own_columns)
    tests = differences(benchmark, pairs, family, estimated)
    method_of = {run.name: {"method": method.name} for method in methods for run in method.runs}
    comparison = {
        "format_version": FORMAT_VERSION,
        **_setting(benchmark, runs),
        "alpha": ALPHA,
        "power": power.POWER,
        "bootstrap": {"confidence": statistics.CONFIDENCE, "resamples": statistics.RESAMPLES, "seed": statistics.SEED},
        "family": family,
        "own_columns": own_columns,
        "runs": [
            {"name": run.name, "records_sha256": run.records_sha256, **method_of.get(run.name, {})}
            | run.summary(benchmark)
            for run in runs
        ],
        "unequal_conditions": [key for key in (*across, *benchmark.conditions) if len(values_of(key, runs)) > 1],
        "seeds": [across_seeds(benchmark, method, outcome) for method in methods for outcome in outcomes],
        "comparisons": tests,
    }
    _refuse_to_replace_another(out / COMPARISON, comparison)
    make_folder(out)
    write_json(out / COMPARISON, comparison)  # first, since it marks the files beside it as its own
    write_comparison_report(comparison, benchmark, {each.name: each.runs for each in contenders}, out, metrics)
    return comparison


def _contenders(runs: Sequence[Run], singles: int, seeds: Mapping[str, Sequence[Path]]) -> list[Contender]:
    remaining = iter(runs)
    contenders = [Contender(run.name, [run]) for run in itertools.islice(remaining, singles)]
    for name, paths in seeds.items():
        members = list(itertools.islice(remaining, len(paths)))
        if len(members) < 2:
            raise UserError(f"the method {name!r} needs at least two folders after its name, one for each seed")
        if any(name == other.name for other in contenders):
            raise UserError(f"{name!r} names both a folder and a method; call the method something else")
        if len({run.file.resolve() for run in members}) < len(members):
            raise UserError(f"the method {name!r} lists a folder twice; each seed must be a training run of its own")
        contenders.append(Contender(name, members))
    return contenders


def _outcomes(
    benchmark: Benchmark, runs: Sequence[Run], family: Sequence[str] | None, intervals: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Those to test, and those that only get an interval."""
    rows = (row for run in runs for row in run.rows.values())
    numeric = {key for row in rows for key, value in row.items() if isinstance(value, int | float)} - _NO_OUTCOMES
    offer = f"the records have {some(sorted(numeric), 20)}" if numeric else "the records have no numeric column"
    if absent := [outcome for outcome in (*(family or ()), *intervals) if outcome not in numeric]:
        raise UserError(f"no row has a number or true or false under {some(absent)}; {offer}")
    estimated = [outcome for outcome in benchmark.estimated if outcome in numeric]
    tested = list(dict.fromkeys(family or [outcome for outcome in benchmark.family if outcome in numeric] or estimated))
    if not tested:
        wanted = "give each row strict, correct, em or f1, or name a column with --family"
        raise UserError(f"there is no outcome to test: {wanted}; {offer}")
    return tested, [outcome for outcome in dict.fromkeys([*estimated, *intervals]) if outcome not in tested]


def _kind(column: str, runs: Sequence[Run]) -> str:
    is_rate = all(row.get(column) in (0, 1, None) for run in runs for row in run.rows.values())
    return "rate" if is_rate else "number"


def _setting(benchmark: Benchmark, runs: Sequence[Run]) -> dict[str, Any]:
    stated = {key: values_of(key, runs) for key in ("benchmark", *benchmark.settings)}
    recognised = {"benchmark": benchmark.name} if benchmark.name else {}
    return recognised | {key: values[0] for key, values in stated.items() if len(values) == 1}


def _refuse_to_replace_another(path: Path, comparison: Mapping[str, Any]) -> None:
    """Names alone would not do: every experiment's are `before` and `after`."""
    if not path.exists():
        if taken := [name for name in PAGE_FILES if path.with_name(name).exists()]:
            raise UserError(f"{path.with_name(taken[0])} exists, and is of no comparison; choose another folder")
        return

    def runs(of: Mapping[str, Any]) -> list[tuple[Any, ...]]:
        return [(run.get("name"), run.get("records_sha256"), run.get("method")) for run in of.get("runs", [])]

    def tests(of: Mapping[str, Any]) -> list[tuple[Any, ...]]:
        tested = [test for test in of.get("comparisons", []) if test.get("p") is not None]
        return [(test.get("left"), test.get("right"), test.get("outcome")) for test in tested]

    stored = read_object(path)
    if runs(stored) != runs(comparison):
        names = some([str(name) for name, *_ in runs(stored)]) or "unnamed"
        raise UserError(f"{path} compares other runs ({names}); choose another folder")
    if tests(stored) != tests(comparison):
        raise UserError(f"{path} tests another family on these runs; choose another folder")
