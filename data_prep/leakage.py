"""Keeping training apart from the test split: no shared or near-duplicate question, and no shared evidence."""

import dataclasses
import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from jaxrl_select.data_prep.pages import sentences
from jaxrl_select.data_prep.question import Question, normalised
from jaxrl_select.data_prep.similarity import THRESHOLD, NearDuplicates
from jaxrl_select.data_prep.sources import Candidate, question_of
from jaxrl_select.data_prep.wordings import Kind
from jaxrl_select.tasks.selectbench.example import Example

_REASONS = {
    "duplicate_questions": "question is in the test split",
    "near_duplicate_questions": "question nearly repeats one in the test split",
    "shared_evidence": "evidence sentence is in the test split",
}
_SHORTEST_PIECE = 4  # words; less than that, cut from a longer passage, is a fragment such as "See also."


class HeldOut:
    """The text of a split, compared without regard to case, spacing or punctuation."""

    def __init__(self, held: Sequence[Example]) -> None:
        self._questions = {normalised(example.question) for example in held}
        self._similar = NearDuplicates(self._questions)
        for question in self._questions:
            self._similar.add(question)
        self._evidence = {digest for example in held for digest in _hashes(_evidence(example))}

    def reason_against(self, candidate: Candidate) -> str | None:
        """Why the candidate may not be trained on, if it gives away part of the held-out split."""
        return next((_REASONS[leak] for leak in self._leaks(candidate)), None)

    def without_leaking_pages(self, question: Question) -> Question:
        """A page that is a mere distractor to one question may be evidence to another."""
        clean = (page for page in question.distractors if self._evidence.isdisjoint(_hashes([str(page)])))
        return dataclasses.replace(question, distractors=tuple(clean))

    def audit(self, examples: Sequence[Example]) -> dict[str, Any]:
        """How many of the examples leak in each way."""
        found = Counter(leak for example in examples for leak in self._leaks(example))
        return {"examples": len(examples), "threshold": float(THRESHOLD), **{leak: found[leak] for leak in _REASONS}}

    def _leaks(self, candidate: Candidate) -> Iterator[str]:
        if normalised(question_of(candidate)) in self._questions:
            yield "duplicate_questions"
        elif question_of(candidate) in self._similar:
            yield "near_duplicate_questions"
        if not self._evidence.isdisjoint(_hashes(_shown(candidate))):
            yield "shared_evidence"


def sharing_evidence(examples: Sequence[Example]) -> list[bool]:
    """For each example, whether another shows a sentence of its evidence. MuSiQue reuses its hops, for one."""
    showing = Counter(digest for example in examples for digest in _hashes(_shown(example)))
    return [any(showing[digest] > 1 for digest in _hashes(_evidence(example))) for example in examples]


def describe_audit(audit: dict[str, Any]) -> str:
    return ", ".join(f"{audit[leak]} {leak.replace('_', ' ')}" for leak in _REASONS)


def _evidence(example: Example) -> list[str]:
    """Without spans, any line of the context may be evidence."""
    if not example.spans:
        return _shown(example)
    return [span.text for span in example.spans if span.kind == Kind.EVIDENCE]


def _shown(candidate: Candidate) -> list[str]:
    """What a policy would read. Contamination counts too, since it may quote a real page."""
    if isinstance(candidate, Question):
        return [str(passage) for passage in candidate.evidence]
    return [span.text for span in candidate.spans] or candidate.context.splitlines()


def _hashes(passages: Iterable[str]) -> set[bytes]:
    """Of each passage, and of each sentence in it with and without a title. A title may hold a colon of its own."""
    texts = set()
    for passage in passages:
        pieces = {sentence.split(": ", colons)[-1] for sentence in sentences(passage) for colons in range(3)}
        texts.add(normalised(passage))
        texts.update(text for text in map(normalised, pieces - {passage}) if text.count(" ") + 1 >= _SHORTEST_PIECE)
    return {hashlib.sha256(text.encode()).digest() for text in texts if text}
