import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_select.model import attention
from jaxrl_select.model.state import KeyValues, Segments

HEADS, GROUP, SIZE = 2, 2, 8


def tree_rows(length, starts):
    """One chain, and a root with two branches; and which keys, past ones first, each query sees."""
    root, fork = length // 5, length // 2 + 3
    segment = np.searchsorted([root, fork], np.arange(length), side="right")
    ends = np.stack([np.full(length, length), np.where(segment == 1, fork, length)])
    own = np.stack([np.tri(length, dtype=bool)] * 2)
    own[1, fork:, root:fork] = False
    past = np.broadcast_to(np.arange(max(starts) * 2) < np.array(starts)[:, None, None], (2, length, max(starts) * 2))
    unread = dict.fromkeys(["tokens", "positions", "real", "parents", "reads", "writes"])
    return Segments(ends=ends, start=np.array(starts), registers=1, **unread), np.concatenate([past, own], axis=-1)


def dense(queries, own, past, visible):
    keys, values = jnp.concatenate([past.keys, own.keys], 2), jnp.concatenate([past.values, own.values], 2)
    scores = jnp.where(visible[:, None, :, None], jnp.einsum("bhtgd,bhkd->bhtgk", queries, keys), -jnp.inf)
    return jnp.einsum("bhtgk,bhkd->bhtgd", jax.nn.softmax(scores), values)


@jax.jit(static_argnums=0)
def values_and_gradients(attend, operands, layout, cotangent):
    value, pullback = jax.vjp(lambda *arrays: attend(*arrays, layout), *operands)
    return value, pullback(cotangent)


@pytest.mark.parametrize(("length", "starts"), [(160, (0, 0)), (672, (0, 37))], ids=["short", "blockwise-with-a-past"])
def test_attention_over_a_tree_matches_dense_attention_in_value_and_gradient(length, starts):
    rng = np.random.default_rng(0)
    segments, visible = tree_rows(length, starts)
    queries, cotangent = rng.standard_normal((2, 2, HEADS, length, GROUP, SIZE), np.float32)
    own, past = (KeyValues(*rng.standard_normal((2, 2, HEADS, n, SIZE), np.float32)) for n in (length, 2 * max(starts)))
    found = values_and_gradients(attention.attend, (queries, own, past), segments, cotangent)
    expected = values_and_gradients(dense, (queries, own, past), visible, cotangent)
    for ours, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4, rtol=1e-5)
