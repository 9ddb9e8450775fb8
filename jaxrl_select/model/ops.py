"""The small operations that all layers share."""

import math
import re

import jax
import jax.numpy as jnp

from jaxrl_select.model.params import Weights

_FEW_ROWS = 64


def contract(subscripts: str, a: jax.Array, b: jax.Array) -> jax.Array:
    """An einsum that sums in float32, and never rounds float32 operands to an accelerator's shorter format."""
    return _in_bfloat16(subscripts, a, b) if a.dtype == b.dtype == jnp.bfloat16 else _einsum(subscripts, a, b)


def _einsum(subscripts: str, a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.einsum(subscripts, a, b, precision="highest", preferred_element_type=jnp.float32)


def _backward(subscripts: str, operands: tuple[jax.Array, jax.Array], cotangent: jax.Array) -> tuple[jax.Array, ...]:
    """The result's cotangent is float32. Left so, it would make both backward products float32 ones."""
    (a, b), cotangent = operands, cotangent.astype(jnp.bfloat16)
    left, right, out = re.split(",|->", subscripts)
    d_a, d_b = _einsum(f"{out},{right}->{left}", cotangent, b), _einsum(f"{out},{left}->{right}", cotangent, a)
    return d_a.astype(a.dtype), d_b.astype(b.dtype)


_in_bfloat16 = jax.custom_vjp(_einsum, nondiff_argnums=(0,))
_in_bfloat16.defvjp(lambda subscripts, a, b: (_einsum(subscripts, a, b), (a, b)), _backward)


def project(x: jax.Array, matrix: jax.Array) -> jax.Array:
    """[..., inputs] times the transpose of [outputs, inputs], in the dtype of `x`, giving float32."""
    matrix = matrix.astype(x.dtype)
    if jax.default_backend() != "cpu" or math.prod(x.shape[:-1]) > _FEW_ROWS:
        return contract("...i,oi->...o", x, matrix)
    # A CPU repacks the right operand of each product, so with few rows the weights go on the left. The barriers keep
    # XLA from folding the transposes away again.
    columns = jax.lax.optimization_barrier(x.reshape(-1, x.shape[-1]).T)
    return jax.lax.optimization_barrier(contract("oi,ir->or", matrix, columns)).T.reshape(*x.shape[:-1], -1)


def linear(weights: Weights, name: str, x: jax.Array) -> jax.Array:
    y = project(x, weights[f"{name}.weight"])
    bias = weights.get(f"{name}.bias")
    return (y if bias is None else y + bias).astype(x.dtype)


def rms_norm(x: jax.Array, scale: jax.Array, eps: float) -> jax.Array:
    wide = x.astype(jnp.float32)
    return (wide * jax.lax.rsqrt(jnp.mean(wide * wide, axis=-1, keepdims=True) + eps) * scale).astype(x.dtype)
