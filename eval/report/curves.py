"""Results by step: from a training run's `metrics.jsonl`, and from evaluations of its checkpoints."""

import math
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from jaxrl_select.data.records import read_rows
from jaxrl_select.eval.benchmarks import Benchmark
from jaxrl_select.eval.measures import Summary
from jaxrl_select.eval.report.plots import plot
from jaxrl_select.eval.report.sections import Section
from jaxrl_select.eval.tables import Table

_VERDICTS = {
    "validation/balanced_accuracy": "validation",
    "validation/commonest_verdict_accuracy": "always the commonest verdict",
}
_PANELS = (  # Title, stage, and the label of each key that is drawn.
    ("Warm-start loss", "warm_start", {"loss": "training", "validation/loss": "validation"}),
    ("Balanced node accuracy, in the warm start", "warm_start", _VERDICTS),
    ("Balanced node accuracy", "train", _VERDICTS),
    ("Reward", "train", {"reward": "training", "validation/reward": "validation"}),
    ("Mean label", "train", {"reward/label": "the reward's grader", "reward/rules_label": "the rule checker"}),
    ("Reply tokens", "train", {"reply_tokens": "training", "validation/reply_tokens": "validation"}),
    ("Share of groups kept", "train", {"kept_share": "training"}),
    ("Entropy", "train", {"entropy": "training"}),
    ("KL from the reference", "train", {"kl": "training"}),
    ("Loss", "train", {"loss": "training", "validation/loss": "validation"}),
)


def training(metrics: Path | None) -> Section:
    """A plot for each panel that has a point to show."""
    series = _read_series(metrics) if metrics else {}
    plots = []
    for title, stage, labels in _PANELS:
        if lines := {
            label: list(series[stage, key].items()) for key, label in labels.items() if (stage, key) in series
        }:
            plots.append(plot(title, lines, "step"))
    return Section("Training", "", plots)


def checkpoints(benchmark: Benchmark, by_step: Mapping[int, Summary]) -> Section:
    """The family's outcomes at each evaluated step."""
    title = "By checkpoint"
    measures = {
        name: benchmark.measures[name]
        for name in (*benchmark.family, *benchmark.estimated)
        if all(summary.get(name) is not None for summary in by_step.values())
    }
    if len(by_step) < 2 or not measures:
        return Section(title, "")
    plots = [
        plot(each.heading, {each.heading: points}, "step", shares=each.scale == 100)
        for name, each in measures.items()
        for points in [[(step, summary[name]) for step, summary in by_step.items()]]
    ]
    rows = [[f"{step:,}", *(m.show(by_step[step][name]) for name, m in measures.items())] for step in sorted(by_step)]
    note = "A checkpoint that is chosen by this curve has a score that flatters it: choose on the validation split."
    return Section.of(Table(title, ["Step", *(measure.heading for measure in measures.values())], rows, note), plots)


def _read_series(metrics: Path) -> dict[tuple[str, str], dict[int, float]]:
    """Values by step, for each stage and key. Where a step was logged twice, the later row counts."""
    series: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    if metrics.is_file() and not metrics.stat().st_size:  # A run of no steps.
        return series
    for _, row in read_rows(metrics):
        for key, value in row.items():
            if isinstance(row.get("step"), int) and isinstance(value, int | float) and math.isfinite(value):
                series[str(row.get("stage")), key][row["step"]] = value
    return series
