import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats
from tiny import tiny_config

from jaxrl_select.errors import UserError
from jaxrl_select.model import heads
from jaxrl_select.model.heads import Sampling
from jaxrl_select.model.params import EMBEDDING

VOCAB = 700  # three runs of the two-level draw, the last one padded
LOGITS = np.random.default_rng(0).standard_normal((4, VOCAB), np.float32) * np.float32([[0.5], [1], [3], [10]])
log_policy = jax.jit(heads.log_policy, static_argnums=1)


def by_sorting(logits, sampling):
    order = np.argsort(-logits)[: sampling.top_k or None]
    scaled = logits.astype(np.float64) / sampling.temperature
    mass = special.softmax(scaled[order])
    kept = order[np.cumsum(mass) - mass < sampling.top_p] if sampling.top_p < 1 else order
    policy = np.full(len(logits), -np.inf)
    policy[kept] = special.log_softmax(scaled[kept])
    return policy


@pytest.mark.parametrize(
    "sampling",
    [
        Sampling(0.7),
        Sampling(top_k=1),
        Sampling(top_k=10 * VOCAB),
        Sampling(top_p=0.9),
        Sampling(top_p=1e-6),
        Sampling(0.6, top_p=0.8, top_k=20),
    ],
    ids=str,
)
def test_the_policy_matches_one_found_by_sorting(sampling):
    np.testing.assert_allclose(log_policy(LOGITS, sampling), [by_sorting(row, sampling) for row in LOGITS], atol=2e-5)


@pytest.mark.parametrize("sampling", [Sampling(top_k=2), Sampling(top_p=0.6)], ids=str)
def test_tokens_that_tie_at_the_edge_are_all_kept(sampling):
    policy = log_policy(np.log(np.float32([0.2, 0.5, 0.1, 0.2])), sampling)
    np.testing.assert_allclose(np.exp(policy), np.array([2, 5, 0, 2]) / 9, atol=1e-6)


def test_greedy_reports_the_plain_log_probabilities():
    np.testing.assert_allclose(log_policy(LOGITS, Sampling(0, top_k=1)), special.log_softmax(LOGITS, -1), atol=2e-5)


def test_a_scored_token_outside_the_cut_has_a_finite_log_probability_and_gradient():
    sampling, worst = Sampling(top_p=0.5, top_k=20), LOGITS.argmin(-1)
    score = jax.value_and_grad(lambda logits: heads.pick(heads.log_policy(logits, sampling, worst), worst).sum())
    value, gradient = jax.jit(score)(LOGITS)
    assert np.isfinite(value)
    np.testing.assert_allclose(np.asarray(gradient)[np.arange(4), worst], 1, atol=0.01)
    np.testing.assert_allclose(np.sum(gradient, -1), 0, atol=1e-5)


def test_entropy_and_its_gradient_ignore_cut_tokens():
    logits, sampling = LOGITS[1], Sampling(top_k=5)
    value, gradient = jax.jit(jax.value_and_grad(lambda x: heads.entropy(heads.log_policy(x, sampling))))(logits)
    mass = np.exp(by_sorting(logits, sampling))
    assert value == pytest.approx(stats.entropy(mass), abs=1e-5)
    np.testing.assert_allclose(gradient, special.entr(mass) - mass * stats.entropy(mass), atol=1e-5)


@pytest.mark.parametrize("sampling", [Sampling(2.0), Sampling(0.6, top_p=0.8, top_k=20)], ids=str)
def test_draws_follow_the_policy_and_never_give_a_cut_token(sampling):
    policy, draws = by_sorting(LOGITS[1], sampling), 50_000
    tokens = jax.jit(jax.vmap(heads.draw, (None, 0)))(policy, jax.random.split(jax.random.key(0), draws))
    counts, kept = np.bincount(tokens, minlength=VOCAB), np.isfinite(policy)
    assert len(counts) == VOCAB
    assert not counts[~kept].any()
    assert stats.chisquare(counts[kept], draws * np.exp(policy[kept])).pvalue > 1e-3


@pytest.mark.parametrize("uniform", [0.0, 1 - 2**-23])
def test_the_most_extreme_random_numbers_give_no_cut_token(monkeypatch, uniform):
    monkeypatch.setattr(jax.random, "uniform", lambda key, shape: jnp.full(shape, uniform))
    policy = np.full(VOCAB, -np.inf, np.float32)
    policy[300:600] = -np.log(300)
    assert jax.jit(lambda p: heads.draw(p, None))(policy) == (599 if uniform else 300)


def test_in_bfloat16_logits_near_30_give_log_probabilities_that_are_exact_and_never_positive():
    config = tiny_config("llama", "bfloat16")
    noise = np.random.default_rng(0).normal(0, 0.1, (config.vocab_size, config.hidden_size))
    table = (30 / config.hidden_size + noise).astype(jnp.bfloat16)
    params = {"embed": {EMBEDDING: table.astype(np.float32)}, "head": {"norm.weight": np.ones(config.hidden_size)}}
    logits = heads.logits(config, params, jnp.ones((1, 1, config.hidden_size), jnp.bfloat16))
    policy = np.asarray(log_policy(logits, Sampling()))[0, 0]
    assert 30 < logits.max() < 33
    assert policy.max() <= 0
    np.testing.assert_allclose(policy, special.log_softmax(table.astype(np.float64).sum(-1)), atol=1e-4)


@pytest.mark.parametrize(
    "bad", [{"temperature": -1}, {"temperature": float("nan")}, {"top_p": 0}, {"top_p": 1.1}, {"top_k": -1}], ids=str
)
def test_a_sampling_rule_out_of_range_is_refused(bad):
    with pytest.raises(UserError, match="needs temperature >= 0"):
        Sampling(**bad)
