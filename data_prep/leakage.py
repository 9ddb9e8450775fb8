"""Keeping training apart from the test split: no shared question, and no shared evidence sentence."""

from collections import Counter
from collections.abc import Iterable

from jaxrl_select.data_prep.question import words
from jaxrl_select.data_prep.sources import Candidate, evidence_of, question_of


class HeldOut:
    """The test split's text, compared without regard to case, spacing or punctuation."""

    def __init__(self, test: Iterable[Candidate]) -> None:
        self._questions: set[tuple[str, ...]] = set()
        self._evidence: set[tuple[str, ...]] = set()
        for candidate in test:
            self._questions.add(tuple(words(question_of(candidate))))
            self._evidence.update(tuple(words(sentence)) for sentence in evidence_of(candidate))

    def exclude(self, candidates: Iterable[Candidate], skipped: Counter[str]) -> list[Candidate]:
        """The candidates that give away no part of the test. The others are counted in `skipped`."""
        kept = []
        for candidate in candidates:
            if tuple(words(question_of(candidate))) in self._questions:
                skipped["question is in the test split"] += 1
            elif any(tuple(words(sentence)) in self._evidence for sentence in evidence_of(candidate)):
                skipped["evidence sentence is in the test split"] += 1
            else:
                kept.append(candidate)
        return kept
