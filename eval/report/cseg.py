"""CSEG's figures: the confusion matrix, the flow through the tree, and accuracy against tokens."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar

from jaxrl_select.eval.measures import Row
from jaxrl_select.eval.report import plots
from jaxrl_select.eval.report.flow import flow_of
from jaxrl_select.eval.report.sections import Section
from jaxrl_select.eval.runs import Run
from jaxrl_select.tasks.cseg.hierarchy import LABELS, PAPER, ROUTINGS

_LENGTH_BANDS = 4
_SHADING = "A cell is shaded by its share of the row, and ? is ungraded."


@dataclass(frozen=True)
class Matrix:
    """Counts by pair of labels, where None is ungraded."""

    macro: ClassVar[str] = "matrix"
    title: str
    axes: tuple[str, str]
    counts: Counter[tuple[int | None, int | None]]

    def labels(self, axis: int) -> list[int | None]:
        return [*LABELS, *{pair[axis] for pair in self.counts if pair[axis] is None}]

    def share(self, row: int | None, column: int | None) -> float:
        return self.counts[row, column] / max(sum(count for (at, _), count in self.counts.items() if at == row), 1)


def sections(runs: Mapping[str, Sequence[Run]]) -> list[Section]:
    """For contenders by name. A method's seeds are pooled."""
    pooled = {name: [row for run in members for row in run.rows.values()] for name, members in runs.items()}
    first = [members[0] for members in runs.values()]
    stated = next((str(run.stated["routing"]) for run in first if "routing" in run.stated), "unknown")
    routing, named = ROUTINGS.get(stated, PAPER), f"Routing: {stated}."
    if any(len(members) > 1 for members in runs.values()):
        named += " A method's seeds are added up."
    golden = {name: [row for row in rows if row.get("gold_path")] for name, rows in pooled.items()}
    flows = [flow_of(name, [row["path"] for row in rows], routing) for name, rows in pooled.items()]
    if gold_paths := [row["gold_path"] for row in first[0].rows.values() if row.get("gold_path")]:
        flows.insert(0, flow_of("Gold", gold_paths, routing))
    flow = Section(
        "Flow through the tree",
        f"An edge is as wide as the share that took it. Nodes are on the left, and labels on the right. {named}",
        flows,
    )
    if not gold_paths:
        note = f"Each trajectory's label on both sides (for a method, its first seed's). {_SHADING} {named}"
        return [Section("How the labels moved", note, [_moves(first[0], run) for run in first[1:]]), flow]
    matrices = [
        Matrix(name, ("Gold", "Graded"), Counter((row["gold_label"], row["label"]) for row in rows))
        for name, rows in golden.items()
    ]
    note = f"Right of the diagonal, the grader is too lenient. {_SHADING} {named}"
    return [Section("Confusion", note, matrices), flow, _cost(golden, named)]


def _moves(left: Run, right: Run) -> Matrix:
    counts = Counter((row["label"], right.rows[key]["label"]) for key, row in left.rows.items())
    return Matrix("", (left.name, right.name), counts)


def _cost(golden: Mapping[str, Sequence[Row]], named: str) -> Section:
    costs = {
        name: sorted(
            (row["completion_tokens"], row["exact"]) for row in rows if row.get("completion_tokens") is not None
        )
        for name, rows in golden.items()
    }
    costs = {name: pairs for name, pairs in costs.items() if pairs}
    if not any(tokens for pairs in costs.values() for tokens, _ in pairs):
        return Section("Accuracy against tokens", "")
    axes = ("mean completion tokens", "exact accuracy")
    whole = {name: [_centre(pairs)] for name, pairs in costs.items()}
    bands = {name: [_centre(band) for band in _bands(pairs)] for name, pairs in costs.items()}
    figures = [plots.plot("By grader", whole, *axes, shares=True)] if len(costs) > 1 else []
    figures.append(plots.plot("By length of the judgment, in quarters", bands, *axes, shares=True))
    note = f"Longer judgments are also those that went deeper into the tree. {named}"
    return Section("Accuracy against tokens", note, figures)


def _bands(pairs: Sequence[tuple[float, bool]]) -> list[list[tuple[float, bool]]]:
    """Judgments of one length stay together: cutting among them would sort the right ones from the wrong."""
    edges = [pairs[len(pairs) * band // _LENGTH_BANDS][0] for band in range(1, _LENGTH_BANDS)]
    bands = [[pair for pair in pairs if sum(pair[0] >= e for e in edges) == band] for band in range(_LENGTH_BANDS)]
    return [band for band in bands if band]


def _centre(pairs: Sequence[tuple[float, bool]]) -> tuple[float, float]:
    return fmean(tokens for tokens, _ in pairs), fmean(exact for _, exact in pairs)
