"""HotpotQA rows (Yang et al. 2018), in the authors' schema or the hub's columnar one."""

import re
from collections.abc import Iterable
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from jaxrl_select.data_prep.question import Passage, Question, Unusable, mentions, words

_HUB_COLUMNS = {"supporting_facts": ("title", "sent_id"), "context": ("title", "sentences")}


class _Row(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str = Field(validation_alias=AliasChoices("id", "_id"))
    question: str
    answer: str
    type: str = "unknown"
    supporting_facts: list[tuple[str, int]]
    context: list[tuple[str, list[str]]] = []  # some public copies leave it out of a few rows

    @field_validator(*_HUB_COLUMNS, mode="before")
    @classmethod
    def _pairs_from_columns(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, dict):
            return value
        names = _HUB_COLUMNS[str(info.field_name)]
        left, right = (value.get(name) for name in names)
        if not (isinstance(left, list) and isinstance(right, list) and len(left) == len(right)):
            raise ValueError(f"{' and '.join(names)} must be lists of one length")
        return list(zip(left, right, strict=True))


def parse_hotpotqa(fields: dict[str, Any]) -> Question:
    """Raises ValueError for a row of another shape, and Unusable for one whose content does not hold together."""
    row = _Row.model_validate(fields)
    text, answer = _tidy(row.question), _tidy(row.answer)
    if not text or not answer:
        raise Unusable("empty question or answer")
    evidence = _resolve(row)
    titles = _unique(passage.title for passage in evidence)
    candidates = _candidates(answer, titles) if row.type == "comparison" else []
    return Question(
        id=row.id,
        # 2WikiMultiHopQA uses the same schema, with its knowledge triples added.
        source="2wikimultihopqa" if "evidences" in fields else "hotpotqa",
        task_type=row.type,
        text=text,
        # "Sir Francis Nethersole" is answered by "Francis Nethersole", if that is how the question offers him.
        answers=_unique([answer, *(name for name in candidates[:1] if mentions(text, name))]),
        evidence=evidence,
        nearby_titles=_unique(name for title, _ in row.context if (name := _page_name(title)) not in titles),
        wrong_answers=tuple(candidates[1:]),
    )


def _resolve(row: _Row) -> tuple[Passage, ...]:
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
        evidence.append(Passage(_page_name(title), _tidy(sentences[index])))
    return tuple(evidence)


def _candidates(answer: str, titles: tuple[str, ...]) -> list[str]:
    """The two things compared, the chosen one first; empty if the answer is neither, as in "what do they share?"."""
    if len(titles) != 2:
        return []
    said = set(words(answer))
    overlap = {title: len(said & set(words(title))) / max(len(said | set(words(title))), 1) for title in titles}
    chosen, other = sorted(titles, key=lambda title: -overlap[title])
    return [chosen, other] if overlap[chosen] >= 1 / 3 and overlap[chosen] > overlap[other] else []


def _page_name(title: str) -> str:
    """A title without Wikipedia's disambiguation: "Curve (band)" is "Curve"."""
    return re.sub(r"(?<=\S) \([^()]*\)$", "", _tidy(title))


def _tidy(text: str) -> str:
    return " ".join(text.split())


def _unique(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
