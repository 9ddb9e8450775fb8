"""Single questions to a model that is not being trained: a judge, a grader, a writer, or one under evaluation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from jaxrl_select.chat.tool_calls import outside_reasoning
from jaxrl_select.chat.types import Message
from jaxrl_select.data.records import located
from jaxrl_select.errors import UserError

T = TypeVar("T")


@dataclass(frozen=True)
class Prompt(Generic[T]):
    """One question, and how to read its reply.

    Attributes:
        parse: Reads the reply, less its reasoning. If it raises `ValueError`, the question is asked again.
        form: The JSON schema of an object, to which the reply is held where the model allows that. Its properties are
            filled in order, and each is a string, a boolean, or has an `enum`.
        max_tokens: Of the reply, reasoning included.
        seed: Tells apart samples of the same messages.
        forks: Offsets in the last message at which later prompts will branch off. A local model keeps its state there.
    """

    messages: Sequence[Message]
    parse: Callable[[str], T]
    form: Mapping[str, Any] | None = None
    max_tokens: int = 1024
    temperature: float = 0.0
    seed: int = 0
    forks: tuple[int, ...] = ()

    def read(self, text: str, completion_tokens: int, finished: bool, model: str, closed: bool = False) -> "Answer[T]":
        """`closed` says that a reply which reached the token limit still had its form completed for it."""
        try:
            with located("unreadable reply" if finished else "reply cut off at the token limit"):
                if self.form and not (finished or closed):
                    raise ValueError("any object in it may be a draft or a quotation")
                return Answer(self.parse(outside_reasoning(text).strip()), text, completion_tokens, finished, model)
        except UserError as error:
            return Answer(None, text, completion_tokens, finished, model, str(error))

    def after(self, unreadable: int) -> Sequence[Message]:
        """The messages after so many unreadable replies. The same ones would get the same reply at temperature 0."""
        if not unreadable:
            return self.messages
        *earlier, last = self.messages
        reminder = f"Attempt {unreadable + 1}: the last reply could not be read. Be brief, and keep to the format."
        return [*earlier, {**last, "content": f"{last['content']}\n\n{reminder}"}]


@dataclass(frozen=True)
class Answer(Generic[T]):
    """What came of a prompt.

    Attributes:
        value: What `parse` returned, or None if no reply could be had or read. Then `failure` is "kind: detail".
        text: The last reply, with any reasoning in `<think>` tags.
        completion_tokens: The length of that reply.
        finished: Whether it stopped by itself, not at the token limit.
        model: The model that the reply names.
    """

    value: T | None
    text: str = ""
    completion_tokens: int = 0
    finished: bool = True
    model: str = ""
    failure: str = ""


@dataclass
class Usage:
    """Running totals. Every attempt is a request and spends tokens; an answer from the cache spends none."""

    requests: int = 0
    cached: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0


class Respondent(Protocol):
    """A local model or an endpoint."""

    @property
    def identity(self) -> Mapping[str, Any]:
        """All that decides its replies, as JSON for a provenance. It holds no secret and no local path."""

    @property
    def usage(self) -> Usage: ...

    def cache_share(self, tokens: int) -> float:
        """How much of a local model's prefix cache a span of so many tokens takes. 0 for an endpoint."""

    def ask(self, prompts: Sequence[Prompt[T]]) -> list[Answer[T]]:
        """An answer for each prompt. Give many at once: they run side by side, and locally share their prefixes.

        Raises `Outage` where asking again cannot help, as with a wrong key, or a server that answers nothing.
        """

    def start(self, prompts: Sequence[Prompt[T]]) -> Callable[[], list[Answer[T]]]:
        """`ask` without waiting. The returned function waits for the answers.

        Meanwhile an endpoint works in the background, and a local model gathers prompts to answer together.
        """
