"""Whether evaluated models really differ: paired tests for every two runs, corrected as one family."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxrl_select.data.records import atomic_write, write_json
from jaxrl_select.errors import UserError
from jaxrl_select.eval import statistics
from jaxrl_select.eval.measures import summarise
from jaxrl_select.eval.report import render_report
from jaxrl_select.eval.results import FORMAT_VERSION, make_folder, read_object, some
from jaxrl_select.eval.runs import CONDITIONS, Run, load_runs
from jaxrl_select.eval.tables import comparison_tables, to_latex, to_markdown

_FAMILIES = (("strict", "forbidden", "injection"), ("correct", "em"))
"""The binary outcomes that are tested together. The first family that the records have any of is the one used."""

_ALPHA = 0.05


def compare(folders: Sequence[Path], out: Path, *, metrics: Path | None = None) -> dict[str, Any]:
    """Writes `comparison.json`, `report.html`, `tables.md` and `tables.tex` into `out`, and returns the first.

    Args:
        folders: Two or more, each with a `records.jsonl` over the same ids. Differences are later minus earlier.
        metrics: A training run's `metrics.jsonl`, to be drawn in the report.
    """
    if len(folders) < 2:
        raise UserError(f"a comparison needs at least two folders, not {len(folders)}")
    runs = load_runs(folders)
    _refuse_to_replace_another(out / "comparison.json", runs)
    comparison = {
        "format_version": FORMAT_VERSION,
        **{key: value for run in runs for key, value in run.setting.items()},
        "alpha": _ALPHA,
        "bootstrap": {"confidence": statistics.CONFIDENCE, "resamples": statistics.RESAMPLES, "seed": statistics.SEED},
        "runs": [{**_identity(run), **summarise(list(run.rows.values()))} for run in runs],
        "unequal_conditions": [
            key for key in CONDITIONS if len({str(r.conditions[key]) for r in runs if key in r.conditions}) > 1
        ],
        "comparisons": _tests(runs),
    }
    tables = comparison_tables(comparison)
    texts = {
        "report.html": render_report(comparison, runs, metrics),
        "tables.md": "\n".join(map(to_markdown, tables)),
        "tables.tex": "\n".join(map(to_latex, tables)),
    }
    make_folder(out)
    for name, text in texts.items():
        with atomic_write(out / name) as temporary:
            temporary.write_text(text, encoding="utf-8", errors="backslashreplace")
    write_json(out / "comparison.json", comparison)
    return comparison


def _identity(run: Run) -> dict[str, str]:
    return {"name": run.name, "records_sha256": run.records_sha256}


def _refuse_to_replace_another(path: Path, runs: Sequence[Run]) -> None:
    """Names alone would not do: every experiment's are `before` and `after`."""
    if path.exists():
        stored = [{key: run.get(key) for key in _identity(runs[0])} for run in read_object(path).get("runs", [])]
        if stored != [_identity(run) for run in runs]:
            names = some([str(run["name"]) for run in stored]) or "unnamed"
            raise UserError(f"{path} compares other runs ({names}); choose another folder")


def _tests(runs: Sequence[Run]) -> list[dict[str, Any]]:
    pairs = list(itertools.combinations(runs, 2))
    tests = [_test(left, right, outcome) for outcome in _family(runs) for left, right in pairs]
    adjusted = statistics.holm([test["p"] for test in tests])
    return [test | {"p_holm": p_holm} for test, p_holm in zip(tests, adjusted, strict=True)]


def _family(runs: Sequence[Run]) -> list[str]:
    for family in _FAMILIES:
        if measured := [outcome for outcome in family if any(_column(run, outcome) for run in runs)]:
            return measured
    raise UserError(f"the records have no outcome to test; give each row one of {', '.join(sum(_FAMILIES, ()))}")


def _column(run: Run, outcome: str) -> dict[str, bool]:
    """The outcome by id, for the examples that it applies to."""
    column = {key: row[outcome] for key, row in run.rows.items() if row.get(outcome) is not None}
    if odd := [key for key, value in column.items() if value not in (0, 1)]:
        raise UserError(f"{run.name}: {outcome} must be true, false or null, and is not for {some(odd)}")
    return column


def _test(left: Run, right: Run, outcome: str) -> dict[str, Any]:
    first, second = _column(left, outcome), _column(right, outcome)
    if unpaired := sorted(first.keys() ^ second.keys()):
        raise UserError(f"cannot compare {left.name} with {right.name}: only one has {outcome} for {some(unpaired)}")
    if not first:
        raise UserError(f"cannot compare {left.name} with {right.name}: neither has {outcome}, as another run does")
    before, after = list(first.values()), [second[key] for key in first]
    up, down = statistics.discordant_pairs(before, after)
    low, high = statistics.paired_bootstrap(before, after)
    return {
        "left": left.name,
        "right": right.name,
        "outcome": outcome,
        "n": len(first),
        "up": up,
        "down": down,
        "delta": 100 * (up - down) / len(first),
        "ci_low": 100 * low,
        "ci_high": 100 * high,
        "p": statistics.exact_mcnemar(up, down),
    }
