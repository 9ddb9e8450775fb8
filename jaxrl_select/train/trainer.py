"""One training step, for any objective."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

import jax

from jaxrl_select.engine import scoring
from jaxrl_select.handle import Model
from jaxrl_select.train.objective import Batch, Cursor, Figures, Objective
from jaxrl_select.train.optimiser import AdamW
from jaxrl_select.train.settings import StageSettings


@dataclass
class Trainer:
    """All that a checkpoint holds. Steps replace `model.params`, and the arrays that it held are gone.

    Attributes:
        idle: How many steps in a row have left the weights as they were.
    """

    model: Model
    optimiser: AdamW
    cursor: Cursor
    step: int = 0
    idle: int = 0

    @classmethod
    def start(cls, model: Model, settings: StageSettings) -> "Trainer":
        return cls(model, AdamW.start(settings, model.params), {})

    def advance(self, objective: Objective) -> tuple[Batch, Figures]:
        """Takes the next batch and learns from it. Returns the batch and the step's figures."""
        start, updates = time.perf_counter(), self.optimiser.updates
        batch = objective.batch(self.model, self.cursor)
        batch_s = time.perf_counter() - start
        figures = self._learn(batch) if batch.readouts else {}
        self.cursor, self.step = batch.cursor, self.step + 1
        self.idle = 0 if self.optimiser.updates > updates else self.idle + 1
        seconds = {"time/batch_s": batch_s, "time/step_s": time.perf_counter() - start}
        return batch, {**batch.figures, **figures, "updates": self.optimiser.updates, **seconds}

    def _learn(self, batch: Batch) -> Figures:
        model, tokens = self.model, sum(len(readout.positions) for readout in batch.readouts)
        count = batch.count or tokens
        means, sums = defaultdict(list), defaultdict[str, float](float)
        for _ in range(batch.updates):
            start, rate = time.perf_counter(), self.optimiser.learning_rate(self.step)
            grads, totals = scoring.gradient(model.config, model.params, batch.readouts, batch.loss, model.settings)
            jax.block_until_ready(grads)
            middle = time.perf_counter()
            # The one division by the count: of the whole update, however it was split.
            model.params, norm = self.optimiser.apply(model.params, grads, count, self.step)
            jax.block_until_ready(model.params)
            del grads
            sums["time/gradient_s"] += middle - start
            sums["time/optimiser_s"] += time.perf_counter() - middle
            sums["skipped_updates"] += not math.isfinite(norm)
            for name, value in {**{name: total / count for name, total in totals.items()}, "grad_norm": norm}.items():
                means[name].append(value)
        return {"tokens": tokens, "learning_rate": rate, **{name: fmean(each) for name, each in means.items()}, **sums}
