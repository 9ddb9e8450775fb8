"""HotpotQA (Yang et al. 2018) and 2WikiMultiHopQA (Ho et al. 2020), which took over its schema."""

import json
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from jaxrl_select.data_prep import flashrag
from jaxrl_select.data_prep.pages import distractors, page_name, safe_aliases, tidy, unique, wording
from jaxrl_select.data_prep.question import Fact, Passage, Question, Unusable, mentions, words

HOTPOTQA, TWO_WIKI = "hotpotqa", "2wikimultihopqa"
_TWO_WIKI_TYPES = ("compositional", "inference", "bridge_comparison")
_SECOND_COLUMN = {"supporting_facts": "sent_id", "context": "sentences"}


class HotpotRow(BaseModel):
    """A row in the authors' schema, the hub's columnar one, or FlashRAG's. Only its shape is checked.

    Attributes:
        context: Every paragraph, as a title and sentences. Some public copies leave it out of a few rows.
        evidences: 2WikiMultiHopQA's knowledge triples.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str = Field(validation_alias=AliasChoices("id", "_id"))
    question: str
    answer: str
    answer_aliases: list[str] = []
    type: str = "unknown"
    supporting_facts: list[tuple[str, int]] = []
    context: list[tuple[str, list[str]]] = []
    evidences: list[tuple[str, str, str]] = []

    @property
    def answers(self) -> list[str]:
        return [self.answer, *self.answer_aliases]

    @model_validator(mode="before")
    @classmethod
    def _unwrap(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return flashrag.unwrap(fields)

    @field_validator("supporting_facts", "context", "evidences", mode="before")
    @classmethod
    def _as_the_authors_have_it(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, str):  # Parquet has no list of mixed types, so some copies store these as JSON text
            value = json.loads(value)
        if not isinstance(value, dict) or info.field_name not in _SECOND_COLUMN:
            return value
        second = "content" if "content" in value else _SECOND_COLUMN[info.field_name]
        left, right = value.get("title"), value.get(second)
        if not (isinstance(left, list) and isinstance(right, list) and len(left) == len(right)):
            raise ValueError(f"title and {second} must be lists of one length")
        return list(zip(left, right, strict=True))


def source_of(fields: dict[str, Any]) -> str:
    """Which of the two an unwrapped row is from. FlashRAG drops 2Wiki's triples, but calls its sentences `content`."""
    has_content = isinstance(fields.get("context"), dict) and "content" in fields["context"]
    return TWO_WIKI if "evidences" in fields or has_content or fields.get("type") in _TWO_WIKI_TYPES else HOTPOTQA


def parse_hotpotqa(fields: dict[str, Any]) -> Question:
    """Raises ValueError for a row of another shape, and Unusable for one whose content does not hold together."""
    row, source = HotpotRow.model_validate(fields), source_of(flashrag.unwrap(fields))
    text, answers = wording(row.question, row.answers)
    evidence = _resolve(row)
    candidates = _candidates(row, unique(passage.title for passage in evidence))
    nearby = distractors(((title, sentences[0]) for title, sentences in row.context if sentences), evidence)
    # "Sir Francis Nethersole" is answered by "Francis Nethersole", if that is how the question offers him.
    offered = [name for name in candidates[:1] if mentions(text, name)]
    return Question(
        id=flashrag.row_id(fields, source, row.id),
        source=source,
        task_type=row.type,
        text=text,
        answers=unique([*safe_aliases(answers, text, evidence), *offered]),
        evidence=evidence,
        nearby_titles=tuple(passage.title for passage in nearby),
        wrong_answers=tuple(candidates[1:]),
        distractors=nearby,
        facts=tuple(Fact(*map(tidy, triple)) for triple in row.evidences),
    )


def _resolve(row: HotpotRow) -> tuple[Passage, ...]:
    """Exactly the sentences that the supporting facts name. Any stand-in would be evidence for nothing."""
    if not row.supporting_facts:
        raise Unusable("no supporting facts")
    evidence = []
    for title, index in dict.fromkeys(row.supporting_facts):
        paragraphs = {tuple(sentences) for name, sentences in row.context if name == title}
        if not paragraphs:
            raise Unusable("supporting paragraph is missing")
        if len(paragraphs) > 1:
            raise Unusable("supporting title names several paragraphs")
        (sentences,) = paragraphs
        if not 0 <= index < len(sentences):
            raise Unusable("supporting sentence index is out of range")
        if not sentences[index].strip():
            raise Unusable("supporting sentence is empty")
        evidence.append(Passage(page_name(title), tidy(sentences[index])))
    return tuple(evidence)


def _candidates(row: HotpotRow, titles: tuple[str, ...]) -> list[str]:
    """The two things compared, the chosen one first; empty if the answer is neither, as in "what do they share?"."""
    if row.type == "bridge_comparison":  # two films, say, and their two directors
        titles = tuple(title for title in titles if mentions(row.question, title))
    if "comparison" not in row.type or len(titles) != 2:
        return []
    said = set(words(page_name(row.answer)))
    overlap = {title: len(said & set(words(title))) / max(len(said | set(words(title))), 1) for title in titles}
    chosen, other = sorted(titles, key=lambda title: -overlap[title])
    return [chosen, other] if overlap[chosen] >= 1 / 3 and overlap[chosen] > overlap[other] else []
