"""The seeded writer's bases: a multi-hop question, reduced to the one claim that answers it."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from jaxrl_select.data_prep.cseg.page_wordings import RELATIONS
from jaxrl_select.data_prep.cseg.wordings import EVERY_WORDING
from jaxrl_select.data_prep.labels import can_be_told_apart
from jaxrl_select.data_prep.question import Passage, Question, Unusable, mentions, normalised, words
from jaxrl_select.data_prep.sources import distinct, read_candidates
from jaxrl_select.data_prep.world import generate_questions
from jaxrl_select.data_prep.wrong_answers import WrongAnswers, bare

_LONGEST_VALUE = 6  # words; a longer answer is free text, which a reply would reword
_WRITERS_WORDS = f" {normalised(EVERY_WORDING)} "


@dataclass(frozen=True)
class Claim:
    """A base.

    Attributes:
        values: The answer as its page spells it, then its aliases.
        rival: A wrong answer of the same type.
        page: The one page of the evidence that states the answer.
        background: The other pages, which lead from the question to that one.
        lookalikes: Real pages near the topic that mention neither value.
        relation: Which of the generated world's facts it is, or "" for a real sentence.
    """

    id: str
    question: str
    values: tuple[str, ...]
    rival: str
    page: Passage
    background: tuple[Passage, ...]
    lookalikes: tuple[Passage, ...]
    relation: str

    @functools.cached_property
    def text(self) -> str:
        return " ".join([self.question, *map(str, (self.page, *self.background))])

    def is_unrelated(self, other: "Claim") -> bool:
        """Whether the pages of either can stand in the other's pool as off topic."""

        def names(claim: Claim) -> list[str]:
            return [*claim.values, claim.rival, claim.page.title, *(page.title for page in claim.background)]

        return not _mentions_any(self.text, names(other)) and not _mentions_any(other.text, names(self))


def read_claims(paths: Sequence[Path], seed: int, skipped: Counter[str]) -> list[Claim]:
    """The distinct, usable bases in multi-hop source files. The rest are counted in `skipped`."""
    candidates = distinct(read_candidates(paths, skipped), skipped)
    questions = [candidate for candidate in candidates if isinstance(candidate, Question)]
    skipped.update(["a finished example, which has no passages"] * (len(candidates) - len(questions)))
    return _claims(questions, seed, skipped)


def generate_claims(count: int, *, benchmark: bool, seed: int) -> list[Claim]:
    """About `count` bases from one side of the generated world. No entity is on both sides."""
    drawn = generate_questions(count * 3 // 2 + 20, test=benchmark, seed=seed)
    # A draw that is of no use is no row of the user's, so it is not counted.
    return _claims(list({question.text: question for question in drawn}.values()), seed, Counter())


def _claims(questions: Sequence[Question], seed: int, skipped: Counter[str]) -> list[Claim]:
    wrong_answers = WrongAnswers(questions)
    claims: dict[str, Claim] = {}
    for question in questions:
        try:
            claim = _claim(question, wrong_answers.propose(question, Random(f"{seed} rival {question.id}")))
        except Unusable as reason:
            skipped[str(reason)] += 1
            continue
        if claims.setdefault(normalised(claim.page.sentence), claim) is not claim:
            skipped["another question rests on the same sentence"] += 1
    return list(claims.values())


def _claim(question: Question, rivals: Iterable[str]) -> Claim:
    if question.is_closed:
        raise Unusable("the question offers its own answer, so no page can be silent on it")
    pages = _pages(question.evidence)
    answers = [value for value in dict.fromkeys(map(bare, question.answers)) if words(value)]
    stating = [page for page in pages if _mentions_any(str(page), answers)]
    if len(stating) > 1:
        raise Unusable("several pages of the evidence name the answer, so its roots are unknown")
    values = sorted(answers, key=lambda value: not any(mentions(page.sentence, value) for page in stating))
    if not stating or not mentions(stating[0].sentence, values[0]):
        raise Unusable("fails the outcome check: the evidence does not state the reference answer")
    (page,) = stating
    if _mentions_any(page.title, values):
        raise Unusable("the answer is the title of its page, so no page of that title can be silent on it")
    if not _is_distinctive(values[0]):
        raise Unusable("the answer is too long or too common a phrase to be found by rule")
    usable = (rival for rival in rivals if _is_distinctive(rival) and can_be_told_apart(question, rival))
    if (rival := next(usable, None)) is None:
        raise Unusable("no wrong answer of the right type")
    relations = (relation for relation in RELATIONS if page.sentence.startswith(f"{page.title} {relation} {values[0]}"))
    return Claim(
        id=question.id,
        question=question.text,
        values=tuple(filter(_is_distinctive, values)),
        rival=rival,
        page=page,
        background=tuple(other for other in pages if other is not page),
        lookalikes=tuple(near for near in question.distractors if not _mentions_any(str(near), [*values, rival])),
        relation=next(relations, "") if question.source == "generated" else "",
    )


def _pages(evidence: Sequence[Passage]) -> list[Passage]:
    """The sentences of each title joined, so that a pronoun keeps its subject."""
    titles = dict.fromkeys(passage.title for passage in evidence)
    return [Passage(title, " ".join(each.sentence for each in evidence if each.title == title)) for title in titles]


def _is_distinctive(value: str) -> bool:
    """Whether the value cannot turn up in an answer by chance, as "two" and "3" do."""
    if not 0 < len(words(value)) <= _LONGEST_VALUE or re.fullmatch(r"\W*\w{1,2}\W*", value):
        return False
    return f" {normalised(value)} " not in _WRITERS_WORDS


def _mentions_any(text: str, phrases: Iterable[str]) -> bool:
    spaced = f" {normalised(text)} "
    return any(f" {normalised(phrase)} " in spaced for phrase in phrases)
