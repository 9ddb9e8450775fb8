"""What the page of one evaluation holds, and what that of a comparison does."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from jaxrl_select.errors import UserError
from jaxrl_select.eval import findings, statistics
from jaxrl_select.eval.benchmarks import Benchmark
from jaxrl_select.eval.comparison_tables import comparison_tables, contenders
from jaxrl_select.eval.report import cseg, curves, examples, figures
from jaxrl_select.eval.report.sections import Section, write_page
from jaxrl_select.eval.results import RECORDS
from jaxrl_select.eval.runs import Run, load_runs
from jaxrl_select.eval.summary_tables import FATES, Summaries, setting_of, summary_tables, with_setting
from jaxrl_select.eval.tables import Table

COMPARISON = "comparison.json"

_STEP = re.compile(r"step_(\d+)")
_MOST_SENTENCES = 4  # Beyond this many tests, only those that are significant alone get a sentence on the page.
_MOST_STATED_CHARACTERS = 300


class Tile(NamedTuple):
    label: str
    value: str
    detail: str


def write_report(path: Path, *, metrics: Path | None = None) -> Path:
    """Writes the page and tables of one evaluation beside its records, and returns the page's path.

    Args:
        path: An evaluation's folder, a file of records, or a folder with an evaluation in each `step_N`. The page of
            that is the last step's, with a curve over them all.
        metrics: A training run's `metrics.jsonl`, to be drawn.
    """
    steps = {} if (path / RECORDS).exists() else _steps(path)
    if not steps and (path / COMPARISON).exists() and not (path / RECORDS).exists():
        raise UserError(f"{path} holds a comparison; to write its report anew, run compare again with this --out")
    benchmark, runs = load_runs(list(steps.values()) or [path])
    summaries = [run.summary(benchmark) for run in runs]
    run, summary = runs[-1], summaries[-1]
    setting = setting_of(benchmark, run.stated)
    tables = with_setting(summary_tables(benchmark, {"Value": summary}), setting)
    over_steps = curves.checkpoints(benchmark, dict(zip(steps, summaries, strict=False)))
    sections = [over_steps, *_details(benchmark, tables, {run.name: summary}, {run.name: [run]})]
    folder = path if path.is_dir() else path.parent
    prefix = f"{path.name.removesuffix('.jsonl')}." if path.is_file() and path.name != RECORDS else ""
    if not prefix and (folder / COMPARISON).exists():
        prefix = "evaluation."  # The plain names are that comparison's.
    return write_page(
        folder,
        prefix,
        [*sections, curves.training(metrics)],
        title=f"{path.resolve().name}, {run.name}" if steps else run.name,
        facts=_facts(benchmark, summary["n"], setting, run.stated),
        tiles=_tiles(benchmark, run),
        conclusion=None,
        examples=examples.by_fate(benchmark, run),
        provenance=_provenance([run]),
    )


def write_comparison_report(
    comparison: findings.Comparison,
    benchmark: Benchmark,
    runs: Mapping[str, Sequence[Run]],
    out: Path,
    metrics: Path | None,
) -> None:
    """`runs` are those of each contender, by its name."""
    overviews, (differences, *more), details = comparison_tables(comparison)
    summaries, every = contenders(comparison), [run for members in runs.values() for run in members]
    note = f"Each line is a change with its 95% interval, uncorrected. {findings.family_statement(comparison)}"
    sections = [
        Section("Differences at a glance", note, figures.forests(comparison, benchmark)),
        *map(Section.of, (*overviews, differences, *more)),
        *_details(benchmark, details, summaries, runs),
        curves.checkpoints(benchmark, _by_step(every, comparison["runs"])),
        curves.training(metrics),
    ]
    said = list(zip(comparison["comparisons"], findings.findings(comparison), strict=True))
    if len(said) > _MOST_SENTENCES:
        said = [(test, words) for test, words in said if test["p"] is not None and test["p"] < comparison["alpha"]]
    first_seeds = {name: members[0] for name, members in runs.items()}
    of_seeds = "A method is shown by its first seed." if comparison["seeds"] else ""
    write_page(
        out,
        "",
        sections,
        title=" vs ".join(runs),
        facts=_facts(benchmark, comparison["runs"][0]["n"], setting_of(benchmark, comparison), comparison),
        tiles=[],
        conclusion=findings.conclusion(comparison),
        cautions=findings.cautions(comparison),
        findings=[words for _, words in said],
        scope=findings.scope(comparison),
        examples=examples.flipped(benchmark, first_seeds, findings.tested(comparison), of_seeds),
        provenance=_provenance(every),
    )


def _details(
    benchmark: Benchmark, tables: Sequence[Table], summaries: Summaries, runs: Mapping[str, Sequence[Run]]
) -> list[Section]:
    """The tables, with the bars of fates above the one that counts them, and the benchmark's own figures."""
    bars = [figures.fate_bars(benchmark, summaries)]
    sections = [Section.of(table, bars if table.title == FATES else ()) for table in tables]
    if benchmark.name == "cseg":
        sections[:1] = [replace(sections[0], figures=bars), *cseg.sections(runs)]
    return sections


def _steps(folder: Path) -> dict[int, Path]:
    found = ((_STEP.fullmatch(path.name), path) for path in folder.glob("step_*"))
    return dict(sorted((int(match[1]), path) for match, path in found if match and (path / RECORDS).is_file()))


def _by_step(runs: Sequence[Run], summaries: Sequence[Mapping[str, Any]]) -> dict[int, Mapping[str, Any]]:
    """The summaries, if the runs are different checkpoints of one model."""
    steps = [step for run in runs if isinstance(step := run.notes.get("step"), int)]
    one_model = len({str(run.notes.get("model")) for run in runs}) == 1
    return dict(zip(steps, summaries, strict=True)) if one_model and len(set(steps)) == len(runs) > 2 else {}


def _facts(benchmark: Benchmark, n: int, setting: Sequence[str], stated: Mapping[str, Any]) -> list[str]:
    data = [f"Data SHA-256: {str(stated['data_sha256'])[:12]}"] if "data_sha256" in stated else []
    return [benchmark.title, findings.counted(n, "example"), *setting, *data]


def _tiles(benchmark: Benchmark, run: Run) -> list[Tile]:
    tiles = []
    for name in (*benchmark.family, *benchmark.estimated):
        if values := [row[name] for row in run.rows.values() if row.get(name) is not None]:
            measure = benchmark.measures[name]
            bounds = statistics.mean_interval(values, is_rate=measure.binary)
            detail = "95% CI {} to {}".format(*map(measure.show, bounds)) + f" · n = {len(values):,}"
            tiles.append(Tile(measure.heading, measure.show(sum(values) / len(values)), detail))
    return tiles


def _provenance(runs: Sequence[Run]) -> Table:
    """What the runs state of their making, as far as it is a plain value."""
    stated = [{**run.notes, **run.provenance, "records_sha256": run.records_sha256} for run in runs]
    keys = dict.fromkeys(key for each in stated for key, value in each.items() if isinstance(value, str | int | float))

    def brief(value: object) -> str:
        text = str(value)
        return text if len(text) <= _MOST_STATED_CHARACTERS else f"{text[:_MOST_STATED_CHARACTERS]}…"

    rows = [[key, *(brief(each.get(key, "")) for each in stated)] for key in keys]
    return Table("Provenance", ["", *(run.name for run in runs)], rows, "", len(runs) + 1)
