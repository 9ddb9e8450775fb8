"""Source files to candidates: questions still to be contaminated, or finished examples to be taken as they are."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from jaxrl_select.data.records import located, read_rows
from jaxrl_select.data_prep import flashrag
from jaxrl_select.data_prep.hotpotqa import parse_hotpotqa, source_of
from jaxrl_select.data_prep.musique import MUSIQUE, parse_musique
from jaxrl_select.data_prep.question import Question, Unusable, normalised
from jaxrl_select.data_prep.ramdocs import RAMDOCS, parse_ramdocs
from jaxrl_select.data_prep.similarity import NearDuplicates
from jaxrl_select.tasks.selectbench.example import Example

Candidate: TypeAlias = Question | Example
C = TypeVar("C", bound=Candidate)
_FINISHED = "finished examples"


def read_sources(paths: Sequence[Path]) -> Iterator[tuple[str, Candidate | Unusable]]:
    """Stream each row's source, with its candidate or the reason that it gives none."""
    for path in paths:
        for place, row in read_rows(path):
            with located(place):
                source, parse = _recognise(row)
                try:
                    yield source, parse(row)
                except Unusable as reason:
                    yield source, reason


def read_candidates(paths: Sequence[Path], skipped: Counter[str]) -> Iterator[Candidate]:
    """Stream the usable rows of the files, and count the others in `skipped`."""
    for _, found in read_sources(paths):
        if isinstance(found, Unusable):
            skipped[str(found)] += 1
        else:
            yield found


def repeats(candidates: Sequence[Candidate]) -> Iterator[str | None]:
    """For each candidate, how it repeats one that was kept before it, if it does. Copies of a data set overlap."""
    similar = NearDuplicates(map(question_of, candidates))
    questions: set[str] = set()
    ids: set[str] = set()
    for candidate in candidates:
        question = normalised(question_of(candidate))
        # Finished examples may well ask one question over several contexts.
        if isinstance(candidate, Question) and (question in questions or question in similar):
            yield "duplicate question" if question in questions else "near-duplicate question"
        elif candidate.id in ids:
            yield "duplicate id"
        else:
            if question not in questions:
                similar.add(question)
            questions.add(question)
            ids.add(candidate.id)
            yield None


def distinct(candidates: Iterable[C], skipped: Counter[str]) -> list[C]:
    """The candidates without their repeats, which are counted in `skipped`."""
    listed = list(candidates)
    reasons = list(repeats(listed))
    skipped.update(filter(None, reasons))
    return [candidate for candidate, reason in zip(listed, reasons, strict=True) if not reason]


def question_of(candidate: Candidate) -> str:
    return candidate.text if isinstance(candidate, Question) else candidate.question


def _recognise(row: dict[str, Any]) -> tuple[str, Callable[[dict[str, Any]], Candidate]]:
    fields = flashrag.unwrap(row)
    if "question_decomposition" in fields:
        return MUSIQUE, parse_musique
    if "supporting_facts" in fields:
        return source_of(fields), parse_hotpotqa
    if "documents" in row and "gold_answers" in row:
        return RAMDOCS, parse_ramdocs
    if "answers" in row:
        return _FINISHED, Example.model_validate
    raise ValueError(
        "expected a HotpotQA or 2WikiMultiHopQA row (with supporting_facts), a MuSiQue row (question_decomposition), "
        "a RAMDocs row (documents, gold_answers) or a SelectBench example (id, question, context, answers), "
        f"but the fields are: {', '.join(row) or 'none'}"
    )
