import statistics

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_select.rl import group_advantages, informative_groups, length_penalty


@pytest.fixture(params=["numpy", "jax", "jit"])
def call(request):
    def run(kernel, *arguments):
        if request.param == "numpy":
            result = kernel(*map(np.asarray, arguments))
            assert isinstance(result, np.ndarray | np.generic)
        else:
            result = (jax.jit(kernel) if request.param == "jit" else kernel)(*map(jnp.asarray, arguments))
            assert isinstance(result, jax.Array)
        return np.asarray(result)

    return run


def test_one_success_in_eight(call):
    np.testing.assert_allclose(call(group_advantages, [1] + [0] * 7), [2.4749] + [-0.3536] * 7, atol=1e-4)


def test_a_missing_reward_is_as_if_its_sample_were_absent(call):
    rng = np.random.default_rng(0)
    rewards = np.where(rng.random((4, 8, 5)) < 0.2, np.nan, rng.uniform(-1, 1, (4, 8, 5)))
    valid = rng.random(rewards.shape) < 0.7
    expected = np.zeros_like(rewards)
    for group in np.ndindex(4, 8):
        present = valid[group] & ~np.isnan(rewards[group])
        if len(kept := rewards[group][present]) > 1:
            expected[group][present] = (kept - statistics.mean(kept)) / (statistics.stdev(kept) + 1e-6)
    np.testing.assert_allclose(call(group_advantages, rewards, valid), expected, atol=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rewards", [[0.7] * 6, [0.1] * 7, [1.0], [np.nan, np.nan], [1.0, np.nan, np.inf]])
def test_a_group_with_nothing_to_rank_is_dropped_and_teaches_nothing(call, rewards):
    assert not call(informative_groups, rewards)
    assert not call(group_advantages, rewards).any()


def test_wrong_answers_of_mixed_lengths_are_dropped_by_their_scores(call):
    scores = np.zeros(4)
    assert call(informative_groups, scores + length_penalty([10, 800, 900, 2000]))
    assert not call(informative_groups, scores)


def test_invalid_samples_do_not_make_a_group_informative(call):
    kept = call(informative_groups, [[1, 1, 0], [1, 0, 0]], [[True, True, False]] * 2)
    assert kept.tolist() == [False, True]


def test_bfloat16_rewards_are_standardised_in_float32():
    advantages = group_advantages(jnp.array([1] + [0] * 7, jnp.bfloat16))
    assert advantages.dtype == jnp.float32
    assert advantages[0] == pytest.approx(2.4749, abs=1e-4)


def test_length_penalty(call):
    tokens = np.array([0, 768, 769, 896, 1023, 1024, 5000], np.uint16)
    np.testing.assert_allclose(call(length_penalty, tokens), [0, 0, -1 / 256, -0.5, -255 / 256, -1, -1])


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="free < limit"):
        length_penalty(5, free=10, limit=10)
    with pytest.raises(ValueError, match="one shape"):
        group_advantages(np.zeros((2, 2)), np.ones(2, bool))
    with pytest.raises(ValueError, match="last axis"):
        informative_groups(1.0)
