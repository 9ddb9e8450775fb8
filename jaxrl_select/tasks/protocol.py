"""What the trainer needs from a task. A user's own class needs these members and no base class."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from jaxrl_select.chat.types import Message, Tool, Turn

Example = TypeVar("Example")
Example_contra = TypeVar("Example_contra", contravariant=True)


@dataclass(frozen=True)
class Reward:
    """An episode's worth.

    Attributes:
        value: What the policy is trained on, after any shaping.
        score: The outcome before shaping. Dynamic sampling drops a group whose scores are all equal.
        parts: Figures to log, each averaged over the episodes that have it.
        notes: Words to keep beside the episode in `rollouts/`, such as a judge's reason.
    """

    value: float
    score: float
    parts: Mapping[str, float] = field(default_factory=dict)
    notes: Mapping[str, str] = field(default_factory=dict)


Pending = Callable[[], Reward | None]
"""A reward that is being computed elsewhere. It is called once the round's sampling is over, and waits."""


class Task(Protocol[Example]):
    """Examples, an episode of any number of turns with its tools, and a reward."""

    @property
    def tools(self) -> Sequence[Tool]:
        """The tools that the model is told about."""

    def example(self, row: Mapping[str, Any]) -> Example:
        """Checks a stored row. Raises `ValueError` with the cause; the caller adds the file and row."""

    def opening(self, example: Example) -> Sequence[Message]:
        """The messages before the model's first turn."""

    def respond(self, example: Example, turns: Sequence[Turn]) -> Sequence[Message]:
        """The messages that follow the model's latest turn. None at all ends the episode."""

    def reward(self, example: Example, turns: Sequence[Turn]) -> Reward | Pending | None:
        """The episode's reward, or None where it could not be computed. It is called as soon as the episode ends."""

    def demonstration(self, example: Example) -> Sequence[Message] | None:
        """A whole conversation to imitate, opening included, or None where this example has none."""


class Rewarder(Protocol[Example_contra]):
    """What gives the rewards in a task's place, at a cost worth logging."""

    def reward(self, example: Example_contra, turns: Sequence[Turn]) -> Reward | Pending | None: ...

    def totals(self) -> Mapping[str, float]:
        """Running counts. Each step logs by how much they grew."""
