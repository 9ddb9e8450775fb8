"""Played episodes with their rewards, and the figures that describe them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from jaxrl_select import rl
from jaxrl_select.chat.local import Episode
from jaxrl_select.errors import UserError
from jaxrl_select.tasks.protocol import Reward
from jaxrl_select.train.objective import Figures, Row


class Group:
    """The episodes of one example. One whose reward is missing or not finite leaves the baseline and the loss."""

    def __init__(self, row: Row, episodes: Sequence[Episode], rewards: Sequence[Reward | None]):
        if odd := [r for r in rewards if not isinstance(r, Reward | None)]:
            raise UserError(f"a task's reward() must return Reward(value, score) or None, not {odd[0]!r:.60}")
        usable = [r if r is not None and math.isfinite(r.value) and math.isfinite(r.score) else None for r in rewards]
        values, scores = np.array([(r.value, r.score) if r else (np.nan, np.nan) for r in usable], float).T
        self.id = row.get("id")
        self.informative = bool(rl.informative_groups(scores))
        advantages = rl.group_advantages(values).tolist()
        self.rollouts = [Rollout(*each) for each in zip(episodes, usable, advantages, strict=True)]

    def rows(self, kept: bool) -> list[Row]:
        return [{"id": self.id, "kept": kept, **rollout.row()} for rollout in self.rollouts]


@dataclass(frozen=True)
class Rollout:
    episode: Episode
    reward: Reward | None
    advantage: float

    def row(self) -> Row:
        return {
            "reward": float(self.reward.value) if self.reward else None,
            "score": float(self.reward.score) if self.reward else None,
            "advantage": self.advantage,
            "generated_tokens": len(self.episode.logprobs),
            **({"notes": dict(self.reward.notes)} if self.reward and self.reward.notes else {}),
            "transcript": self.episode.transcript,
        }


def describe(groups: Sequence[Group]) -> Figures:
    """Means over every episode played. Over the kept groups alone, the reward would hardly move as the model learns."""
    rollouts = [rollout for group in groups for rollout in group.rollouts]
    columns = defaultdict(list)
    for rollout in rollouts:
        episode, reward = rollout.episode, rollout.reward
        row = {
            "reply_tokens": len(episode.logprobs),
            "episode_tokens": len(episode.tokens),
            "out_of_tokens": episode.out_of_tokens,
        }
        parts = {f"reward/{name}": x for name, x in reward.parts.items() if x is not None} if reward else {}
        for name, value in (row | ({"reward": reward.value, "score": reward.score} if reward else {}) | parts).items():
            columns[name].append(value)
    return {
        **{name: fmean(values) for name, values in columns.items()},
        "longest_reply": max(columns["reply_tokens"]),
        "missing_rewards": sum(rollout.reward is None for rollout in rollouts),
    }
