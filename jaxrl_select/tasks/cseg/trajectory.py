"""What is graded: a question, the pool of documents that was retrieved for it, and an answer that cites them."""

from collections.abc import Hashable
from datetime import date
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeInt, field_validator

from jaxrl_select.tasks.cseg.hierarchy import ALIASES, TYPE_LABELS
from jaxrl_select.tasks.selectbench.example import Text


def _as_text(value: Any) -> Any:
    """A null is empty, and Parquet has a type of its own for times."""
    return "" if value is None else str(value) if isinstance(value, date) else value


_MaybeText = Annotated[str, BeforeValidator(_as_text)]


class Document(BaseModel):
    """One search result. `number` is what an answer cites; without one, that is its place in the pool, from 1."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    number: NonNegativeInt | None = None
    title: _MaybeText = ""
    site: _MaybeText = Field("", validation_alias=AliasChoices("site", "source"))
    url: _MaybeText = ""
    authority: _MaybeText = ""
    published: _MaybeText = Field("", validation_alias=AliasChoices("published", "date"))
    content: _MaybeText


class Trajectory(BaseModel):
    """The plain form.

    Attributes:
        answer: Without the policy's reasoning.
        type: One of the nine types or the tenth, where the trajectory is labelled.
        construction: What its builder knows, such as each document's root. No model-backed grader is shown it.
        tool_text: The search results exactly as a log had them, which is what the authors' prompts expect.
    """

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    id: Text
    question: Text
    documents: tuple[Document, ...]
    answer: str
    type: str | None = None
    construction: dict[str, Any] | None = None
    tool_text: str | None = None

    @field_validator("type")
    @classmethod
    def _known_type(cls, name: str | None) -> str | None:
        if name is not None and (name := ALIASES.get(name, name)) not in TYPE_LABELS:
            raise ValueError(f"must be one of {', '.join(TYPE_LABELS)}, not {name!r:.60}")
        return name

    @property
    def numbered(self) -> list[tuple[int, Document]]:
        """Each document with the number that cites it. A log of several searches may use a number twice."""
        return [
            (place if document.number is None else document.number, document)
            for place, document in enumerate(self.documents, start=1)
        ]

    @property
    def pool(self) -> Hashable:
        """Equal for the answers to one question from the same documents."""
        return self.question, self.documents

    def row(self) -> dict[str, Any]:
        """As it is stored."""
        return self.model_dump(mode="json", exclude_none=True)
