"""What a paired test does and does not show, in words."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from jaxrl_select.eval.measures import MEASURES


class Finding(NamedTuple):
    verdict: Literal["better", "worse", "inconclusive"]
    sentence: str


def finding(test: Mapping[str, Any], alpha: float) -> Finding:
    """Reads one row of `comparison.json`. The verdict is about its right side, and rests on the corrected p-value."""
    measure, delta = MEASURES[test["outcome"]], test["delta"]
    if not delta:
        return Finding("inconclusive", f"{measure.label} did not change from {test['left']} to {test['right']}.")
    direction, moved = ("higher", "rose") if delta > 0 else ("lower", "fell")
    change = f"{measure.label} {moved} by {abs(delta):.2f} points from {test['left']} to {test['right']}."
    if test["p_holm"] < alpha:
        verdict: Literal["better", "worse"] = "better" if direction == measure.better else "worse"
        return Finding(verdict, f"{change} The difference survives correction for multiple tests.")
    if test["p"] < alpha:
        return Finding("inconclusive", f"{change} That is significant alone, but does not survive correction.")
    return Finding("inconclusive", f"{change} That could be chance: it is not significant even before correction.")
