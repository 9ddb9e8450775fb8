"""Training a generative grader: one question for each node of a trajectory, and a reward that checks its verdict."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from jaxrl_select.chat.tool_calls import outside_reasoning
from jaxrl_select.chat.types import Message, Tool, Turn
from jaxrl_select.tasks.cseg.generative import read_decision
from jaxrl_select.tasks.cseg.prompts import Prompts, Question
from jaxrl_select.tasks.cseg.trajectory import Trajectory
from jaxrl_select.tasks.protocol import Reward

RECALL = "recall/"
"""Begins the name of a reward's part that says whether a cell's example was answered rightly."""


@dataclass(frozen=True)
class Case:
    """One node, with its gold verdict.

    Attributes:
        id: Equal for the copies that balancing makes.
        subject: A trajectory, or the finished prompt of a released layer example.
        reason: For the verdict, where whoever labelled it gave one.
    """

    id: str
    node: str
    verdict: str
    subject: Trajectory | Sequence[Message]
    reason: str = ""

    @classmethod
    def of(cls, trajectory: Trajectory, node: str, verdict: str, reason: str = "") -> "Case":
        return cls(f"{trajectory.id}:{node}", node, verdict, trajectory, reason)

    @property
    def cell(self) -> str:
        return f"{self.node}:{self.verdict}"

    @property
    def pool(self) -> Hashable:
        return self.subject.pool if isinstance(self.subject, Trajectory) else self.id

    @property
    def lineage(self) -> tuple[Hashable, ...]:
        """Ever longer beginnings of its prompt that other cases share: the question, the pool, the answer."""
        subject = self.subject
        return (subject.question, subject.pool, subject.id) if isinstance(subject, Trajectory) else (self.id,)

    def question(self, prompts: Prompts) -> Question:
        subject = self.subject
        return prompts.question(subject, self.node) if isinstance(subject, Trajectory) else Question(list(subject))

    def row(self) -> dict[str, Any]:
        """As the trainer takes it."""
        return {"id": self.id, "case": self}


def verdict_in(node: str, reply: str, finished: bool) -> str | None:
    """As the grader reads a reply. In one that was cut off, any object may be a draft, so it has no verdict."""
    try:
        return read_decision(node, outside_reasoning(reply)).verdict if finished else None
    except ValueError:
        return None


@dataclass(frozen=True)
class NodeTask:
    """The reward is +1 for the gold verdict, 0 for another of the node's, and -1 for anything else.

    Attributes:
        traces: The assistant's message to imitate, by the id of its case.
    """

    prompts: Prompts
    traces: Mapping[str, Message] = field(default_factory=dict)
    tools: Sequence[Tool] = ()

    def example(self, row: Mapping[str, Any]) -> Case:
        return row["case"]

    def opening(self, case: Case) -> Sequence[Message]:
        return case.question(self.prompts).messages

    def respond(self, case: Case, turns: Sequence[Turn]) -> Sequence[Message]:
        return []

    def reward(self, case: Case, turns: Sequence[Turn]) -> Reward:
        verdict = verdict_in(case.node, turns[-1].text, turns[-1].finished)
        right = float(verdict == case.verdict)
        value = -1.0 if verdict is None else right
        parts = {"right": right, "unreadable": float(verdict is None), RECALL + case.cell: right}
        return Reward(value, value, parts, {"gold": case.verdict})

    def demonstration(self, case: Case) -> Sequence[Message] | None:
        return [*self.opening(case), self.traces[case.id]] if case.id in self.traces else None
