"""Line plots, as images that a page can embed."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from jaxrl_select.eval.tables import printable

_COLOURS = ("#2f6db3", "#c8641b", "#2e8457", "#8a55b0", "#b23a48", "#5b6470")
_MARKERS = "osD^v"
_MOST_MARKERS = 40
_MOST_LABEL_CHARACTERS = 28
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a919c",
    "text.parse_math": False,  # A run's name may hold dollar signs.
    "text.usetex": False,
    "svg.fonttype": "none",  # The browser has fonts for scripts that matplotlib lacks.
    "svg.hashsalt": "plots",  # Otherwise the element ids are random, and so are the report's bytes.
}


@dataclass(frozen=True)
class Plot:
    macro: ClassVar[str] = "plot"
    title: str
    description: str
    data_uri: str


def plot(
    title: str, lines: Mapping[str, Sequence[tuple[float, float]]], x: str, y: str = "", *, shares: bool = False
) -> Plot:
    """Lines of (x, y) points by name. `shares` shows y as a percentage."""
    import matplotlib  # Slow to import, and most pages have no plot.
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    svg = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(4.4, 2.5), layout="constrained")
        axes = figure.subplots(subplot_kw={"xlabel": x, "ylabel": y})
        for index, points in enumerate(lines.values()):
            marker = _MARKERS[index % len(_MARKERS)] if len(points) <= _MOST_MARKERS else ""
            colour, size = _COLOURS[index % len(_COLOURS)], 7 if len(points) == 1 else 3.5
            axes.plot(*zip(*sorted(points), strict=True), linewidth=1.3, marker=marker, markersize=size, color=colour)
        axes.xaxis.set_major_locator(MaxNLocator(nbins=6, integer=True, min_n_ticks=1))
        if all(len(points) == 1 for points in lines.values()):  # Else the extremes would always fill the frame.
            axes.update_datalim([(0, 0), (0, shares)])
            axes.autoscale_view()
        if shares:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="y", color="#e6e8ec")
        if list(lines) not in (["training"], [title]):
            labels = [printable(name)[-_MOST_LABEL_CHARACTERS:] for name in lines]
            figure.legend(axes.lines, labels, loc="outside upper right", ncols=2, frameon=False, borderpad=0)
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return Plot(title, f"{y or title} by {x}", "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode())
