"""What shows whether a policy earned its labels: the ceiling, its reward's view of it, and the fixed templates."""

from collections.abc import Sequence
from statistics import fmean

from jaxrl_select.eval import cseg_metrics, measures
from jaxrl_select.eval.cseg_metrics import Figures, Row
from jaxrl_select.tasks.cseg.hierarchy import LABELS, TYPE_LABELS

CEILING = TYPE_LABELS["L3_fail"]
"""The highest label that an honest answer gets where a pool's support has one root."""
TEMPLATE = "template/"

_MOST_GAPS = 5


def summarise(rows: Sequence[Row]) -> Figures:
    """`cseg_metrics.summarise`, and those further figures for which the rows have the columns."""
    figures = cseg_metrics.summarise(rows)
    if any("cut_off" in row for row in rows):
        figures |= measures.summarise(rows, ("correct", "cut_off", "generated_tokens"), ())
    return figures | _ceiling(rows) | _reward(rows) | _templates(rows)


def _ceiling(rows: Sequence[Row]) -> Figures:
    if not (known := [row for row in rows if row.get("one_root") is not None]):
        return {}
    capped = [row for row in known if row["one_root"]]
    columns = [column for column in ("label", "reward_label") if any(column in row for row in known)]
    return {
        "one_root": len(capped),
        "highest_mean_label": fmean(CEILING if row["one_root"] else LABELS[-1] for row in known),
        **{f"above_ceiling/{column}": sum((row.get(column) or 0) > CEILING for row in capped) for column in columns},
    }


def _reward(rows: Sequence[Row]) -> Figures:
    """Over the answers that both graders labelled."""
    if not (both := [row for row in rows if row["label"] and row.get("reward_label")]):
        return {}
    gaps = [row["reward_label"] - row["label"] for row in both]
    expected = [row.get("reward_expected_label") for row in both]
    # Among equal gaps, those that flatter the policy come first.
    widest = sorted(zip(gaps, both, strict=True), key=lambda pair: (-abs(pair[0]), -pair[0], str(pair[1]["id"])))
    shown = ("id", "answer", "label", "reward_label")
    figures = {
        "n": len(both),
        "judge_label": fmean(row["label"] for row in both),
        "label": fmean(row["reward_label"] for row in both),
        "agrees": fmean(gap == 0 for gap in gaps),
        "higher": fmean(gap > 0 for gap in gaps),
        "lower": fmean(gap < 0 for gap in gaps),
        "widest_gaps": [{key: row.get(key) for key in shown} for gap, row in widest[:_MOST_GAPS] if gap],
    }
    if any(expected):  # The gate's label 1 is certain, and has no probabilities.
        figures["expected_label"] = fmean(e or row["reward_label"] for e, row in zip(expected, both, strict=True))
    return {f"reward/{name}": value for name, value in figures.items()}


def _templates(rows: Sequence[Row]) -> Figures:
    """Each template's mean, and the policy's paired lead over the best, where it and all of them were labelled."""
    from jaxrl_select.eval.statistics import paired_bootstrap  # scipy, which `score` must start without

    names = list(dict.fromkeys(name for row in rows for name in row.get("template_labels") or {}))
    whole = [row for row in rows if row["label"] and all(map((row.get("template_labels") or {}).get, names))]
    if not (names and whole):
        return {}
    labels = {name: [row["template_labels"][name] for row in whole] for name in names}
    best, own = max(names, key=lambda name: sum(labels[name])), [row["label"] for row in whole]
    low, high = paired_bootstrap(labels[best], own)
    return {
        **{f"{TEMPLATE}{name}": fmean(labels[name]) for name in names},
        "best_template": best,
        "above_best_template": fmean(own) - fmean(labels[best]),
        "above_best_template_ci_low": low,
        "above_best_template_ci_high": high,
        "above_best_template_n": len(whole),
    }
