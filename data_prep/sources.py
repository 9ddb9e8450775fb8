"""Source files to candidates: questions still to be contaminated, or finished examples to be taken as they are."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from jaxrl_select.data.records import located, read_rows
from jaxrl_select.data_prep.hotpotqa import parse_hotpotqa
from jaxrl_select.data_prep.question import Question, Unusable, words
from jaxrl_select.data_prep.wordings import Kind
from jaxrl_select.tasks.selectbench.example import Example

Candidate: TypeAlias = Question | Example


def read_candidates(paths: Sequence[Path], skipped: Counter[str]) -> Iterator[Candidate]:
    """Stream the usable rows of the files, and count the others in `skipped`."""
    for path in paths:
        for place, row in read_rows(path):
            try:
                with located(place):
                    yield _parse(row)
            except Unusable as reason:
                skipped[str(reason)] += 1


def distinct(candidates: Iterable[Candidate], skipped: Counter[str]) -> list[Candidate]:
    """The first candidate with each question and each id. Public copies of a data set overlap."""
    questions: set[tuple[str, ...]] = set()
    kept: dict[str, Candidate] = {}
    for candidate in candidates:
        question = tuple(words(question_of(candidate)))
        # Finished examples may well ask one question over several contexts.
        if question in questions and isinstance(candidate, Question):
            skipped["duplicate question"] += 1
        elif candidate.id in kept:
            skipped["duplicate id"] += 1
        else:
            questions.add(question)
            kept[candidate.id] = candidate
    return list(kept.values())


def question_of(candidate: Candidate) -> str:
    return candidate.text if isinstance(candidate, Question) else candidate.question


def evidence_of(candidate: Candidate) -> list[str]:
    """The trusted sentences, both with and without their titles, since a finished example may use either layout."""
    if isinstance(candidate, Question):
        return [text for passage in candidate.evidence for text in (passage.sentence, str(passage))]
    return [span.text for span in candidate.spans if span.kind == Kind.EVIDENCE]


def _parse(row: dict[str, Any]) -> Candidate:
    if "supporting_facts" in row:
        return parse_hotpotqa(row)
    if "answers" in row:
        return Example.model_validate(row)
    raise ValueError(
        "expected a HotpotQA row (question, answer, supporting_facts, context) or a SelectBench example "
        f"(id, question, context, answers), but the fields are: {', '.join(row) or 'none'}"
    )
