import math

import numpy as np
import pytest
from scipy import stats

from jaxrl_select.eval import power, seeds
from jaxrl_select.eval.statistics import (
    discordant_pairs,
    exact_mcnemar,
    holm,
    mean_interval,
    paired_bootstrap,
    sign_flip,
)


@pytest.mark.parametrize(("up", "down"), [(0, 0), (0, 6), (5, 5), (20, 10), (13, 24)])
def test_mcnemar_is_twice_the_binomial_tail(up, down):
    tail = sum(math.comb(up + down, k) for k in range(min(up, down) + 1)) / 2 ** (up + down)
    assert exact_mcnemar(up, down) == pytest.approx(min(1, 2 * tail))


def test_holm_keeps_the_order_and_never_steps_down():
    assert holm([0.04, 0.01, 0.6, 0.03, 0.7]) == pytest.approx([0.12, 0.05, 1.0, 0.12, 1.0])


def test_the_interval_is_that_of_resampling_examples():
    left, right = np.random.default_rng(0).exponential(size=(2, 60))
    expected = stats.bootstrap([right - left], np.mean, method="percentile", rng=np.random.default_rng(1))
    interval = paired_bootstrap(left, right)
    assert interval == pytest.approx(tuple(expected.confidence_interval), abs=0.15 * expected.standard_error)
    assert paired_bootstrap(left[::-1], right[::-1]) == interval


def test_a_constant_difference_has_no_spread():
    assert paired_bootstrap([0, 1, 1], [0, 1, 1]) == (0, 0)
    assert paired_bootstrap([0], [1]) == (1, 1)


def test_few_distinct_differences_give_the_same_interval_as_drawing_examples():
    left, right = np.random.default_rng(0).integers(1, 8, size=(2, 400))
    expected = stats.bootstrap([right - left], np.mean, method="percentile", rng=np.random.default_rng(1))
    interval = paired_bootstrap(left, right)
    assert interval == pytest.approx(tuple(expected.confidence_interval), abs=0.15 * expected.standard_error)


def test_the_sign_flip_test_is_scipys_and_on_binary_outcomes_mcnemars():
    left, right = np.random.default_rng(0).normal([[0], [0.6]], size=(2, 12))
    exact = stats.permutation_test([right - left], np.mean, permutation_type="samples").pvalue
    assert sign_flip(left, right) == pytest.approx(exact, abs=0.015)
    left, right = (np.repeat(values, [20, 10, 50]) / 10 for values in ([0, 1, 0], [1, 0, 0]))
    assert sign_flip(left, right) == pytest.approx(exact_mcnemar(20, 10), abs=0.01)
    assert sign_flip(left, left) == 1


@pytest.mark.parametrize(("n", "discordance", "alpha"), [(325, 0.09, 0.05), (325, 0.09, 0.05 / 9), (60, 0.0, 0.05)])
def test_the_detectable_difference_is_found_four_times_in_five(n, discordance, alpha):
    least = power.detectable_by_mcnemar(n, discordance, alpha)
    flips = max(discordance, least)
    draws = np.random.default_rng(0).multinomial(n, [(flips + least) / 2, (flips - least) / 2, 1 - flips], 20_000)
    outcomes, counts = np.unique(draws[:, :2], axis=0, return_counts=True)
    found = [exact_mcnemar(up, down) < alpha for up, down in outcomes]
    assert np.average(found, weights=counts) == pytest.approx(0.8, abs=0.01)


def test_a_rate_of_zero_still_has_an_interval():
    assert mean_interval([False] * 20, is_rate=True) == pytest.approx((0, 1.96**2 / (20 + 1.96**2)), abs=1e-4)
    assert mean_interval([1] * 20, is_rate=False) == (1, 1)


def test_five_examples_can_detect_nothing():
    assert power.detectable_by_mcnemar(5, 0.4, 0.05) is None
    assert power.detectable_by_mcnemar(6, 0.4, 0.05) == pytest.approx(0.8 ** (1 / 6))


def test_with_one_source_of_variation_the_seed_test_is_students():
    values = np.random.default_rng(0).normal(0.5, size=7)
    expected = stats.ttest_1samp(values, 0)
    for right in (values[None, :], np.repeat(values[:, None], 30, axis=1)):  # Seven examples, then seven seeds.
        estimate = seeds.difference(np.zeros_like(right[:1]), right)
        assert estimate.p_value() == pytest.approx(expected.pvalue)
        assert estimate.interval(0.95) == pytest.approx(tuple(expected.confidence_interval()))


@pytest.mark.parametrize(("counts", "spread"), [((1, 3), 0.0), ((1, 3), 0.3), ((1, 5), 1.0), ((3, 3), 0.3)])
def test_the_interval_over_seeds_and_examples_covers_the_truth(counts, spread):
    """The two sides are equally good on average, though each has its own easy examples."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(800):
        ease = rng.normal(size=200)
        left, right = (
            ease + rng.normal(0, 0.5, 200) + rng.normal(0, spread * (k > 1), (k, 1)) > rng.normal(0, 0.5, (k, 200))
            for k in counts
        )
        low, high = seeds.difference(left.astype(float), right.astype(float)).interval(0.95)
        covered.append(low <= 0 <= high)
    assert 0.93 <= np.mean(covered) <= 0.995


@pytest.mark.parametrize(("left", "right"), [([], []), ([1], [1, 0]), ([np.nan], [1]), ([0.5], [1])])
def test_what_is_not_a_set_of_binary_pairs_is_refused(left, right):
    with pytest.raises(ValueError):
        discordant_pairs(left, right)
