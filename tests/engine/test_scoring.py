import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from engine import unshared
from tiny import tiny_config, tiny_model

from jaxrl_select import sharding
from jaxrl_select.engine import scoring
from jaxrl_select.engine.scoring import LogProbabilities, Readout
from jaxrl_select.model import params

slow = functools.partial(pytest.param, marks=pytest.mark.slow)
families = pytest.mark.parametrize("family", ["llama", "hybrid"])
EDGES = [1, 2, 3, 31, 32, 33, 63, 64, 65]


def weighted(config, weights, hidden, data):
    logprobs = LogProbabilities()(config, weights, hidden, data)
    return jnp.sum(data["weight"] * logprobs, where=data["mask"]), {"count": data["mask"].sum()}


def run(first, length):
    """Random tokens that differ from other runs at the first."""
    return [first, *np.random.default_rng(first).integers(0, 96, length - 1).tolist()]


def readouts_of(sequences, seed=0):
    """Reads most positions, each with its own weight, so that no two mistakes cancel."""
    rng, readouts = np.random.default_rng(seed), []
    for tokens in sequences:
        mask = rng.random(len(tokens)) < 0.8
        mask[-1], mask[0] = True, False
        readouts.append(Readout.predicting(tokens, mask, weight=rng.standard_normal(mask.sum())))
    return readouts


def levels():
    """Three levels with forks inside blocks, a duplicate, a prefix of others, and two strangers."""
    leaves = [run(1, 51) + run(10 + q, 50) + run(20 + a, 28 + a) for q in range(2) for a in range(4)]
    return [*leaves, leaves[0], leaves[5][:70], run(2, 40), [3]]


def errors(grads, expected):
    """Each weight's error, as a share of that weight's gradient."""
    shares = jax.tree.map(lambda a, b: np.linalg.norm(np.asarray(a) - b) / np.linalg.norm(b), grads, expected)
    return {jax.tree_util.keystr(path): share for path, share in jax.tree.leaves_with_path(shares)}


def check(family, sequences, **options):
    model, reference, readouts = (
        tiny_model(family, head_tokens=32, **options),
        tiny_model(family),
        readouts_of(sequences),
    )
    for found, tokens in zip(model.logprobs(sequences), sequences, strict=True):
        np.testing.assert_allclose(found, unshared.logprobs(reference, tokens), atol=1e-4)

    grads, sums = scoring.gradient(model.config, model.params, readouts, weighted, model.settings)
    value, expected = unshared.gradient(reference, readouts)
    assert sums == {"loss": pytest.approx(value, abs=5e-3), "count": sum(len(r.positions) for r in readouts)}
    assert not {name: error for name, error in errors(grads, expected).items() if not error < 2e-4}
    for (path, grad), weight in zip(jax.tree.leaves_with_path(grads), jax.tree.leaves(model.params), strict=True):
        assert grad.sharding == weight.sharding, path


def packs_of(model, sequences):
    return scoring._Job(model.config, model.params, readouts_of(sequences), model.settings).packs


@families
def test_a_tree_in_one_row_equals_separate_runs(family):
    trunk = run(1, 65)
    sequences = [trunk[:at] + run(40 + i, 3) for i, at in enumerate(EDGES)] + [trunk[: at + 1] for at in EDGES]
    assert len(packs_of(tiny_model(family, pack_tokens=1024), sequences)) == 1
    check(family, sequences, pack_tokens=1024)


@pytest.mark.parametrize(
    ("family", "remat"), [("llama", False), ("llama", True), ("hybrid", False), slow("hybrid", True)]
)
def test_a_tree_hoisted_over_several_levels_equals_separate_runs(family, remat):
    assert packs_of(tiny_model(family, pack_tokens=64), levels())[0].children[0].children
    check(family, levels(), pack_tokens=64, remat=remat)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["qwen2", "qwen3"])
def test_biases_and_normalised_heads_equal_separate_runs(family):
    check(family, [run(1, 20) + run(10 + a, 10) for a in range(4)], pack_tokens=64)


@families
@pytest.mark.parametrize("fork", EDGES)
def test_no_state_leaks_across_a_hoisted_fork(family, fork):
    # A root as short as one token is worth its own pass only above many rows.
    lengths = EDGES + [64] * (60 // fork)
    sequences = [run(1, fork) + run(5 + i, length + 1) for i, length in enumerate(lengths)]
    root = packs_of(tiny_model(family, pack_tokens=64), sequences)[0]
    assert root.children and root.segments.real.sum() == fork
    check(family, sequences, pack_tokens=64)


@pytest.mark.parametrize("family", ["llama", slow("hybrid")])
@pytest.mark.parametrize("micro_batches", [1, 2, 4])
def test_raw_gradients_do_not_depend_on_the_number_of_micro_batches(family, micro_batches):
    sequences, tokens = [run(i, 32 - i) for i in range(4)], 128 // micro_batches
    assert len(packs_of(tiny_model(family, pack_tokens=tokens), sequences)) == micro_batches
    check(family, sequences, pack_tokens=tokens)


@pytest.mark.parametrize(
    ("family", "mesh"),
    [slow("llama", (8, 1, 1)), slow("hybrid", (8, 1, 1)), ("llama", (2, 2, 2)), slow("hybrid", (2, 2, 2))],
)
def test_eight_devices_give_the_gradient_of_one_laid_out_like_the_weights(family, mesh):
    sequences = [run(1, 50) + run(10 + a, 50) for a in range(3)] + [run(2, 60) + run(a, 50) for a in range(14)]
    packs = packs_of(tiny_model(family, mesh=mesh, pack_tokens=64), sequences)
    assert any(not child.segments.real.any(axis=1).all() for pack in packs for child in pack.children), "no empty row"
    check(family, sequences, mesh=mesh, pack_tokens=64)


@pytest.mark.slow
def test_a_short_past_can_grow_beside_another_device_s_long_one():
    long = [run(1, 190) + run(10 + a, 60) for a in range(3)]
    deep = [run(2, 50) + run(10 + q, 50) + run(20 + a, 60) for q in range(2) for a in range(2)]
    check("llama", long + deep, mesh=(2, 1, 1), pack_tokens=64)


@pytest.mark.slow
@families
def test_bfloat16_gives_float32_gradients_near_the_exact_ones(family):
    model = tiny_model(family, dtype="bfloat16", pack_tokens=64, head_tokens=32)
    readouts = readouts_of([run(1, 51) + run(10 + a, 50 + a) for a in range(8)])
    grads, _ = scoring.gradient(model.config, model.params, readouts, weighted, model.settings)
    assert {grad.dtype for grad in jax.tree.leaves(grads)} == {np.dtype("float32")}
    assert 1e-4 < max(errors(grads, unshared.gradient(tiny_model(family), readouts)[1]).values()) < 0.1


@pytest.mark.slow
def test_a_prefix_s_gradient_does_not_round_away_under_many_bfloat16_micro_batches():
    model, prefix = tiny_model("llama", dtype="bfloat16", pack_tokens=64, head_tokens=32), run(1, 60)
    sequences = [[*prefix, i % 96, i // 96, *run(2, 40)] for i in range(1000)]
    readouts = [Readout.predicting(tokens, np.arange(102) > 90, weight=1.0) for tokens in sequences]
    grads, _ = scoring.gradient(model.config, model.params, readouts, weighted, model.settings)
    exact = tiny_model("llama", pack_tokens=64, head_tokens=32)
    expected, _ = scoring.gradient(exact.config, exact.params, readouts, weighted, exact.settings)
    assert max(errors(grads, jax.device_get(expected)).values()) < 0.03


def test_the_head_s_memory_does_not_grow_with_the_number_of_tokens(monkeypatch):
    config = dataclasses.replace(tiny_config("llama"), vocab_size=8192)
    weights, settings = params.initialise(config, sharding.make_mesh(), 0), tiny_model("llama", head_tokens=32).settings
    step, temporary = scoring._loss_step, []

    def measured(*arguments):
        temporary.append(step.lower(*arguments).compile().memory_analysis().temp_size_in_bytes)
        return step(*arguments)

    def most(length):
        temporary.clear()
        scoring.gradient(config, weights, readouts_of([run(1, length)]), weighted, settings)
        return max(temporary)

    monkeypatch.setattr(scoring, "_loss_step", measured)
    assert most(32) == most(512) < 512 * config.vocab_size * 4 / 2


@pytest.mark.parametrize(("family", "mesh"), [("llama", (1, 1, 1)), ("hybrid", (1, 1, 1)), slow("hybrid", (2, 2, 2))])
def test_a_second_gradient_compiles_nothing_and_spoils_neither_the_first_nor_the_weights(family, mesh, compiled):
    model = tiny_model(family, mesh=mesh, pack_tokens=64, head_tokens=32)
    sequences = [run(1, 50) + run(10 + a, 50) for a in range(3)] + [run(2, 60) + run(a, 50) for a in range(14)]
    first, _ = scoring.gradient(model.config, model.params, readouts_of(sequences), weighted, model.settings)
    before = jax.tree.map(np.array, (first, model.params))
    compiled.clear()
    others = [[(token + 1) % 96 for token in tokens[:-1]] for tokens in sequences]
    scoring.gradient(model.config, model.params, readouts_of(others, seed=1), weighted, model.settings)
    assert not compiled
    jax.tree.map(np.testing.assert_array_equal, (first, model.params), before)


@pytest.mark.parametrize("sequences", [[], [[5]]])
def test_nothing_to_read_gives_a_zero_gradient(sequences):
    model = tiny_model("llama")
    grads, sums = scoring.gradient(model.config, model.params, readouts_of(sequences), weighted, model.settings)
    assert sums == {"loss": 0.0} and not any(np.any(grad) for grad in jax.tree.leaves(jax.device_get(grads)))


def test_positions_are_read_in_the_order_given_and_may_repeat():
    model, tokens, at = tiny_model("llama"), run(1, 20), np.array([7, 0, 7, 18])
    readout = Readout(tokens, at, {"target": np.array(tokens, np.int32)[at + 1]})
    (found,) = scoring.read(model.config, model.params, [readout], LogProbabilities(), model.settings)
    np.testing.assert_allclose(found, unshared.logprobs(model, tokens)[at], atol=1e-4)


def test_the_first_token_cannot_be_a_target():
    model = tiny_model("llama")
    with pytest.raises(ValueError, match="nothing predicts the first"):
        scoring.read(
            model.config, model.params, [Readout.predicting([1, 2], [1, 1])], LogProbabilities(), model.settings
        )
