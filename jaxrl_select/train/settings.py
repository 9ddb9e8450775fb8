"""What training is told, checked on entry. The defaults and the meaning of each key are in `configs/base.py`."""

import math
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class StageSettings(Settings):
    steps: NonNegativeInt
    batch: PositiveInt
    learning_rate: PositiveFloat
    warmup_steps: NonNegativeInt
    weight_decay: NonNegativeFloat
    max_grad_norm: PositiveFloat
    schedule: Literal["constant", "cosine"] = "constant"
    warmup_share: Annotated[float, Field(ge=0, le=1)] = 0.0
    epochs: NonNegativeFloat = 0.0
    cooldown_steps: NonNegativeInt = 0
    muon: NonNegativeFloat = 0.0

    def settled(self, examples: int | None) -> Self:
        """With `epochs` and `warmup_share` turned into steps, now that the number of examples is known."""
        steps = (
            min(self.steps, math.ceil(self.epochs * examples / self.batch)) if self.epochs and examples else self.steps
        )
        warmup = max(self.warmup_steps, math.ceil(round(self.warmup_share * steps, 6)))
        return self.model_copy(update={"steps": steps, "warmup_steps": warmup})


class DapoSettings(Settings):
    group: Annotated[int, Field(ge=2)]
    temperature: PositiveFloat
    top_p: Annotated[float, Field(gt=0, le=1)]
    top_k: NonNegativeInt
    clip_low: Annotated[float, Field(ge=0, le=1)]
    clip_high: NonNegativeFloat
    dual_clip: Annotated[float, Field(gt=1)]
    dynamic_sampling: bool
    max_rounds: PositiveInt
    updates_per_batch: PositiveInt
    kl: NonNegativeFloat = 0.0


class LoggingSettings(Settings):
    checkpoint_every: PositiveInt
    keep_checkpoints: PositiveInt
    validate_every: NonNegativeInt
    validation_examples: PositiveInt
    rollout_groups: NonNegativeInt
