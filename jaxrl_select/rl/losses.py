"""Per-token objectives. Nothing here averages: the caller divides once, by the token count of the whole update."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxrl_select.rl.arrays import require_same_shape

_LOG_RATIO_BOUND = 20.0  # Keeps exp, and sums of it, far from overflow in float32.


def clipped_loss(
    logp: ArrayLike,
    old_logp: ArrayLike,
    advantages: ArrayLike,
    mask: ArrayLike,
    *,
    clip_low: float = 0.2,
    clip_high: float = 0.28,
    dual_clip: float = 10.0,
) -> tuple[jax.Array, jax.Array]:
    """DAPO's token-level surrogate with asymmetric clipping (Yu et al., arXiv 2503.14476), summed.

        r = exp(clip(logp - old_logp, -20, 20))
        gain = min(r A, clip(r, 1 - clip_low, 1 + clip_high) A), and at least dual_clip A where A < 0
        loss = -sum(gain)

    The four arrays have one shape, of any rank. Only `logp` gets a gradient. What lies under a false `mask`, NaN
    included, changes neither value nor gradient. The bounds are Python numbers.

    Returns:
        The summed loss in float32, and the number of tokens whose gradient a clip removed.
    """
    require_same_shape(logp=logp, old_logp=old_logp, advantages=advantages, mask=mask)
    if not (0 <= clip_low <= 1 and clip_high >= 0 and dual_clip > 1):
        raise ValueError(
            f"Need 0 <= clip_low <= 1, clip_high >= 0 and dual_clip > 1, got {clip_low}, {clip_high} and {dual_clip}."
        )
    ratio = jnp.exp(_bounded(_masked(logp, mask) - _constant(old_logp, mask)))
    advantage = _constant(advantages, mask)
    # The equation by cases. Unlike min and max, a select keeps the whole gradient when the ratio is on a bound.
    low = jnp.where(advantage < 0, 1 - clip_low, 0.0)
    high = jnp.where(advantage < 0, dual_clip, 1 + clip_high)
    clipped = ((ratio < low) | (ratio > high)) & (advantage != 0)
    gain = jnp.where(clipped, jnp.clip(ratio, low, high), ratio) * advantage
    return -jnp.sum(gain), jnp.sum(clipped)


def kl_estimate(logp: ArrayLike, ref_logp: ArrayLike, mask: ArrayLike, estimator: str = "k3") -> jax.Array:
    """Per-token estimates of KL(policy || reference), from tokens that the policy sampled. With d = logp - ref_logp:

        k1 = d                  unbiased, but often negative
        k2 = d^2 / 2            biased, with low variance
        k3 = exp(-d) - 1 + d    unbiased and never negative; d is clipped to [-20, 20]

    The three arrays have one shape, and so has the float32 result, which is 0 under a false `mask`. Only `logp` gets
    a gradient.
    """
    require_same_shape(logp=logp, ref_logp=ref_logp, mask=mask)
    log_ratio = _masked(logp, mask) - _constant(ref_logp, mask)
    match estimator:
        case "k1":
            return log_ratio
        case "k2":
            return log_ratio**2 / 2
        case "k3":
            return jnp.expm1(-_bounded(log_ratio)) + _bounded(log_ratio)
    raise ValueError(f"Unknown KL estimator {estimator!r}: choose k1, k2 or k3.")


def _masked(values: ArrayLike, mask: ArrayLike) -> jax.Array:
    # Select before any arithmetic: a NaN that is masked afterwards still reaches the gradient, as 0 * NaN.
    return jnp.where(jnp.asarray(mask, bool), jnp.asarray(values, jnp.float32), 0.0)


def _constant(values: ArrayLike, mask: ArrayLike) -> jax.Array:
    return jax.lax.stop_gradient(_masked(values, mask))


def _bounded(log_ratio: jax.Array) -> jax.Array:
    return jnp.clip(log_ratio, -_LOG_RATIO_BOUND, _LOG_RATIO_BOUND)
