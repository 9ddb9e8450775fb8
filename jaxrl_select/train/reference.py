"""The frozen model that a KL loss holds the policy near."""

from collections.abc import Sequence

import jax
import numpy as np

from jaxrl_select.engine import scoring
from jaxrl_select.handle import Model
from jaxrl_select.model.heads import Sampling


class Reference:
    """It keeps `model`'s matrices only in the compute dtype, to which each product rounds them anyway."""

    def __init__(self, model: Model):
        self._config, self._settings = model.config, model.settings
        self.params = jax.tree.map(lambda w: w.astype(model.config.dtype) if w.ndim == 2 else w, model.params)

    def logprobs(self, readouts: Sequence[scoring.Readout], temperature: float) -> list[np.ndarray]:
        """Of each target. Nothing is cut, since the reference's own top-p may exclude a token that the policy drew."""
        reader = scoring.LogProbabilities(Sampling(temperature))
        return scoring.read(self._config, self.params, readouts, reader, self._settings)
