"""What the seeded and the model-backed writer have in common."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from jaxrl_select.tasks.cseg.trajectory import Trajectory

Base = TypeVar("Base")


@dataclass(frozen=True)
class Order(Generic[Base]):
    """Answers of some types on one base. `draw` tells apart the orders on a base that is used more than once."""

    base: Base
    types: Sequence[str]
    draw: int = 0


class Writer(Protocol[Base]):
    """Each method counts in `skipped` what it could not make, by reason. Neither validates what it returns."""

    def write(self, orders: Sequence[Order[Base]], skipped: Counter[str]) -> list[Trajectory]:
        """A trajectory for each type of each order. Those of one order share their pools where the types allow."""

    def prefixes(self, orders: Sequence[Order[Base]], skipped: Counter[str]) -> list[Trajectory]:
        """Questions and pools for the answer policy, with no answer."""
