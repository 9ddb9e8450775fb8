"""What is computed across the samples of one prompt. The last axis, G, runs over those samples."""

from jaxrl_select.rl.arrays import Array, namespace, require_same_shape

_STD_FLOOR = 1e-6


def group_advantages(rewards: Array, valid: Array | None = None) -> Array:
    """Rewards standardised within each group, as in GRPO (Shao et al., arXiv 2402.03300).

        A_i = (r_i - mean(r)) / (std(r) + 1e-6),  std with ddof 1

    A sample that is invalid, or whose reward is not finite, gets 0, and the others get what they would without it.

    Args:
        rewards: [..., G].
        valid: [..., G] booleans. All true if omitted.

    Returns:
        [..., G], in float32 or wider.

    >>> group_advantages([1.0, float("nan"), 0.0]).round(4).tolist()
    [0.7071, 0.0, -0.7071]
    """
    xp = namespace(rewards, valid)
    rewards, present = _present(rewards, valid)
    # Rounding in the mean of equal rewards, divided by the floor, would otherwise come out as a real advantage.
    present = present & informative_groups(rewards, present)[..., None]
    count = present.sum(-1, keepdims=True).astype(rewards.dtype)
    mean = xp.where(present, rewards, 0).sum(-1, keepdims=True) / xp.maximum(count, 1)
    centred = xp.where(present, rewards - mean, 0)
    std = xp.sqrt((centred**2).sum(-1, keepdims=True) / xp.maximum(count - 1, 1))
    return centred / (std + _STD_FLOOR)


def informative_groups(scores: Array, valid: Array | None = None) -> Array:
    """DAPO's dynamic-sampling filter: whether a group's valid, finite scores differ.

        keep = max(s) > min(s)

    Pass scores from before length shaping, or a group of wrong answers is kept for differing in length. The test is
    exact, whereas the standard deviation of equal numbers can round to more than 0.

    Args:
        scores: [..., G].
        valid: [..., G] booleans. All true if omitted.

    Returns:
        [...] booleans.

    >>> informative_groups([[1, 0, 0], [-1, -1, -1]]).tolist()
    [True, False]
    """
    xp = namespace(scores, valid)
    scores, present = _present(scores, valid)
    return xp.where(present, scores, -xp.inf).max(-1) > xp.where(present, scores, xp.inf).min(-1)


def _present(values: Array, valid: Array | None) -> tuple[Array, Array]:
    """The values as floats, and which of them count."""
    xp = namespace(values, valid)
    values = xp.asarray(values)
    if values.ndim == 0 or values.shape[-1] == 0:
        raise ValueError(f"Need a last axis over each group's samples, got shape {values.shape}.")
    values = values.astype(xp.promote_types(values.dtype, xp.float32))
    if valid is None:
        return values, xp.isfinite(values)
    require_same_shape(values=values, valid=valid)
    return values, xp.isfinite(values) & xp.asarray(valid, dtype=bool)
