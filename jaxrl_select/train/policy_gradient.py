"""DAPO (Yu et al., arXiv 2503.14476): groups of episodes, dynamic sampling, and the token-level clipped loss."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from jaxrl_select.chat.local import Episode, Player
from jaxrl_select.data.stream import Order, shuffled
from jaxrl_select.engine import scoring
from jaxrl_select.engine.sampler import Sampler
from jaxrl_select.handle import Model
from jaxrl_select.model.heads import Sampling
from jaxrl_select.tasks.protocol import Rewarder, Task
from jaxrl_select.train.losses import PolicyLoss
from jaxrl_select.train.objective import Batch, Cursor, Figures, Row
from jaxrl_select.train.reference import Reference
from jaxrl_select.train.rollouts import Group, describe
from jaxrl_select.train.settings import DapoSettings

_LARGEST_ROUND = 4  # in batches


class PolicyGradient:
    """Each batch is `size` groups, sampled from the current weights.

    Args:
        rewarder: Stands in for the task's reward.
        reference: What `settings.kl` holds the policy near.
        order: Makes the endless stream of examples from `train` and `seed`.
    """

    def __init__(
        self,
        task: Task,
        player: Player,
        train: Sequence[Row],
        validation: Sequence[Row],
        settings: DapoSettings,
        *,
        size: int,
        seed: int,
        rewarder: Rewarder | None = None,
        reference: Reference | None = None,
        order: Order = shuffled,
    ):
        if bool(settings.kl) != bool(reference):
            raise ValueError("a KL loss and a reference go together")
        self._reward, self._totals = (rewarder.reward, rewarder.totals) if rewarder else (task.reward, dict)
        self._logged: Mapping[str, float] = {}
        self._task, self._player, self._validation, self._settings = task, player, validation, settings
        self._stream, self._size, self._seed, self._reference = order(train, seed), size, seed, reference
        self._sampling = Sampling(settings.temperature, settings.top_p, settings.top_k)
        self._loss = PolicyLoss(self._sampling, settings.clip_low, settings.clip_high, settings.dual_clip, settings.kl)

    def batch(self, model: Model, cursor: Cursor) -> Batch:
        position, expected_share = int(cursor.get("position", 0)), cursor.get("kept_share", 1.0)
        played, rounds = self._sample(model.sampler(), position, expected_share)
        usable = [group for group in played if self._usable(group)]
        kept, share = usable[: self._size], len(usable) / len(played)
        figures = {"groups": len(played), "kept_groups": len(kept), "surplus_groups": len(usable) - len(kept)}
        # Only without dynamic sampling can all advantages be 0. A step on those would be weight decay alone.
        learns = any(rollout.advantage for group in kept for rollout in group.rollouts)
        return Batch(
            self._readouts(model, kept) if learns else [],
            self._loss,
            {"position": position + len(played), "kept_share": (expected_share + share) / 2},
            {**describe(played), **figures, "kept_share": share, "rounds": rounds, **self._spent()},
            self._settings.updates_per_batch,
            [group.rows(group in kept) for group in sorted(played, key=lambda group: group not in kept)],
            "" if learns else _explain(played),
        )

    def validate(self, model: Model) -> Figures:
        """One greedy episode of each validation example."""
        if not (rows := self._validation):
            return {}
        return describe(self._play(model.sampler(), rows, range(len(rows)), Sampling(0.0), 1)) | self._spent()

    def _spent(self) -> Figures:
        """By how much the rewarder's totals have grown since they were last logged."""
        before, self._logged = self._logged, dict(self._totals())
        return {name: total - before.get(name, 0) for name, total in self._logged.items()}

    def _sample(self, sampler: Sampler, position: int, expected_share: float) -> tuple[list[Group], int]:
        """Plays fresh prompts until enough groups are usable or the rounds run out. Also returns how many it took."""
        played: list[Group] = []
        found = rounds = 0
        while found < self._size and rounds < self._settings.max_rounds:
            # Few large rounds keep the slots fuller than many small ones, so a round draws what should fill the batch.
            share = (found + expected_share * self._size) / (len(played) + self._size)
            count = min(int((self._size - found) / max(share, 1e-3)), _LARGEST_ROUND * self._size)
            at = range(position + len(played), position + len(played) + count)
            groups = self._play(sampler, [self._stream[i] for i in at], at, self._sampling, self._settings.group)
            played += groups
            found += sum(map(self._usable, groups))
            rounds += 1
        return played, rounds

    def _usable(self, group: Group) -> bool:
        if self._settings.dynamic_sampling:
            return group.informative
        return any(rollout.reward for rollout in group.rollouts)

    def _play(self, sampler: Sampler, rows: Sequence[Row], at: range, sampling: Sampling, n: int) -> list[Group]:
        examples, rewards = [self._task.example(row) for row in rows], dict[int, Any]()

        def on_end(example: Any, episode: Episode) -> None:
            rewards[id(episode)] = self._reward(example, episode.turns)

        def settled(episode: Episode) -> Any:
            return reward() if callable(reward := rewards[id(episode)]) else reward

        played = self._player.play(sampler, examples, [(self._seed, i) for i in at], sampling, n, on_end)
        return [Group(row, episodes, list(map(settled, episodes))) for row, episodes in zip(rows, played, strict=True)]

    def _readouts(self, model: Model, groups: Sequence[Group]) -> list[scoring.Readout]:
        readouts = [
            scoring.Readout.predicting(
                r.episode.tokens, r.episode.sampled, advantage=r.advantage, sampled_logprob=r.episode.logprobs
            )
            for group in groups
            for r in group.rollouts
            if r.reward
        ]
        more = {}
        if self._reference:
            more["reference_logprob"] = self._reference.logprobs(readouts, self._sampling.temperature)
        if self._settings.updates_per_batch > 1:
            reader = scoring.LogProbabilities(self._sampling)
            more["old_logprob"] = scoring.read(model.config, model.params, readouts, reader, model.settings)
        return [
            dataclasses.replace(readout, data={**readout.data, **{name: values[i] for name, values in more.items()}})
            for i, readout in enumerate(readouts)
        ]


def _explain(groups: Sequence[Group]) -> str:
    scores = Counter(f"scored {r.reward.score:g}" if r.reward else "had no reward" for g in groups for r in g.rollouts)
    tally = ", ".join(f"{count} {outcome}" for outcome, count in scores.most_common(4))
    return (
        f"in none of {len(groups)} groups did two episodes score differently ({tally}). If the model always fails, "
        "start a new work folder with a warm start or more reply tokens; if it always succeeds, with harder examples"
    )
