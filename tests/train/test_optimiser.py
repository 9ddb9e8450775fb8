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


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_gradient_that_is_not_finite_reaches_neither_weights_nor_moments(bad):
    params, grads = tiny_model("hybrid").params, tiny_model("hybrid", seed=1).params
    grads["head"]["norm.weight"] = grads["head"]["norm.weight"].at[0].set(bad)
    optimiser, before = AdamW.start(stage(), params), flat(params)

    params, norm = optimiser.apply(params, grads, 10)

    assert not np.isfinite(norm) and optimiser.updates == 0
    assert np.array_equal(flat(params), before) and not flat((optimiser.mean, optimiser.variance)).any()
