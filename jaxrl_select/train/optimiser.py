"""AdamW on float32 weights, in place, one layer at a time."""

import functools
import math
from dataclasses import dataclass

import jax
import numpy as np
import optax

from jaxrl_select import sharding
from jaxrl_select.model.params import Params, Weights
from jaxrl_select.train.settings import StageSettings


@dataclass
class AdamW:
    """The optimiser's state: two moments shaped like the parameters, and how many updates made them."""

    settings: StageSettings
    mean: Params
    variance: Params
    updates: int = 0

    @classmethod
    def start(cls, settings: StageSettings, params: Params) -> "AdamW":
        return cls(settings, sharding.zeros_like(params), sharding.zeros_like(params))

    def learning_rate(self, step: int) -> float:
        """The rate of the next update, after `step` steps. It is never 0, so that no update is wasted.

        The warm-up counts updates, as Adam's moments do. The cosine counts steps, so that it ends with the stage.
        """
        settings = self.settings
        rate = settings.learning_rate * min(1.0, (self.updates + 1) / max(settings.warmup_steps, 1))
        if settings.schedule == "constant" or step <= settings.warmup_steps:
            return rate
        return (
            rate
            * (1 + math.cos(math.pi * (step - settings.warmup_steps) / (settings.steps - settings.warmup_steps)))
            / 2
        )

    def apply(self, params: Params, grads: Params, count: int, step: int = 0) -> tuple[Params, float]:
        """One update along `grads / count`, clipped, at the rate after `step` steps. `params` is donated.

        Returns:
            The new parameters, and the norm before clipping. If that is not finite, nothing has changed.
        """
        norm = math.sqrt(sum(map(float, jax.device_get([_squared_norm(group) for group in _groups(grads)])))) / count
        if not math.isfinite(norm):
            return params, norm
        scale = self.settings.max_grad_norm / max(norm, self.settings.max_grad_norm) / count
        scalars = (
            np.int32(self.updates),
            *map(np.float32, (scale, self.learning_rate(step), self.settings.weight_decay)),
        )
        updated = [
            _update(*groups, *scalars)
            for groups in zip(*map(_groups, (params, self.mean, self.variance, grads)), strict=True)
        ]
        params, self.mean, self.variance = (
            {"embed": embed, "layers": layers, "head": head} for embed, *layers, head in zip(*updated, strict=True)
        )
        self.updates += 1
        return params, norm


def _groups(tree: Params) -> list[Weights]:
    return [tree["embed"], *tree["layers"], tree["head"]]


@jax.jit
def _squared_norm(grads: Weights) -> jax.Array:
    return optax.tree.norm(grads, squared=True)


@functools.partial(jax.jit, donate_argnums=(0, 1, 2))
def _update(
    weights: Weights,
    mean: Weights,
    variance: Weights,
    grads: Weights,
    updates: jax.Array,
    scale: jax.Array,
    rate: jax.Array,
    decay: jax.Array,
) -> tuple[Weights, Weights, Weights]:
    state = optax.ScaleByAdamState(updates, mean, variance)
    directions, state = optax.scale_by_adam().update(optax.tree.scale(scale, grads), state)
    # Norms, biases and DeltaNet's time constants do not decay: 0 is no neutral value for most of them.
    weights = jax.tree.map(lambda w, d: w - rate * (d + decay * w if w.ndim > 1 else d), weights, directions)
    return weights, state.mu, state.nu
