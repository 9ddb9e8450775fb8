"""Length shaping."""

from jaxrl_select.rl.arrays import Array, namespace

FREE_TOKENS = 768
TOKEN_LIMIT = 1024


def length_penalty(tokens: Array, free: int = FREE_TOKENS, limit: int = TOKEN_LIMIT) -> Array:
    """DAPO's soft penalty for long output: 0 up to `free` tokens, then falling in a line to -1 at `limit`.

        p(n) = clip((free - n) / (limit - free), -1, 0)

    Args:
        tokens: Counts of tokens that the model generated, of any shape. Tool text is not the model's.

    >>> length_penalty([768, 896, 2000]).tolist()
    [0.0, -0.5, -1.0]
    """
    if not 0 <= free < limit:
        raise ValueError(f"Need 0 <= free < limit, got {free} and {limit}.")
    xp = namespace(tokens)
    return xp.clip((free - xp.asarray(tokens, dtype=float)) / (limit - free), -1.0, 0.0)
