"""Train and measure how a language model uses retrieved evidence."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxrl_select.handle import Model, load

__all__ = ["Model", "load"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that rewards, statistics and --help do not wait for JAX.
    if name in __all__:
        from jaxrl_select import handle

        return getattr(handle, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
