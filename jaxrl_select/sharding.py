"""The mesh, and the one table from logical axes to mesh axes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AbstractMesh, AxisType, Mesh, NamedSharding, PartitionSpec
from jax.typing import DTypeLike

from jaxrl_select.errors import UserError

Axes = Sequence[str | None]
Rules = Mapping[str, tuple[str, ...]]

RULES: Rules = {
    "batch": ("data", "fsdp"),
    "embed": ("fsdp",),
    "heads": ("tensor",),
    "mlp": ("tensor",),
    "vocab": ("tensor",),
}
# Gathering every weight again for each token would cost more than the token.
DECODING_RULES: Rules = {**RULES, "embed": ()}


def make_mesh(data: int = 1, fsdp: int = 1, tensor: int = 1) -> Mesh:
    """A mesh over the first `data * fsdp * tensor` devices. One size may be -1, for all that remain."""
    sizes, available = (data, fsdp, tensor), jax.device_count()
    fixed = math.prod(size for size in sizes if size != -1)
    valid = sizes.count(-1) <= 1 and all(size > 0 or size == -1 for size in sizes)
    if not valid or fixed > available or (-1 in sizes and available % fixed):
        raise UserError(f"a mesh of data={data}, fsdp={fsdp}, tensor={tensor} does not fit {available} device(s)")
    shape = tuple(available // fixed if size == -1 else size for size in sizes)
    devices = jax.devices()[: math.prod(shape)]
    return jax.make_mesh(shape, ("data", "fsdp", "tensor"), (AxisType.Auto,) * 3, devices=devices)


def mesh_of(tree: Any) -> Mesh:
    return jax.tree.leaves(tree)[0].sharding.mesh


def ways(mesh: Mesh | AbstractMesh, axis: str | None, rules: Rules = RULES) -> int:
    """How many ways the mesh splits a logical axis."""
    return math.prod(mesh.shape[name] for name in rules[axis]) if axis else 1


def named(mesh: Mesh | AbstractMesh, shape: Sequence[int], axes: Axes, rules: Rules = RULES) -> NamedSharding:
    """The sharding of an array whose leading dimensions are `axes`. One that the mesh does not divide stays whole."""
    spec = [
        rules[axis] if axis and size and (parts := ways(mesh, axis, rules)) > 1 and size % parts == 0 else None
        for size, axis in zip(shape, axes, strict=False)
    ]
    while spec and spec[-1] is None:  # equal shardings must be spelt alike, or jit compiles for each spelling
        spec.pop()
    return NamedSharding(mesh, PartitionSpec(*spec))


def constrain(x: jax.Array, *axes: str | None) -> jax.Array:
    """Pins a traced array's layout on the current mesh, if there is one. With no axes it is replicated."""
    mesh = jax.sharding.get_abstract_mesh()
    return x if mesh.empty or mesh.size == 1 else jax.lax.with_sharding_constraint(x, named(mesh, x.shape, axes))


def zeros_like(tree: Any, dtype: DTypeLike | None = None) -> Any:
    """Zeros with the shapes and layouts of `tree`."""
    return jax.tree.map(lambda x: jnp.zeros(x.shape, dtype or x.dtype, device=x.sharding), tree)


def place(tree: Any, mesh: Mesh, *axes: str | None) -> Any:
    """Puts host arrays on the mesh. Every host passes the same values and keeps its own part."""

    def put(x: np.ndarray) -> jax.Array:
        return jax.make_array_from_callback(x.shape, named(mesh, x.shape, axes), lambda index: x[index].copy())

    return jax.tree.map(put, tree)
