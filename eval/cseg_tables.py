"""CSEG's figures as tables, with a column for each run."""

from collections.abc import Mapping, Sequence
from typing import Any

from jaxrl_select.eval.cseg_metrics import CAUSE
from jaxrl_select.eval.tables import Table
from jaxrl_select.tasks.cseg.hierarchy import EXTRA_TYPE, LABEL_NAMES, NODES, TYPES

Summaries = Mapping[str, Mapping[str, Any]]

_AGREEMENT = {
    "exact_accuracy": ("Exact accuracy ↑", ".3f"),
    "macro_recall": ("Macro recall ↑", ".3f"),
    "mae": ("Mean absolute error ↓", ".3f"),
    "qwk": ("Quadratic weighted kappa ↑", ".3f"),
    "path_edit_distance": ("Path edit distance ↓", ".3f"),
    "exact_path_match": ("Exact path match ↑", ".3f"),
    "brier": ("Brier score ↓", ".3f"),
    "ungraded": ("Ungraded ↓", ","),
    "completion_tokens": ("Mean completion tokens", ",.1f"),
}
_AT_NODE = {"precision": "Precision", "recall": "Recall", "f1": "F1", "macro_f1": "Macro F1"}


def cseg_tables(summaries: Summaries) -> list[Table]:
    """For summaries by name: their agreement with gold where they have it, and otherwise their labels."""
    golden = all("exact_accuracy" in summary for summary in summaries.values())
    makers = (_agreement, _nodes, _types) if golden else (_distribution,)
    return [table for make in (*makers, _causes) if (table := make(summaries)).rows]


def _distribution(summaries: Summaries) -> Table:
    def counted(key: str) -> list[str]:
        return [f"{summary[key]:,} ({summary[key] / summary['n']:.1%})" for summary in summaries.values()]

    rows = [
        *([f"{label} {name}", *counted(f"label_{label}")] for label, name in LABEL_NAMES.items()),
        ["Ungraded", *counted("ungraded")],
        ["Mean label", *cells(summaries, "mean_label")],
        ["Labels 5 to 7", *cells(summaries, "labels_5_to_7", ".1%")],
        ["Mean completion tokens", *cells(summaries, "completion_tokens", ",.1f")],
    ]
    note = f"{_scope(summaries)} The mean label and the share at 5 to 7 are of those that were graded."
    return Table("Labels", ["Label", *summaries], rows, note)


def _agreement(summaries: Summaries) -> Table:
    rows = [
        [label, *cells(summaries, key, style)]
        for key, (label, style) in _AGREEMENT.items()
        if any(key in summary for summary in summaries.values())
    ]
    note = _scope(summaries)
    if any(summary["ungraded"] for summary in summaries.values()):
        note += " An ungraded one counts as wrong; the absolute error and kappa leave it out."
    return Table("Agreement with gold", ["Measure", *summaries], rows, note)


def _nodes(summaries: Summaries) -> Table:
    rows = [
        [node, name, f"{summary[f'{node}_n']:,}", *(_cell(summary[f"{node}_{key}"]) for key in _AT_NODE)]
        for node in NODES
        for name, summary in summaries.items()
    ]
    header: Sequence[str] = ["Node", "Run", "n", *_AT_NODE.values()]
    if len(summaries) == 1:
        header, *rows = ([row[0], *row[2:]] for row in (header, *rows))
    note = (
        "On trajectories whose gold path reaches the node; stopping earlier counts against recall. "
        f"The positive class is fail, and L4 is macro-averaged. {_routing(summaries)}"
    )
    return Table("Nodes", header, rows, note, text_columns=min(len(summaries), 2))


def _types(summaries: Summaries) -> Table:
    first = next(iter(summaries.values()))
    rows = [
        [type_, f"{first[f'type_{type_}_n']:,}", *cells(summaries, f"type_{type_}_exact_accuracy")]
        for type_ in TYPES
        if f"type_{type_}_n" in first
    ]
    return Table("Exact accuracy by type", ["Type", "n", *summaries], rows, _routing(summaries))


def _causes(summaries: Summaries) -> Table:
    keys = dict.fromkeys(key for summary in summaries.values() for key in summary if key.startswith(CAUSE))
    rows = [[key.removeprefix(CAUSE), *(f"{each.get(key, 0):,}" for each in summaries.values())] for key in keys]
    note = f"Each record's `failure` has the details. {_routing(summaries)}"
    return Table("Why trajectories are ungraded", ["Cause", *summaries], rows, note)


def _scope(summaries: Summaries) -> str:
    first = next(iter(summaries.values()))
    left_out = f", leaving out {first['excluded']:,} of type {EXTRA_TYPE}" if first.get("excluded") else ""
    return f"{_routing(summaries)} {first['n']:,} trajectories{left_out}."


def _routing(summaries: Summaries) -> str:
    names = dict.fromkeys(summary.get("routing") or "unknown" for summary in summaries.values())
    return f"Routing: {', '.join(names)}."


def cells(summaries: Summaries, key: str, style: str = ".3f") -> list[str]:
    return [_cell(summary.get(key), style) for summary in summaries.values()]


def _cell(value: float | None, style: str = ".3f") -> str:
    return "n/a" if value is None else format(value, style)
