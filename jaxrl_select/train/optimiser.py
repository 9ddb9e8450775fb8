"""AdamW, or Muon for the layers' matrices, on float32 weights, in place, one layer at a time."""

import functools
import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxrl_select import sharding
from jaxrl_select.model.ops import contract
from jaxrl_select.model.params import Params, Weights
from jaxrl_select.train.settings import StageSettings

_MOMENTUM = 0.9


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

        The warm-up counts updates, as Adam's moments do. The falling rates count steps, to end with the stage.
        """
        settings = self.settings
        rate = settings.learning_rate * min(1.0, (self.updates + 1) / max(settings.warmup_steps, 1))
        if settings.cooldown_steps:
            rate *= min(1.0, (settings.steps - step) / settings.cooldown_steps)
        if settings.schedule == "constant" or step <= settings.warmup_steps:
            return rate
        progress = (step - settings.warmup_steps) / (settings.steps - settings.warmup_steps)
        return rate * (1 + math.cos(math.pi * progress)) / 2

    def apply(self, params: Params, grads: Params, count: int, step: int = 0) -> tuple[Params, float]:
        """One update along `grads / count`, clipped, at the rate after `step` steps. `params` is donated.

        Returns:
            The new parameters, and the norm before clipping. If that is not finite, nothing has changed.
        """
        norm = math.sqrt(sum(map(float, jax.device_get([_squared_norm(group) for group in _groups(grads)])))) / count
        if not math.isfinite(norm):
            return params, norm
        scale = self.settings.max_grad_norm / max(norm, self.settings.max_grad_norm) / count
        rates = map(np.float32, (scale, self.learning_rate(step), self.settings.weight_decay))
        scalars, muon = (np.int32(self.updates), *rates), [0.0, *[self.settings.muon] * len(params["layers"]), 0.0]
        updated = [
            _update(*groups, *scalars, muon=gain)
            for gain, *groups in zip(muon, *map(_groups, (params, self.mean, self.variance, grads)), strict=True)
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


@functools.partial(jax.jit, donate_argnums=(0, 1, 2), static_argnames="muon")
def _update(
    weights: Weights,
    mean: Weights,
    variance: Weights,
    grads: Weights,
    updates: jax.Array,
    scale: jax.Array,
    rate: jax.Array,
    decay: jax.Array,
    muon: float,
) -> tuple[Weights, Weights, Weights]:
    state = optax.ScaleByAdamState(updates, mean, variance)
    grads = optax.tree.scale(scale, grads)
    directions, state = optax.scale_by_adam(b1=_MOMENTUM).update(grads, state)
    for name in [name for name, weight in weights.items() if muon and weight.ndim == 2]:
        ahead = _MOMENTUM * state.mu[name] + (1 - _MOMENTUM) * grads[name]  # Nesterov's
        directions[name] = muon * _orthogonalised(ahead)
    # Norms, biases and DeltaNet's time constants do not decay: 0 is no neutral value for most of them.
    weights = jax.tree.map(lambda w, d: w - rate * (d + decay * w if w.ndim > 1 else d), weights, directions)
    return weights, state.mu, state.nu


def _orthogonalised(matrix: jax.Array) -> jax.Array:
    """The matrix with its singular values all near one level: that of an Adam update, whose entries are near 0.2.

    These are the Newton-Schulz steps of Jordan et al.'s Muon, with the scale of Liu et al. (arXiv 2502.16982). optax
    has them only with a state of its own, which checkpoints would then need to know.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    x = matrix / (jnp.linalg.norm(matrix) + 1e-20)
    for _ in range(5):
        short = x.astype(jnp.bfloat16)  # the steps correct their own rounding
        gram = contract("ik,jk->ij", short, short).astype(jnp.bfloat16)
        polynomial = 2.0315 * contract("ik,jk->ij", gram, gram) - 4.775 * gram.astype(jnp.float32)
        x = 3.4445 * x + contract("ij,jk->ik", polynomial.astype(jnp.bfloat16), short)
    return 0.2 * math.sqrt(matrix.shape[1]) * x
