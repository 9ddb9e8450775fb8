"""Filling a split: dealing its types to bases, and keeping the trajectories whose whole path is confirmed."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic

from jaxrl_select.data_prep.cseg.budget import OVER_BUDGET, Budget
from jaxrl_select.data_prep.cseg.writer import Base, Order, Writer
from jaxrl_select.tasks.cseg.grading import Grader
from jaxrl_select.tasks.cseg.hierarchy import TYPES
from jaxrl_select.tasks.cseg.trajectory import Trajectory

BENCHMARK_COUNTS = dict(zip(TYPES, (78, 79, 184, 140, 105, 151, 181, 114, 128), strict=True))
"""CSEG-Bench's trajectories of each type."""

TYPES_AN_ORDER = 12
_ORDERS_A_ROUND = 32


@dataclass
class Filled:
    """`rejected` holds the trajectories that some judge gave another path, or none."""

    kept: list[Trajectory] = field(default_factory=list)
    rejected: list[Trajectory] = field(default_factory=list)


@dataclass(frozen=True)
class Filler(Generic[Base]):
    """Fills splits from one set of bases. It stops short if they run out, or if a round's worth yields nothing.

    Attributes:
        draws: How often a base may be used. None is used twice until all have been used once.
        judges: All must give a trajectory its type's path. Each sees only what those before it confirmed.
    """

    bases: Sequence[Base]
    draws: int
    writer: Writer[Base]
    judges: Sequence[Grader]
    budget: Budget
    skipped: Counter[str]

    def trajectories(self, quota: Counter[str]) -> Filled:
        filled, slots, fruitless = Filled(), self._slots(), 0
        seen: set[str] = set()
        while quota and fruitless < _ORDERS_A_ROUND:
            # Dealt in turn from a sorted deck, so that every base gets the same mix of types.
            deck, hands = sorted(quota.elements()), math.ceil(quota.total() / TYPES_AN_ORDER)
            taken = itertools.islice(slots, min(hands, _ORDERS_A_ROUND))
            if not (orders := [Order(base, deck[hand::hands], draw) for hand, (base, draw) in enumerate(taken)]):
                break
            written = list(self._admitted(self.writer.write(orders, self.skipped), seen))
            kept = self._confirmed(written, filled.rejected)
            filled.kept += kept
            quota = quota - Counter(str(row.type) for row in kept)
            fruitless = 0 if kept else fruitless + len(orders)
        return filled

    def prefixes(self, size: int) -> list[Trajectory]:
        prefixes: list[Trajectory] = []
        slots, fruitless = self._slots(), 0
        while len(prefixes) < size and fruitless < _ORDERS_A_ROUND:
            taken = itertools.islice(slots, min(size - len(prefixes), _ORDERS_A_ROUND))
            if not (orders := [Order(base, (), draw) for base, draw in taken]):
                break
            written = self.writer.prefixes(orders, self.skipped)
            prefixes += written
            fruitless = 0 if written else fruitless + len(orders)
        return prefixes

    def _slots(self) -> Iterator[tuple[Base, int]]:
        return ((base, draw) for draw in range(self.draws) for base in self.bases)

    def _admitted(self, rows: Sequence[Trajectory], seen: set[str]) -> Iterator[Trajectory]:
        for row in rows:
            if row.id in seen:
                self.skipped["repeats an answer on the same pool"] += 1
            elif not self.budget.admits(row):
                self.skipped[OVER_BUDGET] += 1
            else:
                seen.add(row.id)
                yield row

    def _confirmed(self, rows: list[Trajectory], rejected: list[Trajectory]) -> list[Trajectory]:
        for number, judge in enumerate(self.judges, start=1):
            judged, rows = zip(rows, judge.grade(rows) if rows else [], strict=True), []
            for row, judgment in judged:
                notes: dict[str, Any] = dict(row.construction or {})
                opinion = {"path": judgment.path, "reasons": dict(judgment.reasons)}
                notes["judges"] = [*notes.get("judges", []), opinion]
                agrees = judgment.label is not None and judgment.verdicts == judge.routing.gold(str(row.type))
                (rows if agrees else rejected).append(row.model_copy(update={"construction": notes}))
                if not agrees:
                    outcome = "could not grade it" if judgment.label is None else "gave it another path"
                    self.skipped[f"judge {number} {outcome}"] += 1
        return rows
