"""What the loop needs from an objective."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from jaxrl_select.engine.scoring import Loss, Readout
from jaxrl_select.handle import Model

Row = Mapping[str, Any]
Figures = dict[str, float]
Cursor = Mapping[str, float]
"""Where an objective stands in its data: a few numbers, saved with the weights. It is empty at the start."""


@dataclass(frozen=True)
class Batch:
    """One step's work.

    Attributes:
        cursor: Where the next batch starts.
        updates: How many optimiser updates to make on it.
        groups: Sampled episodes, by prompt, for people to read.
        why_empty: If there are no readouts, the reason and what to do about it.
        count: What the loss and its figures are averaged over, if not the positions that are read.
    """

    readouts: Sequence[Readout]
    loss: Loss
    cursor: Cursor
    figures: Figures
    updates: int = 1
    groups: Sequence[Sequence[Row]] = field(default_factory=list)
    why_empty: str = ""
    count: int = 0


class Objective(Protocol):
    """One that can be trained for `epochs` also has `examples`, the number in an epoch."""

    def batch(self, model: Model, cursor: Cursor) -> Batch:
        """The next batch. It depends on the weights and the cursor alone, which is what makes resuming exact."""

    def validate(self, model: Model) -> Figures:
        """Figures on held-out examples."""
