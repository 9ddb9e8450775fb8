"""The kernels of DAPO (Yu et al., arXiv 2503.14476): arrays in, arrays out.

`group_advantages`, `informative_groups` and `length_penalty` take NumPy or JAX arrays and answer in kind. The two
losses need JAX, which is imported only when one of them is first asked for, so that scoring text starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

from jaxrl_select.rl.groups import group_advantages, informative_groups
from jaxrl_select.rl.length import length_penalty

if TYPE_CHECKING:
    from jaxrl_select.rl.losses import clipped_loss, kl_estimate

__all__ = ["clipped_loss", "group_advantages", "informative_groups", "kl_estimate", "length_penalty"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.losses"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
