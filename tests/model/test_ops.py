import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_select.model.ops import contract


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [("...i,oi->...o", [(2, 3, 4), (5, 4)]), ("bhtgd,bhkd->bhtgk", [(1, 2, 3, 2, 4), (1, 2, 5, 4)])],
)
def test_a_bfloat16_product_has_the_plain_gradient_and_no_float32_product(subscripts, shapes):
    rng = np.random.default_rng(0)
    operands = [jnp.asarray(rng.standard_normal(shape), jnp.bfloat16) for shape in shapes]
    ours = jax.grad(lambda a, b: jnp.sin(contract(subscripts, a, b)).sum(), (0, 1))
    plain = jax.grad(lambda a, b: jnp.sin(jnp.einsum(subscripts, a, b)).sum(), (0, 1))
    for found, expected in zip(ours(*operands), plain(*(x.astype(float) for x in operands)), strict=True):
        np.testing.assert_allclose(found.astype(float), expected, atol=0.03, rtol=0.02)
    products = [line for line in jax.jit(ours).lower(*operands).as_text().splitlines() if "dot_general" in line]
    assert len(products) == 3 and all(line.count("xbf16>") == 2 for line in products)
