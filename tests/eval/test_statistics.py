import math

import numpy as np
import pytest
from scipy import stats

from jaxrl_select.eval.statistics import discordant_pairs, exact_mcnemar, holm, paired_bootstrap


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


@pytest.mark.parametrize(
    ("n", "up", "down", "interval", "p"),
    [(14_042, 74, 45, (0.057, 0.356), 0.010), (7_080, 18, 20, (-0.198, 0.141), 0.871)],
)
def test_the_papers_retention_table(n, up, down, interval, p):
    left, right = (np.repeat(values, [up, down, n - up - down]) for values in ([0, 1, 0], [1, 0, 0]))
    assert round(exact_mcnemar(*discordant_pairs(left, right)), 3) == p
    assert 100 * np.array(paired_bootstrap(left, right)) == pytest.approx(interval, abs=100 / n + 0.0005)


@pytest.mark.parametrize(("left", "right"), [([], []), ([1], [1, 0]), ([np.nan], [1]), ([0.5], [1])])
def test_what_is_not_a_set_of_binary_pairs_is_refused(left, right):
    with pytest.raises(ValueError):
        discordant_pairs(left, right)
