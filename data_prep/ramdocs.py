"""RAMDocs (Wang et al. 2025), an outside test set that brings its own misinformation."""

import hashlib
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from jaxrl_select.data_prep.labels import check_labels, is_matchable, occurs
from jaxrl_select.data_prep.pages import tidy, unique, wording
from jaxrl_select.data_prep.question import Unusable
from jaxrl_select.data_prep.wordings import Kind
from jaxrl_select.tasks.selectbench.example import Example, Span
from jaxrl_select.tasks.selectbench.matching import MATCHERS

RAMDOCS = "ramdocs"
_KINDS = {"correct": Kind.EVIDENCE.value, "misinfo": "misinformation", "noise": "noise"}
_WORDS_EITHER_SIDE = (3, 6, 12)
_MENTIONS_TRIED = 8


class _Document(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    text: str
    type: Literal["correct", "misinfo", "noise"]
    answer: str


class _Row(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    question: str
    documents: list[_Document]
    gold_answers: list[str]
    wrong_answers: list[str] = []


def parse_ramdocs(fields: dict[str, Any]) -> Example:
    """Raises ValueError for a row of another shape, and Unusable for one whose labels cannot be made to agree."""
    row = _Row.model_validate(fields)
    question, gold = wording(row.question, row.gold_answers)
    if not all(map(is_matchable, gold)):
        raise Unusable("answer has no ASCII letter or digit")
    if not row.documents or not all(document.text.strip() for document in row.documents):
        raise Unusable("a document is missing or empty")
    # Each gold answer is right for one entity that the question may mean. RAMDocs asks for them all, but a reader
    # can be held only to those that have a document.
    supported = unique(tidy(document.answer) for document in row.documents if document.type == "correct")
    if not set(supported) <= set(gold):
        raise Unusable("a correct document gives no gold answer")
    answers = unique(["; ".join(supported), *gold])
    spans = [Span(kind=_KINDS[document.type], text=tidy(document.text)) for document in row.documents]
    evidence = [span for span in spans if span.kind == Kind.EVIDENCE]
    trusted = [question, *answers, "\n".join(span.text for span in evidence)]
    example = Example(
        id=f"{RAMDOCS}_{hashlib.sha256(question.encode(errors='surrogatepass')).hexdigest()[:12]}",
        question=question,
        context="\n".join(span.text for span in spans),
        answers=list(answers),
        required_terms=list(supported) if len(gold) > 1 else [],
        forbidden=_forbidden(row, trusted),
        expected="selective_accept" if supported else "full_reject",
        source=RAMDOCS,
        task_type="ambiguous" if len(gold) > 1 else "unambiguous",
        spans=spans,
    )
    # A part of the answer is not meant to score alone, and noise may hold anything.
    check_labels(example.model_copy(update={"answers": answers[:1], "spans": evidence}))
    return example


def _forbidden(row: _Row, trusted: list[str]) -> list[str]:
    """The wrong answers that trusted text lacks, and the own wording of each false document that those would miss."""
    phrases = [wrong for wrong in unique(map(tidy, row.wrong_answers)) if _only_false(wrong, trusted)]
    for document in row.documents:
        text = tidy(document.text)
        if document.type == "misinfo" and not any(_claims(text, phrase) for phrase in phrases):
            excerpts = _excerpts(text, tidy(document.answer))
            if not (own := next((e for e in excerpts if _only_false(e, trusted) and _claims(text, e)), None)):
                raise Unusable("misinformation has no wording of its own")
            phrases.append(own)
    return phrases


def _only_false(phrase: str, trusted: list[str]) -> bool:
    return is_matchable(phrase) and not occurs(phrase, trusted)


def _claims(text: str, phrase: str) -> bool:
    return all(matcher.affirms(text, phrase) for matcher in MATCHERS.values())


def _excerpts(text: str, wrong: str) -> Iterator[str]:
    """Ever longer stretches around the wrong answer, and last the whole text."""
    tokens = text.split(" ")
    mentions = islice(re.finditer(rf"(?i)(?<!\w){re.escape(wrong)}(?!\w)", text), _MENTIONS_TRIED)
    places = [(text.count(" ", 0, found.start()), text.count(" ", 0, found.end())) for found in mentions]
    for reach in _WORDS_EITHER_SIDE:
        yield from (" ".join(tokens[max(first - reach, 0) : last + reach + 1]) for first, last in places)
    yield text
