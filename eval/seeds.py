"""Inference about a training method, which varies with its seed as well as with the test examples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats


@dataclass(frozen=True)
class Estimate:
    """A mean, and the independent parts of its variance, each with the degrees of freedom that it was estimated on.

    Each part is weighted by its own t quantile (Banerjee, 1961). Pooling the degrees of freedom, or resampling the
    seeds, gives intervals that are too narrow when the seeds are few, as they always are.
    """

    mean: float
    parts: Sequence[tuple[float, int]]

    def margin(self, tail: float) -> float:
        """How far the mean errs in one direction with probability `tail`."""
        return float(np.sqrt(sum(part * stats.t.isf(tail, freedom) ** 2 for part, freedom in self.parts if part)))

    def interval(self, confidence: float) -> tuple[float, float]:
        margin = self.margin((1 - confidence) / 2)
        return self.mean - margin, self.mean + margin

    def p_value(self, least: float = 1e-12) -> float:
        """Two-sided: the level at which the interval reaches zero."""
        if not self.mean:
            return 1.0
        if self.margin(least / 2) <= abs(self.mean):
            return least
        exponent = optimize.brentq(lambda x: self.margin(np.exp(x) / 2) - abs(self.mean), np.log(least), 0)
        return float(np.exp(exponent))


def difference(left: np.ndarray, right: np.ndarray) -> Estimate:
    """The mean of right minus left, each of shape [seeds, examples]. A side of one run counts as a fixed model.

    Seeds and examples are crossed random effects. The spread of the per-example differences already holds the noise
    that is particular to one seed on one example, so each side adds only the part of its seeds' spread beyond that.
    """
    by_example, n = right.mean(axis=0) - left.mean(axis=0), left.shape[1]
    parts = [(float(by_example.var(ddof=1)) / n, n - 1)] if n > 1 else []
    for side in (left, right):
        if (seeds := len(side)) > 1:
            centred = side - side.mean(axis=1, keepdims=True)
            noise = centred.var(axis=0, ddof=1).sum() / max(n - 1, 1) / n
            parts.append((max(float(side.mean(axis=1).var(ddof=1) - noise), 0.0) / seeds, seeds - 1))
    # Rounded, so that sides that are equal in exact arithmetic do not differ by 1e-17.
    return Estimate(round(float(by_example.mean()), 14) + 0.0, parts)
