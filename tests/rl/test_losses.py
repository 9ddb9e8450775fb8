import doctest
import functools
import math
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_select.rl import clipped_loss, groups, kl_estimate, length

both_ways = pytest.mark.parametrize("transform", [lambda function: function, jax.jit], ids=["eager", "jit"])
loss_and_gradient = jax.value_and_grad(clipped_loss, has_aux=True)


def reference_loss(logp, old_logp, advantages, mask):
    ratio = jnp.exp(logp - old_logp)
    gain = jnp.minimum(ratio * advantages, jnp.clip(ratio, 0.8, 1.28) * advantages)
    return -jnp.sum(jnp.where(advantages < 0, jnp.maximum(gain, 10 * advantages), gain) * mask)


def batch(shape):
    rng = np.random.default_rng(0)
    logp, old_logp = -rng.exponential(2, (2, *shape)).astype(np.float32)
    return logp, old_logp, rng.normal(size=shape).astype(np.float32), rng.random(shape) < 0.7


@both_ways
@pytest.mark.parametrize(
    ("ratio", "advantage", "loss", "gradient", "clipped"),
    [
        (1.0, 2.0, -2.0, -2.0, 0),
        (1.25, 1.0, -1.25, -1.25, 0),  # A symmetric bound of 0.2 would clip this one.
        (1.5, 1.0, -1.28, 0.0, 1),
        (0.5, 1.0, -0.5, -0.5, 0),
        (0.5, -1.0, 0.8, 0.0, 1),
        (5.0, -1.0, 5.0, 5.0, 0),
        (50.0, -1.0, 10.0, 0.0, 1),
        (1e200, -1.0, 10.0, 0.0, 1),
        (50.0, 0.0, 0.0, 0.0, 0),
    ],
)
def test_each_branch_of_the_surrogate(transform, ratio, advantage, loss, gradient, clipped):
    (value, count), slope = transform(loss_and_gradient)(math.log(ratio), 0.0, advantage, True)
    np.testing.assert_allclose([value, slope, count], [loss, gradient, clipped], rtol=1e-6)


@both_ways
@pytest.mark.parametrize("shape", [(200,), (2, 4, 25)])
def test_value_and_gradient_equal_the_plain_equation(transform, shape):
    arrays = batch(shape)
    (value, count), gradient = transform(loss_and_gradient)(*arrays)
    expected, expected_gradient = jax.value_and_grad(reference_loss)(*arrays)
    np.testing.assert_allclose(value, expected, rtol=1e-5)
    np.testing.assert_allclose(gradient, expected_gradient, rtol=1e-5)
    assert count == np.sum(arrays[3] & (expected_gradient == 0))


@pytest.mark.parametrize("clip", [0.0, 0.2])
def test_on_policy_it_is_the_plain_policy_gradient(clip):
    logp, _, advantages, mask = batch((200,))
    gradient = jax.grad(lambda x: clipped_loss(x, x, advantages, mask, clip_low=clip, clip_high=clip)[0])(logp)
    np.testing.assert_allclose(gradient, -advantages * mask)


@both_ways
@pytest.mark.parametrize("poison", [np.nan, np.inf, -np.inf])
def test_what_lies_under_the_mask_changes_nothing(transform, poison):
    *clean, mask = batch((200,))

    def objective(logp, old_logp, advantages):
        penalties = sum(kl_estimate(logp, old_logp, mask, name).sum() for name in ("k1", "k2", "k3"))
        loss, count = clipped_loss(logp, old_logp, advantages, mask)
        return loss + penalties, count

    run = transform(jax.value_and_grad(objective, has_aux=True))
    (expected, expected_count), expected_gradient = run(*clean)
    (value, count), gradient = run(*(np.where(mask, array, np.float32(poison)) for array in clean))
    assert (value, count) == (expected, expected_count)
    assert np.array_equal(gradient, expected_gradient)


@both_ways
@pytest.mark.parametrize(("estimator", "expected"), [("k1", 0.5), ("k2", 0.125), ("k3", math.exp(-0.5) - 0.5)])
def test_kl_estimates(transform, estimator, expected):
    estimate = transform(functools.partial(kl_estimate, estimator=estimator))
    values = estimate(jnp.array([-1.0, -1.0]), jnp.array([-1.5, -9.0]), jnp.array([True, False]))
    np.testing.assert_allclose(values, [expected, 0.0], rtol=1e-6)


@pytest.mark.parametrize("estimator", ["k1", "k3"])
def test_unbiased_estimates_average_to_the_divergence(estimator):
    p, q = np.random.default_rng(0).dirichlet(np.ones(6), 2)
    estimates = kl_estimate(np.log(p), np.log(q), np.ones(6, bool), estimator)
    assert p @ estimates == pytest.approx(p @ np.log(p / q), rel=1e-5)


def test_bad_arguments_are_refused():
    logp, old_logp, advantages, mask = batch((3, 3))
    with pytest.raises(ValueError, match="one shape"):
        clipped_loss(logp, old_logp, advantages[0], mask)
    with pytest.raises(ValueError, match="dual_clip > 1"):
        clipped_loss(logp, old_logp, advantages, mask, dual_clip=0.5)
    with pytest.raises(ValueError, match="'k4'"):
        kl_estimate(logp, old_logp, mask, "k4")


@pytest.mark.parametrize("module", [groups, length])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


def test_jax_is_imported_only_for_a_loss_and_even_then_starts_no_backend():
    program = """
import os, sys
from jaxrl_select import rl
rl.length_penalty(900), rl.group_advantages([1, 0])
assert "jax" not in sys.modules
os.environ["JAX_PLATFORMS"] = "none_such"  # Starting a backend would now fail.
rl.clipped_loss, rl.kl_estimate
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
