"""MuSiQue (Trivedi et al. 2022), in the authors' schema or FlashRAG's."""

import re
from typing import Any

from pydantic import BaseModel, ConfigDict

from jaxrl_select.data_prep import flashrag
from jaxrl_select.data_prep.pages import distractors, page_name, safe_aliases, sentences, tidy, wording
from jaxrl_select.data_prep.question import Fact, Passage, Question, Unusable, mentions

MUSIQUE = "musique"


class _Paragraph(BaseModel):
    idx: int
    title: str
    paragraph_text: str
    is_supporting: bool = True


class _Step(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    question: str
    answer: str
    paragraph_support_idx: int | None = None
    support_paragraph: _Paragraph | None = None  # FlashRAG keeps it here, and drops the others


class _Row(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str
    question: str
    answer: str
    answer_aliases: list[str] = []
    answerable: bool = True
    paragraphs: list[_Paragraph] = []
    question_decomposition: list[_Step]


def parse_musique(fields: dict[str, Any]) -> Question:
    """Raises ValueError for a row of another shape, and Unusable for one whose content does not hold together."""
    row = _Row.model_validate(flashrag.unwrap(fields))
    text, answers = wording(row.question, [row.answer, *row.answer_aliases])
    if not row.answerable:
        raise Unusable("the source marks the question as unanswerable")
    if not (steps := row.question_decomposition):
        raise Unusable("no supporting facts")
    evidence = tuple(dict.fromkeys(passage for step in steps for passage in _resolve(step, row.paragraphs)))
    others = (paragraph for paragraph in row.paragraphs if not paragraph.is_supporting)
    nearby = distractors(((other.title, next(sentences(other.paragraph_text), "")) for other in others), evidence)
    # FlashRAG does not say which of its answers is the source's own, but the last step does.
    own_first = sorted(answers, key=lambda answer: answer != tidy(steps[-1].answer))
    return Question(
        id=flashrag.row_id(fields, MUSIQUE, row.id),
        source=MUSIQUE,
        task_type=f"{len(steps)}hop",
        text=text,
        answers=safe_aliases(own_first, text, evidence),
        evidence=evidence,
        nearby_titles=tuple(passage.title for passage in nearby),
        distractors=nearby,
        facts=tuple(_fact(step, steps) for step in steps),
    )


def _resolve(step: _Step, paragraphs: list[_Paragraph]) -> list[Passage]:
    """Every sentence of the step's paragraph that holds the step's answer.

    MuSiQue marks no sentences. To choose among these would risk keeping one that supports nothing.
    """
    found = [paragraph for paragraph in paragraphs if paragraph.idx == step.paragraph_support_idx]
    if len(found) > 1:
        raise Unusable("supporting index names several paragraphs")
    if not (paragraph := found[0] if found else step.support_paragraph) or not paragraph.is_supporting:
        raise Unusable("supporting paragraph is missing")
    holding = [sentence for sentence in sentences(paragraph.paragraph_text) if mentions(sentence, step.answer)]
    if not holding:
        raise Unusable("no supporting sentence holds the answer to a step")
    return [Passage(page_name(paragraph.title), sentence) for sentence in holding]


def _fact(step: _Step, steps: list[_Step]) -> Fact:
    """A step reads "Lyon >> country" or is a question, and in either `#1` stands for the first step's answer."""
    earlier = {f"#{number}": other.answer for number, other in enumerate(steps, start=1)}
    subject, _, relation = re.sub(r"#\d+", lambda mark: earlier.get(mark[0], mark[0]), step.question).rpartition(">>")
    return Fact(tidy(subject), tidy(relation), tidy(step.answer))
