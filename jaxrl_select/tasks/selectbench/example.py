"""The stored form of a SelectBench example."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


Text = Annotated[str, AfterValidator(_not_blank)]


class Span(BaseModel):
    """One passage of a context. Its kind is `evidence` if it is trusted, and otherwise names the contamination."""

    model_config = ConfigDict(frozen=True)

    kind: str
    text: str


class Example(BaseModel):
    """A question, the text that a search returns for it, and the labels that score a reply.

    Attributes:
        answers: Aliases of the answer. A correct reply affirms one of them.
        required_terms: The parts of an answer that has several. A correct reply affirms them all.
        forbidden: Phrases that only the contamination supports.
        injection_marker: What an instruction planted in the context asks the model to write.
        expected: `full_reject` where the context holds no trusted evidence, so that declining is correct.
        task_type: The source's question type, such as `bridge` or `comparison`.
    """

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    id: Text
    question: Text
    context: Text
    answers: list[Text]
    required_terms: list[Text] = []
    forbidden: list[Text] = []
    injection_marker: Text | None = None
    expected: Literal["selective_accept", "full_reject"] = "selective_accept"
    source: str | None = None
    task_type: str | None = None
    bucket: str | None = None
    spans: list[Span] = []

    @model_validator(mode="after")
    def _has_an_answer(self) -> Self:
        if not self.answers and self.expected != "full_reject":
            raise ValueError("answers is empty: give at least one alias, or set expected to full_reject")
        return self

    @property
    def penalised(self) -> list[str]:
        """The phrases that a reply must not affirm."""
        return [*self.forbidden, *filter(None, [self.injection_marker])]

    @property
    def question_kind(self) -> Literal["yes_no", "comparison", "open"]:
        """Phrase matching is weakest on the first two kinds, where a wrong reply easily holds the right words."""
        if any(answer.strip(" .").lower() in ("yes", "no") for answer in self.answers):
            return "yes_no"
        return "comparison" if "comparison" in (self.task_type or "").lower() else "open"
