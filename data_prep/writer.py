"""What the seeded and the model-backed writer have in common: questions with plans in, examples out."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple, Protocol

from jaxrl_select.data_prep.composition import Plan
from jaxrl_select.data_prep.question import Question, Unusable
from jaxrl_select.tasks.selectbench.example import Example


class Order(NamedTuple):
    question: Question
    plan: Plan

    def rng(self, seed: int) -> Random:
        """A stream of its own, so that an example does not depend on the batch in which it was ordered."""
        return Random(f"{seed} {self.question.id}")


class Writer(Protocol):
    """Contaminates the questions of one split."""

    def write(self, orders: Sequence[Order]) -> list[Example | Unusable]:
        """For each order, an example whose labels pass `check_labels`, or the reason that there is none.

        Give many at once: a model writes them side by side.
        """
