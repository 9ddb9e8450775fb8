"""Paired statistics for two models that were measured on the same examples."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

RESAMPLES = 10_000
SEED = 42
CONFIDENCE = 0.95
_RESAMPLES_AT_ONCE = 500  # Bounds the memory where nearly every difference is distinct.


def paired_bootstrap(
    left: ArrayLike, right: ArrayLike, *, resamples: int = RESAMPLES, seed: int = SEED
) -> tuple[float, float]:
    """The 95% percentile-bootstrap interval of mean(right - left), for binary or continuous outcomes.

    A resample's mean depends only on how often it draws each distinct difference, and those counts are multinomial.
    Drawing the counts gives the same distribution as drawing examples, in a time that does not grow with their
    number, and the result does not depend on their order.
    """
    left, right = _paired(left, right)
    values, counts = np.unique(right - left, return_counts=True)
    resample, rng = stats.multinomial(left.size, counts / left.size), np.random.default_rng(seed)
    sizes = [min(_RESAMPLES_AT_ONCE, resamples - done) for done in range(0, resamples, _RESAMPLES_AT_ONCE)]
    means = np.concatenate([resample.rvs(size, random_state=rng) @ values for size in sizes]) / left.size
    low, high = np.quantile(means, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)


def discordant_pairs(left: ArrayLike, right: ArrayLike) -> tuple[int, int]:
    """How many binary outcomes went from 0 to 1, and how many from 1 to 0."""
    left, right = _paired(left, right)
    if not np.isin([left, right], (0, 1)).all():
        raise ValueError("Discordant pairs need outcomes that are 0 or 1.")
    return int(np.sum(right > left)), int(np.sum(right < left))


def exact_mcnemar(up: int, down: int) -> float:
    """The two-sided p-value of the discordant counts, if each change were as likely to go up as down."""
    return float(stats.binomtest(up, up + down).pvalue) if up + down else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjustment of a family of m p-values, in the order given.

    With the values sorted upwards, adjusted p_i = min(1, max over j <= i of (m - j + 1) p_j).
    """
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.sort(p_values) * np.arange(len(p_values), 0, -1))
    return np.minimum(stepped, 1.0)[np.argsort(order)].tolist()


def _paired(left: ArrayLike, right: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    left, right = np.asarray(left, dtype=float), np.asarray(right, dtype=float)
    if left.ndim != 1 or left.shape != right.shape or not left.size:
        raise ValueError(f"Need two non-empty vectors of one length, got shapes {left.shape} and {right.shape}.")
    if not np.isfinite([left, right]).all():
        raise ValueError("Outcomes must be finite: leave out the pairs that lack one.")
    return left, right
