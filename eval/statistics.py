"""Paired statistics for two models that were measured on the same examples."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

RESAMPLES = 10_000
SEED = 42
CONFIDENCE = 0.95
_DRAWS_AT_ONCE = 1 << 14  # Random numbers in one batch. Larger arrays are slower: each is fresh memory to map.
_COUNT_COST = 12  # Drawing how often a value occurs takes about as long as drawing this many examples.


def paired_bootstrap(
    left: ArrayLike, right: ArrayLike, *, resamples: int = RESAMPLES, seed: int = SEED
) -> tuple[float, float]:
    """The 95% percentile-bootstrap interval of mean(right - left), for binary or continuous outcomes.

    A resample's mean depends only on how often it draws each distinct difference, and those counts are multinomial.
    Where the differences are few, drawing the counts gives the same distribution as drawing examples, in a time that
    does not grow with their number. Either way the result does not depend on the examples' order.
    """
    left, right = _paired(left, right)
    differences, rng = np.sort(right - left), np.random.default_rng(seed)
    n, (values, counts) = differences.size, np.unique(differences, return_counts=True)
    if values.size <= max(n / _COUNT_COST, 3):
        resample = stats.multinomial(n, counts / n)
        sums = [resample.rvs(size, random_state=rng) @ values for size in _batches(resamples, values.size)]
    else:
        sums = [differences.take(rng.integers(n, size=(size, n))).sum(axis=1) for size in _batches(resamples, n)]
    means = np.concatenate(sums) / n
    low, high = np.quantile(means, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)


def mean_interval(values: Sequence[float], *, is_rate: bool) -> tuple[float, float]:
    """The 95% interval of one model's mean. For a rate it is Wilson's, as a bootstrap of 0 in n would have no width."""
    if not (is_rate and set(values) <= {0, 1}):
        return paired_bootstrap(np.zeros(len(values)), values)
    low, high = stats.binomtest(int(sum(values)), len(values)).proportion_ci(CONFIDENCE, method="wilson")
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


def sign_flip(left: ArrayLike, right: ArrayLike, *, resamples: int = RESAMPLES, seed: int = SEED) -> float:
    """The two-sided p-value of the mean difference, if each difference were as likely to have the other sign.

    This is McNemar's test for outcomes that are not binary. The observed signs count as one of the resamples, so the
    p-value is valid and never 0.
    """
    left, right = _paired(left, right)
    differences, rng = np.sort((right - left)[right != left]), np.random.default_rng(seed)
    total, n = differences.sum(), differences.size
    observed = abs(total) - 1e-9 * np.abs(differences).sum()  # Rounding must not break a tie.
    extreme = sum(
        np.sum(np.abs(total - 2 * (rng.integers(2, size=(size, n), dtype=bool) @ differences)) >= observed)
        for size in _batches(resamples, n)
    )
    return float((extreme + 1) / (resamples + 1))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjustment of a family of m p-values, in the order given.

    With the values sorted upwards, adjusted p_i = min(1, max over j <= i of (m - j + 1) p_j).
    """
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.sort(p_values) * np.arange(len(p_values), 0, -1))
    return np.minimum(stepped, 1.0)[np.argsort(order)].tolist()


def _batches(resamples: int, draws: int) -> Iterator[int]:
    step = max(_DRAWS_AT_ONCE // max(draws, 1), 1)
    return (min(step, resamples - done) for done in range(0, resamples, step))


def _paired(left: ArrayLike, right: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    left, right = np.asarray(left, dtype=float), np.asarray(right, dtype=float)
    if left.ndim != 1 or left.shape != right.shape or not left.size:
        raise ValueError(f"Need two non-empty vectors of one length, got shapes {left.shape} and {right.shape}.")
    if not np.isfinite([left, right]).all():
        raise ValueError("Outcomes must be finite: leave out the pairs that lack one.")
    return left, right
