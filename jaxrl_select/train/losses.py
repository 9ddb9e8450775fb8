"""The objectives as functions of hidden states, in the form that `engine.scoring.gradient` takes."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from jaxrl_select import rl
from jaxrl_select.engine.scoring import Data, LogProbabilities
from jaxrl_select.model import heads
from jaxrl_select.model.config import ModelConfig
from jaxrl_select.model.params import Params

Sums = tuple[jax.Array, dict[str, jax.Array]]


def cross_entropy(config: ModelConfig, params: Params, hidden: jax.Array, data: Data) -> Sums:
    return -jnp.sum(LogProbabilities()(config, params, hidden, data), where=data["mask"]), {}


@dataclass(frozen=True)
class PolicyLoss:
    """The clipped surrogate, under the rule that the tokens were sampled by.

    It reads `advantage` and `sampled_logprob`. `old_logprob` is needed only from a batch's second update on: before
    that the old policy is the current one. With a `kl` weight it reads `reference_logprob`, and adds the k3 estimate of
    the divergence at the sampling temperature, before any top-k or top-p.
    """

    sampling: heads.Sampling
    clip_low: float = 0.2
    clip_high: float = 0.28
    dual_clip: float = 10.0
    kl: float = 0.0

    def __call__(self, config: ModelConfig, params: Params, hidden: jax.Array, data: Data) -> Sums:
        mask = data["mask"]
        policy = LogProbabilities(self.sampling).policy(config, params, hidden, data)
        logprob = heads.pick(policy, data["target"])
        old = data.get("old_logprob", jax.lax.stop_gradient(logprob))
        bounds = {"clip_low": self.clip_low, "clip_high": self.clip_high, "dual_clip": self.dual_clip}
        loss, clipped = rl.clipped_loss(logprob, old, data["advantage"], mask, **bounds)
        figures = {
            "clip_fraction": clipped,
            "entropy": jnp.sum(heads.entropy(policy), where=mask),
            "sampler_gap": jnp.sum(jnp.abs(jnp.exp(old) - jnp.exp(data["sampled_logprob"])), where=mask),
        }
        if not self.kl:
            return loss, figures
        uncut = heads.Sampling(self.sampling.temperature)
        if uncut != self.sampling:
            logprob = LogProbabilities(uncut)(config, params, hidden, data)
        divergence = jnp.sum(rl.kl_estimate(logprob, data["reference_logprob"], mask))
        return loss + self.kl * divergence, {**figures, "kl": divergence}
