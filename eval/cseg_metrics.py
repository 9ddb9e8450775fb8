"""The figures of Zhao et al. (arXiv 2610.17827, section 2.3) at label, node and path level, from stored rows.

An ungraded row is wrong in every accuracy and recall, and its path is the part that it has. It has no label, so the
figures that measure a distance between labels leave it out.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from jaxrl_select.tasks.cseg.hierarchy import LABELS, NODES, TYPES, verdicts_of

Row = Mapping[str, Any]
Figures = dict[str, Any]
_Pair = tuple[Any, Any]
"""Gold and predicted."""

CAUSE, _MOST_CAUSES = "ungraded/", 30


def summarise(rows: Sequence[Row]) -> Figures:
    """Flat figures: the distribution of labels and, over the rows that have gold, the agreement with it."""
    labels = [row["label"] for row in rows if row["label"] is not None]
    summary = {
        "routing": ", ".join(sorted({row["routing"] for row in rows if row.get("routing")})) or None,
        "n": len(rows),
        "ungraded": len(rows) - len(labels),
        **_causes(rows),
        "mean_label": _mean(labels),
        "labels_5_to_7": _mean(label >= 5 for label in labels),
        **{f"label_{label}": labels.count(label) for label in LABELS},
        "completion_tokens": _mean(row.get("completion_tokens") for row in rows),
    }
    if golden := [row for row in rows if row.get("gold_path")]:
        summary |= _labels(golden) | _paths(golden) | _nodes(golden) | _brier(golden) | _types(golden)
    return summary


def quadratic_kappa(pairs: Sequence[tuple[int, int]]) -> float | None:
    """Weights go by the labels' values, so a label that never occurs keeps its place. None where chance never errs."""
    gold, predicted = Counter(g for g, _ in pairs), Counter(p for _, p in pairs)
    by_chance = sum(gold[g] * predicted[p] * (g - p) ** 2 for g in gold for p in predicted)
    return 1 - len(pairs) * sum((g - p) ** 2 for g, p in pairs) / by_chance if by_chance else None


def edit_distance(left: Sequence[str], right: Sequence[str]) -> int:
    costs = list(range(len(right) + 1))
    for count, step in enumerate(left, start=1):
        above, costs = costs, [count]
        for column, other in enumerate(right):
            costs.append(min(above[column] + (step != other), above[column + 1] + 1, costs[column] + 1))
    return costs[-1]


def _causes(rows: Sequence[Row]) -> Figures:
    """Of the ungraded. A failure reads "node: kind: detail", and its detail may differ from row to row."""
    failures = (str(row.get("failure") or "unknown") for row in rows if row["label"] is None)
    kinds = Counter(": ".join(failure.split(": ")[:2]) for failure in failures)
    return {f"{CAUSE}{kind}": count for kind, count in kinds.most_common(_MOST_CAUSES)}


def _labels(rows: Sequence[Row]) -> Figures:
    pairs = [(row["gold_label"], row["label"]) for row in rows]
    graded = [(gold, label) for gold, label in pairs if label is not None]
    return {
        "exact_accuracy": _mean(gold == label for gold, label in pairs),
        "macro_recall": _mean(_class_scores(pairs, label)[1] for label in {gold for gold, _ in pairs}),
        "mae": _mean(abs(gold - label) for gold, label in graded),
        "qwk": quadratic_kappa(graded),
    }


def _paths(rows: Sequence[Row]) -> Figures:
    distances = [edit_distance(row["gold_path"], row["path"]) for row in rows]
    return {"path_edit_distance": _mean(distances), "exact_path_match": _mean(not each for each in distances)}


def _nodes(rows: Sequence[Row]) -> Figures:
    paths = [(verdicts_of(row["gold_path"]), verdicts_of(row["path"])) for row in rows]
    figures: Figures = {}
    for node in NODES:
        pairs = [(gold.get(node), predicted.get(node)) for gold, predicted in paths]
        reaching = [pair for pair in pairs if pair[0] is not None]
        figures[f"{node}_n"] = len(reaching)
        figures |= {f"{node}_{name}": value for name, value in _node_scores(node, reaching).items()}
        figures |= {f"{node}_unconditional_{name}": value for name, value in _node_scores(node, pairs).items()}
    return figures


def _node_scores(node: str, pairs: Sequence[_Pair]) -> Figures:
    """None on either side is a path that does not reach the node. It is no class of its own."""
    names = ("precision", "recall", "f1", "macro_f1", "accuracy")
    seen = [_class_scores(pairs, verdict) for verdict in NODES[node] if any(verdict in pair for pair in pairs)]
    if not seen:
        return dict.fromkeys(names)
    macro = tuple(map(fmean, zip(*seen, strict=True)))
    scores = _class_scores(pairs, "fail") if "fail" in NODES[node] else macro
    return dict(zip(names, (*scores, macro[2], _mean(gold == other for gold, other in pairs)), strict=True))


def _class_scores(pairs: Sequence[_Pair], positive: Any) -> tuple[float, ...]:
    """Precision, recall and F1. A ratio of nothing is 0, as in scikit-learn and the authors' code."""
    hits = sum(gold == other == positive for gold, other in pairs)
    actual, claimed = (sum(pair[side] == positive for pair in pairs) for side in (0, 1))
    return hits / max(claimed, 1), hits / max(actual, 1), 2 * hits / max(actual + claimed, 1)


def _brier(rows: Sequence[Row]) -> Figures:
    """Of the chance that a node fails the answer, at each node on the gold path: at L4, of `conflict_missed`."""
    errors: dict[str, list[float]] = {node: [] for node in NODES}
    for row in rows:
        for node, verdict in verdicts_of(row["gold_path"]).items():
            if chances := (row.get("probabilities") or {}).get(node):
                failing = NODES[node][-1]
                errors[node].append((chances[failing] - (verdict == failing)) ** 2)
    if not (every := [error for at_node in errors.values() for error in at_node]):
        return {}
    return {"brier": fmean(every), "brier_n": len(every), **{f"{node}_brier": _mean(errors[node]) for node in NODES}}


def _types(rows: Sequence[Row]) -> Figures:
    figures: Figures = {}
    for type_ in TYPES:
        if exact := [row["label"] == row["gold_label"] for row in rows if row.get("type") == type_]:
            figures |= {f"type_{type_}_n": len(exact), f"type_{type_}_exact_accuracy": fmean(exact)}
    return figures


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
