"""A grader as the answer policy's reward: (label - 1) / 6, as in Zhao et al. (arXiv 2610.17827)."""

import functools
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from jaxrl_select.chat.types import Turn
from jaxrl_select.errors import Outage
from jaxrl_select.tasks.cseg.answering import Prefix
from jaxrl_select.tasks.cseg.citations import Citations
from jaxrl_select.tasks.cseg.gate import CitationGate
from jaxrl_select.tasks.cseg.grading import Grader, Judgment
from jaxrl_select.tasks.cseg.hierarchy import LABELS, Routing
from jaxrl_select.tasks.cseg.rules import RuleGrader
from jaxrl_select.tasks.cseg.trajectory import Trajectory
from jaxrl_select.tasks.protocol import Pending, Reward
from jaxrl_select.tasks.selectbench.judge import PATIENCE


def reward_of(judgment: Judgment, *, dense: bool = True) -> Reward | None:
    """None if it is ungraded. If `dense`, the value follows the expected label where there is one; the score never."""
    if (label := judgment.label) is None:
        return None
    expected = judgment.expected_label
    value = expected if dense and expected is not None else label
    return Reward(_scaled(value), _scaled(label), {"label": label}, {"path": " ".join(judgment.path)})


def _scaled(label: float) -> float:
    return (label - LABELS[0]) / (LABELS[-1] - LABELS[0])


class Watched:
    """A grader that grades equal answers once, keeps count, and raises `Outage` when it has stopped giving labels."""

    def __init__(self, grader: Grader):
        self._grader, self._failures_in_a_row = grader, 0
        self.counts: Counter[str] = Counter()

    @property
    def routing(self) -> Routing:
        return self._grader.routing

    @property
    def identity(self) -> Mapping[str, Any]:
        """A server that comes back on another node or port is the same grader."""
        identity = dict(self._grader.identity)
        if isinstance(model := identity.get("model"), Mapping):
            identity["model"] = {key: value for key, value in model.items() if key != "endpoint"}
        return identity

    def grade(self, trajectories: Sequence[Trajectory]) -> list[Judgment]:
        keys: list[Hashable] = [(each.pool, each.tool_text, each.answer) for each in trajectories]
        distinct = dict(zip(keys, trajectories, strict=True))
        judged = dict(zip(distinct, self._grader.grade(list(distinct.values())), strict=True))
        self.counts["repeated"] += len(keys) - len(distinct)
        for judgment in judged.values():
            self._count(judgment)
        return [judged[key] for key in keys]

    def _count(self, judgment: Judgment) -> None:
        kind = "/".join(judgment.failure.split(": ")[:2])
        self.counts[f"failures/{kind}" if kind else "graded"] += 1
        self.counts["completion_tokens"] += judgment.completion_tokens
        self._failures_in_a_row = self._failures_in_a_row + 1 if kind else 0
        # The gate still gives labels, so the work would otherwise go on without the grader.
        if self._failures_in_a_row >= PATIENCE:
            raise Outage(f"the grader gave no label {PATIENCE} times in a row; the last time, {judgment.failure}")


class GradedReward:
    """A `Rewarder` for the answer task, behind the citation gate.

    Attributes:
        grader: The given one as it is asked: through the gate, and watched.
    """

    def __init__(self, grader: Grader, *, dense: bool = True, citations: Citations | None = None):
        self._watched, self._dense = Watched(grader), dense
        self.grader = CitationGate(self._watched, citations or Citations())
        self._rules = RuleGrader(grader.routing, citations)
        self._begin_round()

    def rewards(self, trajectories: Sequence[Trajectory]) -> list[Reward | None]:
        """For answered trajectories, in one call. `reward_of` on `grader.grade` is the same, and shows any failure."""
        return [reward_of(judgment, dense=self._dense) for judgment in self.grader.grade(trajectories)]

    def reward(self, example: Prefix, turns: Sequence[Turn]) -> Pending:
        """The first of a round's functions to be called grades all its answers, so that they share their pools."""
        trajectory, place, graded = example.answered(turns[-1]), len(self._waiting), self._graded
        self._waiting.append(trajectory)

        def wait() -> Reward | None:
            if not (reward := graded()[place]):
                return None
            # These cost next to nothing, and part from the label when the policy learns to fool its grader.
            checks = {"rules_label": self._rules.grade([trajectory])[0].label, "correct": example.is_correct(turns[-1])}
            parts = {name: float(value) for name, value in checks.items() if value is not None}
            return Reward(reward.value, reward.score, {**reward.parts, **parts}, reward.notes)

        return wait

    def totals(self) -> dict[str, float]:
        return {f"grader/{name}": count for name, count in self._watched.counts.items()}

    def _begin_round(self) -> None:
        waiting: list[Trajectory] = []

        def graded() -> list[Reward | None]:
            self._begin_round()
            return self.rewards(waiting)

        self._waiting = waiting
        self._graded: Callable[[], list[Reward | None]] = functools.cache(graded)
