"""The smallest difference that a test set can detect."""

import numpy as np
from scipy import optimize, stats

POWER = 0.8
_NEGLIGIBLE = 1e-12


def mcnemar_power(n: int, discordance: float, difference: float, alpha: float) -> float:
    """The exact chance that McNemar's test gives p < alpha on `n` examples.

    Args:
        discordance: The chance that an example's outcome differs between the two models.
        difference: The true difference of the two rates, from 0 to `discordance`.
    """
    if not discordance:
        return 0.0
    flips = stats.binom(n, discordance)
    counts = np.arange(flips.ppf(_NEGLIGIBLE), flips.isf(_NEGLIGIBLE) + 1)
    # Among that many flips, the test rejects if at most this many go the rarer way.
    critical = stats.binom.ppf(alpha / 2, counts, 0.5) - 1
    upward = min((discordance + difference) / (2 * discordance), 1.0)
    rejects = stats.binom.cdf(critical, counts, upward) + stats.binom.cdf(critical, counts, 1 - upward)
    return float(flips.pmf(counts) @ rejects)


def detectable_by_mcnemar(n: int, discordance: float, alpha: float) -> float | None:
    """The difference of rates at which the test reaches `POWER`, or None if `n` examples are too few for any.

    A difference cannot exceed the discordance, so beyond it the discordance grows too, with every flip one way.
    """

    def shortfall(difference: float) -> float:
        return mcnemar_power(n, max(discordance, difference), difference, alpha) - POWER

    return float(optimize.brentq(shortfall, 0, 1, xtol=1e-7)) if shortfall(1) > 0 else None
