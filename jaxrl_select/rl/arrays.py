"""What lets one kernel serve NumPy on the host and JAX under `jit`."""

from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy array, a JAX array, or anything that `numpy.asarray` takes."""


def namespace(*arrays: Array) -> ModuleType:
    """`jax.numpy` if any argument is a JAX array, and otherwise `numpy`. Never imports JAX."""
    spaces = (array.__array_namespace__() for array in arrays if hasattr(array, "__array_namespace__"))
    return next((space for space in spaces if space is not np), np)


def require_same_shape(**arrays: Array) -> None:
    """Refuses to broadcast, which would pair per-sample values with the wrong axis of a square batch."""
    shapes = {name: np.shape(array) for name, array in arrays.items()}
    if len(set(shapes.values())) > 1:
        raise ValueError(f"These arrays must have one shape, got {shapes}.")
