"""Training curves from `metrics.jsonl`, as images that a report can embed."""

import base64
import io
import math
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jaxrl_select.data.records import read_rows

_PANELS = (  # Title, stage, and the label of each key that is drawn.
    ("Warm-start loss", "warm_start", {"loss": "training"}),
    ("Reward", "train", {"reward": "training", "validation/reward": "validation"}),
    ("Share of groups kept", "train", {"kept_share": "training"}),
    ("Entropy", "train", {"entropy": "training"}),
)
_COLOURS = {"training": "#2563a8", "validation": "#c2610c"}
_MOST_MARKERS = 40
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a919c",
    "svg.hashsalt": "curves",  # Otherwise the element ids are random, and so are the report's bytes.
}


class Curve(NamedTuple):
    title: str
    data_uri: str


def training_curves(metrics: Path) -> list[Curve]:
    """One image for each panel that has a point to show."""
    series = _read_series(metrics)
    curves = []
    for title, stage, labels in _PANELS:
        if lines := {label: series[stage, key] for key, label in labels.items() if (stage, key) in series}:
            curves.append(Curve(title, _draw(lines)))
    return curves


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


def _draw(lines: Mapping[str, Mapping[int, float]]) -> str:
    svg = io.BytesIO()
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(4.4, 2.3), layout="constrained")
        axes = figure.subplots()
        for label, points in lines.items():
            steps, values = zip(*sorted(points.items()), strict=True)
            marker = "o" if len(steps) <= _MOST_MARKERS else ""
            axes.plot(steps, values, label=label, color=_COLOURS[label], linewidth=1.3, marker=marker, markersize=3)
        axes.set_xlabel("step")
        axes.xaxis.set_major_locator(MaxNLocator(nbins=6, integer=True, min_n_ticks=1))
        axes.grid(axis="y", color="#e6e8ec")
        if list(lines) != ["training"]:
            axes.legend(frameon=False)
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
