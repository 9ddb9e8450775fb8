"""The answer task: the search has been made, and the policy writes only the final answer."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jaxrl_select.chat.tool_calls import outside_reasoning
from jaxrl_select.chat.types import Message, Tool, Turn
from jaxrl_select.errors import UserError
from jaxrl_select.tasks.cseg import web_docs
from jaxrl_select.tasks.cseg.citations import DEFAULT_PATTERN
from jaxrl_select.tasks.cseg.lines import document_line, one_line
from jaxrl_select.tasks.cseg.reading import trajectory_of
from jaxrl_select.tasks.cseg.references import references_of
from jaxrl_select.tasks.cseg.rules import facts_of
from jaxrl_select.tasks.cseg.trajectory import Trajectory
from jaxrl_select.tasks.protocol import Reward
from jaxrl_select.tasks.selectbench.matching import MATCHERS
from jaxrl_select.tasks.selectbench.phrases import TOOL_NAME
from jaxrl_select.tasks.selectbench.task import SEARCH_TOOL

NAME = "cseg_answers"
SYSTEM_PROMPT = (
    "Answer the question from the search results, without searching again. "
    "After each claim, cite the documents that it rests on as [citation:N], where N is a document's number."
)
_LAYOUTS = ("web_doc", "lines")


@dataclass(frozen=True)
class Prefix:
    """A question with its pool.

    Attributes:
        trajectory: Its answer, if it has one, is there to be imitated.
        references: The spellings of the right answer, where it is known.
    """

    trajectory: Trajectory
    references: Sequence[str] = ()

    def answered(self, turn: Turn) -> Trajectory:
        """What a grader is shown. A reply that was cut off is no answer, since its end might have spoilt it."""
        answer = outside_reasoning(turn.text).strip() if turn.finished else ""
        return self.trajectory.model_copy(update={"answer": answer, "type": None})

    def is_correct(self, turn: Turn) -> bool | None:
        """Whether the answer affirms a reference. None if there is none."""
        uncited, matcher = re.sub(DEFAULT_PATTERN, " ", self.answered(turn).answer), MATCHERS["clause"]
        found = (matcher.affirms(uncited, each, names=self.references) for each in self.references)
        return any(found) if self.references else None


@dataclass(frozen=True)
class AnswerTask:
    """The task, as `jaxrl_select.tasks.protocol.Task` describes it. Its own reward is the outcome check.

    Attributes:
        layout: `web_doc` is the released conversation, with a tool call and its result. `lines` is one message with a
            line for each document, which takes less than half the tokens.
    """

    layout: str = "web_doc"
    system_prompt: str = SYSTEM_PROMPT

    def __post_init__(self) -> None:
        if self.layout not in _LAYOUTS:
            raise UserError(f"Unknown layout {self.layout!r}: choose {' or '.join(_LAYOUTS)}.")

    @property
    def tools(self) -> Sequence[Tool]:
        return (SEARCH_TOOL,) if self.layout == "web_doc" else ()

    def example(self, row: Mapping[str, Any]) -> Prefix:
        """A trajectory in either form. It needs neither an answer nor an id."""
        defaults = {key: default for key, default in (("id", "unnamed"), ("answer", "")) if row.get(key) is None}
        trajectory = trajectory_of({**row, **defaults})
        if not trajectory.documents:
            raise ValueError("has no documents to answer from; a tool's messages must hold [web_doc N begin] blocks")
        facts = facts_of(trajectory)
        return Prefix(trajectory, references_of(row) or (facts.positions[0].values if facts else ()))

    def opening(self, example: Prefix) -> Sequence[Message]:
        trajectory = example.trajectory
        system = [{"role": "system", "content": self.system_prompt}] if self.system_prompt else []
        if self.layout == "lines":
            # The question comes first, so that each document is read in its light.
            lines = [one_line(trajectory.question), *(document_line(*each) for each in trajectory.numbered)]
            return [*system, {"role": "user", "content": "\n".join(lines)}]
        call = {"name": TOOL_NAME, "arguments": {"query": trajectory.question}}
        return [
            *system,
            {"role": "user", "content": trajectory.question},
            {"role": "assistant", "content": "", "tool_calls": [{"type": "function", "function": call}]},
            {"role": "tool", "content": trajectory.tool_text or web_docs.render(trajectory.numbered)},
        ]

    def respond(self, example: Prefix, turns: Sequence[Turn]) -> Sequence[Message]:
        return []

    def reward(self, example: Prefix, turns: Sequence[Turn]) -> Reward | None:
        correct = example.is_correct(turns[-1])
        return None if correct is None else Reward(float(correct), float(correct), {"correct": float(correct)})

    def demonstration(self, example: Prefix) -> Sequence[Message] | None:
        if not (answer := example.trajectory.answer):
            return None
        frozen = [{**message, "weight": 0} for message in self.opening(example)]
        return [*frozen, {"role": "assistant", "content": answer}]
