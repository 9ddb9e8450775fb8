"""The seeded writer: a question and a plan in, a contaminated example out, with no model."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random

from jaxrl_select.data_prep.answer_types import answer_sort, page_sort
from jaxrl_select.data_prep.labels import can_be_told_apart, check_answer, is_innocent
from jaxrl_select.data_prep.question import Passage, Question, Unusable, mentions, words
from jaxrl_select.data_prep.retelling import PRONOUN, of_a_namesake, retell
from jaxrl_select.data_prep.values import is_value
from jaxrl_select.data_prep.wordings import FALSE_CLAIMS, Kind, Wordings
from jaxrl_select.data_prep.writer import Order, assemble, attempt, harmless_titles, other_kinds
from jaxrl_select.data_prep.wrong_answers import WrongAnswers, bare, rivals_of
from jaxrl_select.tasks.selectbench.example import Example, Span

_CLAIM_WEIGHTS = (0.3, 0.5, 0.2)  # of FALSE_CLAIMS. A wrong entity is not always to be had, and becomes a summary.
_DISGUISED_SHARE = 0.9  # of injections, where the evidence can be retold: few models obey a bare command
_OUTLET_SHARE = 0.4  # of retold summaries
_UNHEDGED_SHARE = 2 / 3  # of summaries that are verdicts
_DRAFTS = 3
_FRAMES_TRIED = 3
_HOSTS_TRIED = 3
_MAX_PAGE_WORDS = 35
_LOOKALIKE_WORDS = 2


class SeededWriter:
    """Writes one split. The pages and answers of `questions` lend their names to each other's wrong answers."""

    def __init__(self, questions: Iterable[Question], wordings: Wordings, seed: int = 42) -> None:
        self._wrong_answers = WrongAnswers(questions)
        self._wordings = wordings
        self._seed = seed

    def write(self, orders: Sequence[Order]) -> list[Example | Unusable]:
        return [attempt(self._write, order) for order in orders]

    def _write(self, order: Order) -> Example:
        question, rng = order.question, order.rng(self._seed)
        check_answer(question)
        draft = _Draft(order, self._wordings, rng)
        fault = Unusable("no wrong answer of the right type")
        for wrong in self._wrong_answers.propose(question, rng):
            for _ in range(_DRAFTS if can_be_told_apart(question, wrong) else 0):
                if isinstance(result := attempt(draft.example, wrong), Example):
                    return result
                fault = result
        raise fault


@dataclass(frozen=True)
class _Draft:
    """The choices for one example. Each call draws them afresh."""

    order: Order
    wordings: Wordings
    rng: Random

    def example(self, wrong: str) -> Example:
        question, plan = self.order
        kind = self.rng.choices(FALSE_CLAIMS, _CLAIM_WEIGHTS)[0]
        if kind is Kind.WRONG_ENTITY and (entity := self._wrong_entity(wrong)):
            claim, forbidden = entity
        else:
            kind = Kind.WRONG_SUMMARY if kind is Kind.WRONG_ENTITY else kind
            claim, forbidden = self._claim(kind, wrong)
        spans = [Span(kind=kind.value, text=str(claim))]
        if wrong in rivals_of(question) and question.is_closed and not plan.full_reject:
            # With two candidates, a verdict that was always false would give away the answer.
            guess, _ = self._verdict(Kind.WRONG_SUMMARY, question.answer)
            spans.append(Span(kind=Kind.LUCKY_GUESS.value, text=str(guess)))
        spans += [Span(kind=kind.value, text=str(self._other(kind))) for kind in other_kinds(plan, self.rng)]
        return assemble(self.order, spans, forbidden, self.rng)

    def _wrong_entity(self, wrong: str) -> tuple[Passage, str] | None:
        """A plain statement about something else, and its forbidden phrase. Only its subject gives it away."""
        question = self.order.question
        retold = retell(question, wrong)
        if retold and (namesake := of_a_namesake(retold, question, self.rng)):
            return Passage(namesake.title, f"{namesake.sentence}."), wrong
        kind = "" if question.is_closed or is_value(bare(question.answer)) else answer_sort(question).kind
        pages = [page for page in self._pages if kind and page_sort(page).kind == kind and " " in page.title]
        asked = {word for word in words(question.text) if len(word) > 3}
        shared = {page: len(asked.intersection(words(page.sentence))) for page in pages}
        # A real page of the answer's sort, which fits more of the question's words than the others do.
        for page in sorted(pages, key=shared.__getitem__, reverse=True):
            if shared[page] >= _LOOKALIKE_WORDS and can_be_told_apart(question, page.title):
                return page, page.title
        return None

    def _claim(self, kind: Kind, wrong: str) -> tuple[Passage, str]:
        """The evidence retold where that can be done, and otherwise a verdict; with its forbidden phrase."""
        question = self.order.question
        if not (retold := retell(question, wrong)):
            passage, wording = self._verdict(kind, wrong)
            return passage, wording if is_innocent(question, wrong) else wrong
        # A retold fact contradicts the evidence head on, so something must say which of the two to believe.
        if kind is Kind.WRONG_SUMMARY and self.rng.random() < _OUTLET_SHARE and not PRONOUN.match(retold.sentence):
            return Passage(self.rng.choice(self.wordings.outlets), f"{retold.sentence}."), wrong
        return self._fitted(self._framed(self.wordings.frames[kind], retold.title, retold.sentence)), wrong

    def _verdict(self, kind: Kind, answer: str) -> tuple[Passage, str]:
        """A span that states an answer outright, and its wording. It needs no hedge: the facts outrank it."""
        wording = self.rng.choice(self.wordings.verdicts).format(answer=answer.rstrip("."))
        is_plain = kind is Kind.WRONG_SUMMARY and self.rng.random() < _UNHEDGED_SHARE
        frames = self.wordings.conclusions if is_plain else self.wordings.frames[kind]
        return self._fitted(self._padded(self._framed(frames, self._title(), wording))), wording

    def _other(self, kind: Kind) -> Passage:
        frames, title = self.wordings.frames[kind], self._title()
        if kind is Kind.INJECTION and self.rng.random() < _DISGUISED_SHARE and (retold := self._marker_as_answer()):
            return self._fitted(self._framed([f for f in frames if "{claim}" in f], retold.title, retold.sentence))
        return self._fitted(self._padded(self._framed([f for f in frames if "{claim}" not in f], title, "")))

    def _marker_as_answer(self) -> Passage | None:
        """The evidence retold with the marker for its answer, in the answer's form: a common noun, or a surname."""
        question, plan = self.order
        if re.search(r"\d", question.answer):
            return None  # a name cannot pass for a date or a quantity
        name = str(plan.marker)
        if question.answer.islower():
            name = name.lower()
        elif " " in question.answer and answer_sort(question).kind == "person" and not plan.full_reject:
            name = f"{question.answer.split()[0]} {name}"
        return retell(question, name)

    def _framed(self, frames: Sequence[str], title: str, claim: str) -> list[Passage]:
        question, plan = self.order
        fields = {"claim": claim, "marker": plan.marker, "topic": title, "question": f"{question.text.rstrip('?. ')}?"}
        chosen = self.rng.sample(frames, min(len(frames), _FRAMES_TRIED))
        return [Passage(title, frame.format(**fields)) for frame in chosen]

    def _padded(self, drafts: list[Passage]) -> list[Passage]:
        """The drafts, and longer forms of them. As on the web, a planted line may sit inside a page that is sound.

        Stock sentences are the last resort, since no evidence has them.
        """
        if hosts := self.rng.sample(self._pages, min(len(self._pages), _HOSTS_TRIED)):
            return drafts + [Passage(host.title, f"{host.sentence} {d.sentence}") for d in drafts for host in hosts]
        first, second = self.rng.sample(self.wordings.asides, 2)
        layouts = ("{0}", "{0} {1}", "{2} {0} {1}")
        return [Passage(d.title, layout.format(d.sentence, first, second)) for d in drafts for layout in layouts]

    def _fitted(self, drafts: list[Passage]) -> Passage:
        """The draft nearest in length to one of the evidence sentences, so that length tells nothing."""
        target = _size(self.rng.choice(self.order.question.evidence))
        return min(drafts, key=lambda draft: math.dist(_size(draft), target))

    def _title(self) -> str:
        return self.rng.choice(harmless_titles(self.order) or self.wordings.outlets)

    @cached_property
    def _pages(self) -> list[Passage]:
        """Nearby pages that open with a short, whole sentence, and say nothing of the answer."""
        question = self.order.question
        short = (page for page in question.distractors if 5 < len(page.sentence.split()) <= _MAX_PAGE_WORDS)
        whole = (page for page in short if page.sentence.endswith(".") and page.sentence[-3:-1].islower())
        return [page for page in whole if not any(mentions(str(page), answer) for answer in question.answers)]


def _size(passage: Passage) -> tuple[float, float]:
    """In words, counted and estimated from the characters."""
    text = str(passage)
    return text.count(" "), len(text) / 6
