import jax
import jax.numpy as jnp
import numpy as np
import pytest
from tiny import tiny_config, tiny_model

from jaxrl_select.model import deltanet
from jaxrl_select.model.config import DELTANET
from jaxrl_select.model.state import BLOCK, Seating, empty_memory

ROWS, LENGTH, HEADS, KEY, VALUE = 2, 3 * BLOCK, 3, 8, 6


def token_loop(inputs, matrix):
    """The rule as the paper writes it, a token at a time."""

    def token(s, operands):
        q, k, v, log_decay, beta = operands
        s = jnp.exp(log_decay)[..., None, None] * s
        s = s + jnp.einsum("bh,bhk,bhv->bhkv", beta, k, v - jnp.einsum("bhkv,bhk->bhv", s, k))
        return s, jnp.einsum("bhkv,bhk->bhv", s, q)

    matrix, outputs = jax.lax.scan(token, matrix, [a.swapaxes(0, 1) for a in inputs])
    return outputs.swapaxes(0, 1), matrix


def chunked(inputs, matrix):
    register = jnp.zeros((ROWS, LENGTH // BLOCK), int)
    return deltanet.chunked_rule(inputs, matrix, register, register, 1)


def recurrent(inputs, matrix):
    one_by_one = jax.tree.map(lambda a: a.swapaxes(0, 1)[:, :, None], inputs)
    matrix, outputs = jax.lax.scan(lambda s, token: deltanet.recurrent_rule(token, s)[::-1], matrix, one_by_one)
    return outputs[:, :, 0].swapaxes(0, 1), matrix


@jax.jit(static_argnums=0)
def values_and_gradients(rule, operands, cotangents):
    values, pullback = jax.vjp(rule, *operands)
    return values, pullback(cotangents)


def draw(log_decay, beta, keys):
    rng, shape = np.random.default_rng(0), (ROWS, LENGTH, HEADS)
    q, k = (a / np.linalg.norm(a, axis=-1, keepdims=True) for a in rng.normal(size=(2, *shape, KEY)))
    k = {"random": k, "zero": 0 * k, "repeated": np.broadcast_to(k[:, :1], k.shape)}[keys]
    mixed = rng.choice([0, -1e-4, -0.1, -30, -100], shape, p=[0.3, 0.3, 0.3, 0.05, 0.05])
    log_decay = mixed if log_decay == "mixed" else np.full(shape, float(log_decay))
    beta = rng.uniform(size=shape) if beta == "random" else np.full(shape, float(beta))
    v, d_output = rng.normal(size=(2, *shape, VALUE))
    matrix, d_matrix = rng.normal(size=(2, ROWS, HEADS, KEY, VALUE))
    return (deltanet.Inputs(q, k, v, log_decay, beta), matrix), (d_output, d_matrix)


@pytest.mark.parametrize("rule", [chunked, recurrent])
@pytest.mark.parametrize("log_decay", [0, -1e-4, -30, -100, "mixed"])
@pytest.mark.parametrize("beta", [0, 1, "random"])
@pytest.mark.parametrize("keys", ["random", "zero", "repeated"])
def test_the_rule_matches_a_float64_token_loop_in_value_and_gradient(rule, log_decay, beta, keys):
    arguments = draw(log_decay, beta, keys)
    with jax.enable_x64():
        expected = jax.device_get(values_and_gradients(token_loop, *arguments))
    found = jax.device_get(values_and_gradients(rule, *arguments))
    for ours, exact in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert (ours.dtype, exact.dtype) == (np.float32, np.float64)
        np.testing.assert_allclose(ours, exact, rtol=0, atol=2e-5 * max(np.abs(exact).max(), 1))


def test_two_blocks_that_read_one_register_each_continue_the_same_state():
    (inputs, matrix), _ = draw(-1e-4, "random", "random")
    reads, writes = jnp.array([[0, 0, 0]] * ROWS), jnp.array([[0, 1, 1]] * ROWS)
    outputs, last = jax.jit(deltanet.chunked_rule, static_argnums=4)(inputs, matrix, reads, writes, 2)
    for branch in (1, 2):
        path = np.r_[:BLOCK, branch * BLOCK : (branch + 1) * BLOCK]
        expected, state = jax.jit(token_loop)([a[:, path] for a in inputs], matrix)
        np.testing.assert_allclose(np.asarray(outputs)[:, path], expected, atol=2e-5)
    np.testing.assert_allclose(last, state, atol=2e-5)


def test_in_bfloat16_the_error_has_not_grown_after_2000_decoded_tokens():
    prompt = [5, 6, 7]
    [[completion]] = tiny_model("hybrid", dtype="bfloat16").generate([prompt], max_new_tokens=2000, stop_ids=[])
    exact = tiny_model("hybrid").logprobs([prompt + completion.tokens])[0][-2000:]
    error = np.abs(completion.logprobs - exact)
    assert 0 < error[-400:].mean() < 1.25 * error[:400].mean() < 0.1


def test_in_bfloat16_a_state_that_remembers_2000_tokens_gathers_no_rounding_error():
    # A constant feature closes the write gate almost fully. Otherwise each token overwrites the errors of the last.
    weights = jax.tree.map(np.array, tiny_model("hybrid").params["layers"][0])
    weights["linear_attn.in_proj_b.weight"][:, 0] = -7
    weights["linear_attn.A_log"][:] = -8
    xs = np.random.default_rng(0).standard_normal((2000, 4, 1, 32), np.float32)
    xs[..., 0] = 1
    seating = Seating(None, None, None, None, active=np.ones(4, bool))

    def decode(dtype):
        config = tiny_config("hybrid", dtype)

        def step(own, x):
            _, own = deltanet.step(config, weights, x, seating, own)
            return own, own.matrix

        return np.asarray(jax.lax.scan(step, empty_memory(config, DELTANET, 4, 0), jnp.asarray(xs, dtype))[1])

    exact, rounded = decode("float32"), decode("bfloat16")
    early, late = (np.linalg.norm(rounded[at] - exact[at]) / np.linalg.norm(exact[at]) for at in (99, 1999))
    assert 0 < late < 1.25 * early < 0.02
