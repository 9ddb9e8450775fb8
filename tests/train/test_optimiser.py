import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from tiny import tiny_model
from toy import flat, stage

from jaxrl_select.train.optimiser import AdamW


def test_updates_equal_optax_s_clipped_adamw_on_the_mean_gradient():
    params, settings = tiny_model("hybrid").params, stage(learning_rate=1e-2, warmup_steps=3)
    reference = optax.chain(
        optax.clip_by_global_norm(1.0),
        optax.adamw(
            lambda n: 1e-2 * jnp.minimum(1, (n + 1) / 3),
            weight_decay=0.1,
            mask=lambda tree: jax.tree.map(lambda x: x.ndim > 1, tree),
        ),
    )
    expected = jax.tree.map(np.array, params)
    optimiser, state, update = AdamW.start(settings, params), reference.init(expected), jax.jit(reference.update)
    for seed, count in enumerate([1, 5000, 7, 900, 2]):  # some are clipped and some are not
        grads = tiny_model("hybrid", seed=seed + 1).params
        mean = jax.tree.map(lambda g, count=count: np.array(g) / count, grads)
        params, norm = optimiser.apply(params, grads, count)
        change, state = update(mean, state, expected)
        expected = jax.tree.map(np.add, expected, change)
        assert norm == pytest.approx(np.linalg.norm(flat(mean)), rel=1e-5)
    np.testing.assert_allclose(flat(params), flat(expected), atol=2e-6)


def test_the_cosine_is_optax_s_after_the_warm_up_and_wastes_no_step():
    settings = stage(steps=10, learning_rate=1e-2, warmup_steps=3, schedule="cosine")
    rates = [AdamW(settings, {}, {}, updates=step).learning_rate(step) for step in range(10)]
    falling = optax.cosine_decay_schedule(1e-2, 7)(np.arange(7)).tolist()
    assert rates == pytest.approx([1e-2 / 3, 2e-2 / 3, 1e-2, *falling], rel=1e-5) and rates[-1] > 0


def test_the_cool_down_is_a_straight_line_that_wastes_no_step():
    settings = stage(steps=6, learning_rate=1.0, warmup_steps=0, cooldown_steps=4)
    assert [AdamW(settings, {}, {}).learning_rate(step) for step in range(6)] == [1, 1, 1, 0.75, 0.5, 0.25]


def test_muon_moves_the_layers_matrices_along_their_singular_vectors_and_the_rest_as_adam():
    common = {"learning_rate": 1e-2, "warmup_steps": 0, "weight_decay": 0.0, "max_grad_norm": 1e9}
    start, steps = jax.device_get(tiny_model("hybrid").params), [tiny_model("hybrid", seed=s).params for s in (1, 2)]
    moved = []
    for muon in (3.0, 0.0):
        params = tiny_model("hybrid").params
        optimiser = AdamW.start(stage(muon=muon, **common), params)
        for grads in steps:
            params, _ = optimiser.apply(params, grads, 1)
        moved.append(jax.tree.map(np.subtract, start, jax.device_get(params)))

    def expected(path, by_adam, *grads):
        if path[0].key != "layers" or by_adam.ndim != 2:
            return by_adam
        momentum, total = 0.0, 0.0
        for grad in map(np.asarray, grads):
            momentum = 0.9 * momentum + grad
            left, values, right = np.linalg.svd(0.9 * momentum + grad, full_matrices=False)
            values /= np.linalg.norm(values)
            for _ in range(5):
                values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
            total += (left * values) @ right
        return 3e-2 * 0.2 * max(by_adam.shape) ** 0.5 * total

    for found, wanted in zip(
        *map(jax.tree.leaves, (moved[0], jax.tree.map_with_path(expected, moved[1], *steps))), strict=True
    ):
        assert np.linalg.norm(found - wanted) < 0.05 * np.linalg.norm(wanted)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_gradient_that_is_not_finite_reaches_neither_weights_nor_moments(bad):
    params, grads = tiny_model("hybrid").params, tiny_model("hybrid", seed=1).params
    grads["head"]["norm.weight"] = grads["head"]["norm.weight"].at[0].set(bad)
    optimiser, before = AdamW.start(stage(), params), flat(params)

    params, norm = optimiser.apply(params, grads, 10)

    assert not np.isfinite(norm) and optimiser.updates == 0
    assert np.array_equal(flat(params), before) and not flat((optimiser.mean, optimiser.variance)).any()
