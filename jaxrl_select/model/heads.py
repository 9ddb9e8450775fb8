"""From hidden states to the distribution over the next token. Sampler and trainer both use this one definition."""

import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp

from jaxrl_select.errors import UserError
from jaxrl_select.model.config import ModelConfig
from jaxrl_select.model.ops import project, rms_norm
from jaxrl_select.model.params import CLASS_BIAS, CLASS_WEIGHT, EMBEDDING, UNEMBEDDING, Params
from jaxrl_select.sharding import constrain

_RUN = 256  # tokens in each run of the two-level draw


@dataclass(frozen=True)
class Sampling:
    """How logits become a policy: temperature, then top-k, then top-p.

    Temperature 0 is greedy, and reports the model's plain log-probabilities. `top_k` 0 and `top_p` 1 cut nothing.
    """

    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int = 0

    def __post_init__(self) -> None:
        if not (0 <= self.temperature < math.inf and 0 < self.top_p <= 1 and self.top_k >= 0):
            raise UserError(f"{self} needs temperature >= 0, 0 < top_p <= 1 and top_k >= 0")


def head_weights(params: Params) -> Params:
    """The part of the parameters, or of their gradient, that a head can read."""
    return {"embed": params["embed"], "head": params["head"]}


def logits(config: ModelConfig, params: Params, hidden: jax.Array) -> jax.Array:
    """Float32 logits [B, R, vocab] for hidden states [B, R, hidden]."""
    table = params["embed"][EMBEDDING] if config.tied_embeddings else params["head"][UNEMBEDDING]
    return constrain(project(features(config, params, hidden), table), "batch", None, "vocab")


def class_logits(config: ModelConfig, params: Params, hidden: jax.Array) -> jax.Array:
    """A classifier's logits [B, R, classes]. They are few, so they are computed in float32 throughout."""
    head = params["head"]
    return project(features(config, params, hidden.astype(jnp.float32)), head[CLASS_WEIGHT]) + head[CLASS_BIAS]


def features(config: ModelConfig, params: Params, hidden: jax.Array) -> jax.Array:
    """What either kind of logits is linear in."""
    return rms_norm(hidden, config.norm_offset + params["head"]["norm.weight"], config.norm_eps)


def log_policy(logits: jax.Array, sampling: Sampling, keep: jax.Array | None = None) -> jax.Array:
    """Log-probabilities [..., vocab], minus infinity where cut.

    The tokens `keep` [...] are never cut: one sampled at the edge may fall just outside when it is scored.
    """
    if sampling.temperature == 0:
        return jax.nn.log_softmax(logits)
    logits = logits / sampling.temperature
    spared = False if keep is None else jnp.arange(logits.shape[-1]) == keep[..., None]
    if sampling.top_k:
        least = jax.lax.top_k(logits, min(sampling.top_k, logits.shape[-1]))[0][..., -1:]
        logits = jnp.where((logits >= least) | spared, logits, -jnp.inf)
    if sampling.top_p < 1:
        inside = _nucleus(jax.nn.softmax(jax.lax.stop_gradient(logits)), sampling.top_p)
        logits = jnp.where(inside | spared, logits, -jnp.inf)
    return jax.nn.log_softmax(logits)


def pick(values: jax.Array, tokens: jax.Array) -> jax.Array:
    """values[..., tokens], as a sum that needs no gather across a split vocabulary and no scatter in its gradient."""
    return jnp.sum(values, axis=-1, where=jnp.arange(values.shape[-1]) == tokens[..., None])


def entropy(log_probabilities: jax.Array) -> jax.Array:
    # Mask before the product: 0 * inf at a cut token would turn the gradient into NaN.
    finite = jnp.where(log_probabilities > -jnp.inf, log_probabilities, 0.0)
    return -jnp.sum(jnp.exp(finite) * finite, axis=-1)


def draw(log_probabilities: jax.Array, key: jax.Array) -> jax.Array:
    """One token from [vocab], by two random numbers instead of one for each entry: a run of tokens, then one in it."""
    runs = jnp.pad(jnp.exp(log_probabilities), (0, -len(log_probabilities) % _RUN)).reshape(-1, _RUN)
    outer, inner = jax.random.uniform(key, (2,))
    run = _inverse_cdf(runs.sum(axis=-1), outer)
    return run * _RUN + _inverse_cdf(runs[run], inner)


def _inverse_cdf(masses: jax.Array, uniform: jax.Array) -> jax.Array:
    # Choosing among entries that have mass keeps rounding in the running sum from ever selecting a cut token.
    running = jnp.where(masses > 0, jnp.cumsum(masses), 0.0)
    return jnp.argmax((masses > 0) & (running >= uniform * running.max()))


def _nucleus(probabilities: jax.Array, top_p: float) -> jax.Array:
    """The fewest likeliest tokens that hold `top_p`, ties included.

    Non-negative floats order as their bits do, so the threshold is found a bit at a time, with no sort.
    """
    bits = jax.lax.bitcast_convert_type(probabilities, jnp.int32)

    def refine(i: jax.Array, threshold: jax.Array) -> jax.Array:
        trial = threshold | (1 << (29 - i))  # a probability is under 2, so its top two bits are clear
        return jnp.where(jnp.sum(probabilities, axis=-1, where=bits >= trial, keepdims=True) >= top_p, trial, threshold)

    return bits >= jax.lax.fori_loop(0, 30, refine, jnp.zeros_like(bits[..., :1]))
