"""How much the engine does at once. No setting here changes a result beyond rounding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxrl_select.errors import UserError
from jaxrl_select.model.config import ModelConfig
from jaxrl_select.model.state import BLOCK

_DEFAULTS: dict[str, tuple[Any, Any]] = {  # on a CPU, on an accelerator
    "pack_tokens": (512, 4096),
    "pad_tokens": (32, 512),
    "head_tokens": (256, 1024),
    "remat": (False, True),
    "slots": (32, 32),
    "burst": (1, 8),
    "cache_gib": (2.0, 8.0),
}


@dataclass(frozen=True)
class EngineSettings:
    """The engine's sizes. Counts are for each data-parallel device.

    Attributes:
        pack_tokens: Tokens in a micro-batch. One unbranched segment that is longer still runs whole.
        pad_tokens: Rows and buffers are padded to a multiple of this. More wastes arithmetic and saves compiling.
        head_tokens: Positions whose logits exist at once.
        remat: Keep only each layer's input for the backward pass, and compute the rest again.
        slots: Sequences decoded side by side.
        burst: Tokens decoded by one compiled program before finished slots are refilled.
        cache_gib: Memory for the states of prompts and finished turns. The prompts being decoded take up to twice that.
    """

    pack_tokens: int
    pad_tokens: int
    head_tokens: int
    remat: bool
    slots: int
    burst: int
    cache_gib: float

    def __post_init__(self) -> None:
        for name in ("pack_tokens", "pad_tokens", "head_tokens", "slots", "burst", "cache_gib"):
            if not getattr(self, name) > 0:
                raise UserError(f"engine.{name} must be positive, not {getattr(self, name)}")
        if self.pad_tokens % BLOCK:
            raise UserError(f"engine.pad_tokens must be a multiple of {BLOCK}, not {self.pad_tokens}")

    @classmethod
    def for_platform(cls, **chosen: float | None) -> "EngineSettings":
        """Defaults for this kind of device, but for the settings given."""
        defaults = {name: values[jax.default_backend() != "cpu"] for name, values in _DEFAULTS.items()}
        defaults.update({name: value for name, value in chosen.items() if value is not None})
        return cls(**defaults)


def bucket(size: int, unit: int, per_octave: int = 2) -> int:
    """Rounds up to one of a few multiples of `unit`, so that few shapes are ever compiled."""
    units = -(-size // unit)
    step = max(1, (1 << max(units - 1, 1).bit_length() - 1) // per_octave)
    return unit * step * -(-units // step)


def token_array(config: ModelConfig, tokens: Sequence[int], name: str, more: int = 0) -> np.ndarray:
    """Checks a sequence that is to grow by `more` tokens. A device would clamp a bad id without a word."""
    try:
        array = np.asarray(tokens)
    except ValueError:  # lists of unequal length
        array = np.zeros(0)
    if array.ndim != 1 or not array.size or array.dtype.kind not in "iu":
        raise UserError(f"{name} must be a non-empty list of token ids")
    if (outside := array[(array < 0) | (array >= config.vocab_size)]).size:
        raise UserError(f"{name} has the token id {outside[0]}, outside the vocabulary of {config.vocab_size}")
    if array.size + more > config.max_positions:
        raise UserError(f"{name} needs {array.size + more} positions, and the model has {config.max_positions}")
    return array.astype(np.int32)
