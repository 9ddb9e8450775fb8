"""The flow of trajectories through CSEG's tree: nodes down the left, labels down the right, and edges to scale."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from jaxrl_select.eval.benchmarks.cseg import label_name
from jaxrl_select.tasks.cseg.hierarchy import LABELS, NODES, ROOT, Routing

# In the units of the drawing.
_TOP, _PITCH, _WIDEST_EDGE = 18, 66, 30
_NODE_X, _NODE_WIDTH, _LABEL_X, _LABEL_WIDTH = 38, 128, 286, 178


class Edge(NamedTuple):
    """`path` is SVG path data, and `place` the transform that positions `text`."""

    path: str
    width: float
    tone: str
    text: str
    place: str


class Box(NamedTuple):
    x: int
    y: int
    width: int
    tone: str
    label: str
    caption: str


@dataclass(frozen=True)
class Flow:
    macro: ClassVar[str] = "flow"
    size: ClassVar[tuple[int, int]] = (_LABEL_X + _LABEL_WIDTH + 1, 2 * _TOP + _PITCH * (len(NODES) - 1))
    title: str
    edges: Sequence[Edge]
    boxes: Sequence[Box]


def flow_of(title: str, paths: Sequence[Sequence[str]], routing: Routing) -> Flow:
    taken = Counter(step for path in paths for step in path)
    arrived: Counter[str | int] = Counter({ROOT: len(paths)})
    edges, boxes = [], []
    for node in NODES:
        counts = {verdict: taken[f"{node}:{verdict}"] for verdict in NODES[node]}
        for verdict, target in routing.edges[node].items():
            arrived[target] += counts[verdict]
            width = max(_WIDEST_EDGE * counts[verdict] / len(paths), 0.6)
            path, place = _course(node, target, below=verdict == "pass")
            tone = "plain" if isinstance(target, str) else f"label-{target}"
            edges.append(Edge(path, round(width, 1), tone, f"{verdict} {counts[verdict]:,}", place))
        stuck = arrived[node] - sum(counts.values())
        reached = f"{arrived[node]:,}" + (f", {stuck:,} ungraded" if stuck > 0 else "")
        boxes.append(Box(_NODE_X, _y(node), _NODE_WIDTH, "plain", node, reached))
    for label in LABELS:
        ended = f"{arrived[label]:,} ({arrived[label] / len(paths):.1%})"
        boxes.append(Box(_LABEL_X, _y(label), _LABEL_WIDTH, f"label-{label}", label_name(label), ended))
    return Flow(title, edges, boxes)


def _y(stop: str | int) -> int:
    return _TOP + _PITCH * (list(NODES).index(stop) if isinstance(stop, str) else LABELS.index(stop))


def _course(node: str, target: str | int, *, below: bool) -> tuple[str, str]:
    """Across to a label, down to the next node, or round the left of one that is skipped. `below` is for text."""
    start, end, right = _y(node), _y(target), _NODE_X + _NODE_WIDTH
    if isinstance(target, int):
        side = (end > start) - (end < start)  # So that two edges from one node, or into one label, do not overlap.
        start, end, middle = start + 9 * side, end - 9 * side, (right + _LABEL_X) // 2 + 15
        text_y = start + 14 if below else start - 7
        return f"M{right} {start}C{middle} {start} {middle} {end} {_LABEL_X} {end}", f"translate({right + 4} {text_y})"
    if end - start == _PITCH:
        x = _NODE_X + 26
        return f"M{x} {start}V{end}", f"translate({x + _WIDEST_EDGE // 2 + 4} {start + _PITCH // 2 + 3})"
    curve = f"M{_NODE_X + 2} {start}C10 {start} 10 {end} {_NODE_X + 2} {end}"
    return curve, f"translate(8 {end - 8}) rotate(-90)"
