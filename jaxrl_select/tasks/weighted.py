"""Rewards that add up by weight."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, SupportsFloat

from jaxrl_select.chat.types import Turn
from jaxrl_select.errors import UserError
from jaxrl_select.tasks.protocol import Pending, Reward


@dataclass(frozen=True)
class Part:
    """One term of the sum.

    Attributes:
        reward: Like a task's, but it may also give a plain number, at once or through a function that waits.
        totals: Like a `Rewarder`'s.
    """

    weight: float
    reward: Callable[[Any, Sequence[Turn]], Any]
    totals: Callable[[], Mapping[str, float]] = dict


class Weighted:
    """A `Rewarder`. Values and scores are summed apart, and each part is logged by its name, before its weight.

    Where one part is missing the sum is, since an episode that lacked a term could not be set against its group.
    """

    def __init__(self, parts: Mapping[str, Part]):
        self._parts = parts
        self._missing: Counter[str] = Counter()

    def reward(self, example: Any, turns: Sequence[Turn]) -> Pending:
        begun = {name: part.reward(example, turns) for name, part in self._parts.items()}
        return lambda: self._sum({name: _settled(name, given) for name, given in begun.items()})

    def totals(self) -> dict[str, float]:
        counts = {name: count for part in self._parts.values() for name, count in part.totals().items()}
        return counts | {f"missing/{name}": self._missing[name] for name in self._parts}

    def _sum(self, settled: Mapping[str, Reward | None]) -> Reward | None:
        rewards = {name: reward for name, reward in settled.items() if reward}
        if missing := settled.keys() - rewards.keys():
            self._missing.update(missing)
            return None
        logged = {name: value for reward in rewards.values() for name, value in reward.parts.items()}
        return Reward(
            sum(self._parts[name].weight * reward.value for name, reward in rewards.items()),
            sum(self._parts[name].weight * reward.score for name, reward in rewards.items()),
            logged | {name: reward.value for name, reward in rewards.items()},
            {name: note for reward in rewards.values() for name, note in reward.notes.items()},
        )


def _settled(name: str, given: Any) -> Reward | None:
    reward = given() if callable(given) else given
    if isinstance(reward, SupportsFloat):
        reward = Reward(float(reward), float(reward))
    if not isinstance(reward, Reward | None):
        raise UserError(f"rewards.{name} must give a number, a Reward or None, not {reward!r:.60}")
    return reward if reward and math.isfinite(reward.value) and math.isfinite(reward.score) else None
