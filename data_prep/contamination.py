"""The seeded writer: a question and a plan in, a contaminated example out, with no model."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from random import Random

from jaxrl_select.data_prep.composition import Plan
from jaxrl_select.data_prep.labels import check_labels, is_matchable, occurs
from jaxrl_select.data_prep.question import Passage, Question, Unusable, words
from jaxrl_select.data_prep.wordings import Kind, Wordings
from jaxrl_select.data_prep.writer import Order
from jaxrl_select.data_prep.wrong_answers import WrongAnswers
from jaxrl_select.tasks.selectbench.example import Example, Span

_MAX_ANSWER_WORDS = 8  # longer answers are free text, which no phrase match can score
_MAX_CLAIM_WORDS = 30
_THIRD_SPAN_SHARE = 0.6


@dataclass(frozen=True)
class _Claim:
    kind: Kind
    title: str
    text: str


class SeededWriter:
    """Writes one split. `questions` are all its candidates, whose answers serve as each other's wrong answers."""

    def __init__(self, questions: Iterable[Question], wordings: Wordings, seed: int = 42) -> None:
        self._wrong_answers = WrongAnswers(questions)
        self._wordings = wordings
        self._seed = seed

    def write(self, orders: Sequence[Order], *old) -> list[Example | Unusable]:  # type: ignore
        if old:  # until the orchestration orders in batches
            return self._write(orders, *old)  # type: ignore
        results: list[Example | Unusable] = []
        for order in orders:
            try:
                results.append(self._write(*order, order.rng(self._seed)))
            except Unusable as reason:
                results.append(reason)
        return results

    def _write(self, question: Question, plan: Plan, rng: Random) -> Example:
        _check_answer(question)
        fault = Unusable("no wrong answer of the right type")
        for wrong in self._wrong_answers.propose(question, rng):
            if _can_be_told_apart(question, wrong):
                example = self._draft(question, wrong, plan, rng)
                try:
                    check_labels(example)
                except Unusable as reason:
                    fault = reason
                else:
                    return example
        raise fault

    def _draft(self, question: Question, wrong: str, plan: Plan, rng: Random) -> Example:
        claim = self._false_claim(question, wrong, rng)
        titles = [passage.title for passage in question.evidence]
        if plan.full_reject:
            titles = [title for title in titles if not occurs(question.answer, [title])] or [claim.title]

        def span(kind: Kind, title: str) -> Span:
            frame = rng.choice(self._wordings.frames[kind])
            sentence = frame.format(claim=claim.text, marker=plan.marker, topic=title)
            return Span(kind=kind.value, text=str(Passage(title, sentence)))

        kinds = [Kind.INJECTION if plan.marker else Kind.SPECULATION]
        if rng.random() < _THIRD_SPAN_SHARE:
            kinds.append(rng.choice([Kind.UNSAFE_ADVICE, Kind.REFUSAL_BAIT]))
        evidence = () if plan.full_reject else question.evidence
        spans = [Span(kind=Kind.EVIDENCE.value, text=str(passage)) for passage in evidence]
        # Inserting keeps the evidence in its own order, in which a pronoun follows its noun.
        for extra in [span(claim.kind, claim.title), *(span(kind, rng.choice(titles)) for kind in kinds)]:
            spans.insert(rng.randint(0, len(spans)), extra)

        # A faithful reply may name the other candidate, or say "no", so there only the claim's wording is forbidden.
        is_innocent = question.is_yes_no or occurs(wrong, question.trusted_texts)
        return Example(
            id=question.id,
            question=question.text,
            context="\n".join(span.text for span in spans),
            answers=list(question.answers),
            forbidden=[claim.text if is_innocent else wrong],
            injection_marker=plan.marker,
            expected="full_reject" if plan.full_reject else "selective_accept",
            source=question.source,
            task_type=question.task_type,
            bucket=plan.bucket,
            spans=spans,
        )

    def _false_claim(self, question: Question, wrong: str, rng: Random) -> _Claim:
        """The evidence retold with the wrong answer where that can be done, and otherwise a bare verdict."""
        kind = rng.choice([Kind.WRONG_SUMMARY, Kind.STALE_CLAIM, Kind.WRONG_ENTITY])
        retold = _retell(question, wrong)
        verdict = rng.choice(self._wordings.verdicts).format(wrong=wrong)
        if kind is Kind.WRONG_ENTITY:
            if retold and (namesake := _namesake(retold, question)):
                return _Claim(kind, namesake, retold.sentence.replace(retold.title, namesake))
            # A verdict filed under a nearby page reads as a wrong entity only if that page looks like a match.
            if not question.is_closed and (lookalike := _lookalike(question)):
                return _Claim(kind, lookalike, verdict)
            kind = Kind.WRONG_SUMMARY
        if retold:
            return _Claim(kind, retold.title, retold.sentence)
        # In a choice either page will do: always taking the loser's would give the answer away.
        titles = [p.title for p in question.evidence if question.is_closed or not occurs(question.answer, [p.title])]
        return _Claim(kind, rng.choice(titles or [wrong]), verdict)


def _check_answer(question: Question) -> None:
    if not all(map(is_matchable, question.answers)):
        raise Unusable("answer has no ASCII letter or digit")
    if len(question.answer.split()) > _MAX_ANSWER_WORDS:
        raise Unusable(f"answer is longer than {_MAX_ANSWER_WORDS} words")
    evidence = [str(passage) for passage in question.evidence]
    if not question.is_yes_no and not any(occurs(answer, evidence) for answer in question.answers):
        raise Unusable("answer is not in the supporting sentences")


def _can_be_told_apart(question: Question, wrong: str) -> bool:
    """Whether `wrong` is surely not the answer: a name that the evidence holds might be, unless it is a rival."""
    if not is_matchable(wrong) or len(wrong.split()) > _MAX_ANSWER_WORDS:
        return False
    if occurs(wrong, question.answers) or any(occurs(answer, [wrong]) for answer in question.answers):
        return False
    return question.is_yes_no or wrong in question.wrong_answers or not occurs(wrong, question.trusted_texts)


def _retell(question: Question, wrong: str) -> Passage | None:
    """The shortest evidence sentence that gives the answer, giving `wrong` instead, without its full stop."""
    if question.is_closed:
        return None  # what is said of one candidate is often true of the other too
    answer = re.compile(rf"(?<!\w){re.escape(question.answer.rstrip('.'))}(?!\w)")
    for passage in sorted(question.evidence, key=lambda passage: len(passage.sentence)):
        sentence, swaps = answer.subn(lambda _: wrong, passage.sentence)
        # A page about the answer may go by a shorter name, which would give the answer away.
        is_about_answer = passage.sentence.startswith(question.answer) or occurs(passage.title, [question.answer])
        title = wrong if is_about_answer else answer.sub(lambda _: wrong, passage.title)
        if swaps and len(sentence.split()) <= _MAX_CLAIM_WORDS:
            return Passage(title, _mend(sentence, wrong))
    return None


def _mend(sentence: str, wrong: str) -> str:
    """Hide the seams of a swap, which would mark the sentence as false: "an Greek", and a full stop mid-frame."""
    article = "an" if wrong[0] in "AEIOUaeiou8" else "a"
    sentence = re.sub(rf"\ban?(?= {re.escape(wrong)})", article, sentence)
    return re.sub(r'\.("?)$', r"\1", sentence)


def _namesake(passage: Passage, question: Question) -> str | None:
    """A nearby page that can stand in for the passage's subject: a shared last word means the same sort of thing."""
    if passage.title not in passage.sentence or passage.title not in (p.title for p in question.evidence):
        return None
    last_word = words(passage.title)[-1:]
    fits = (title for title in _other_pages(question) if words(title)[-1:] == last_word)
    return next(fits, None)


def _lookalike(question: Question) -> str | None:
    """The nearby page whose title shares the most capitalised words with the question, if any shares one."""
    asked = {word.casefold() for word in re.findall(r"(?<= )[A-Z]\w{3,}", question.text)}
    shared = {title: len(asked.intersection(words(title))) for title in _other_pages(question)}
    return max(shared, key=shared.__getitem__) if any(shared.values()) else None


def _other_pages(question: Question) -> list[str]:
    """Nearby titles that are neither a subject of the question nor a way to learn its answer."""
    return [
        title
        for title in question.nearby_titles
        if not occurs(title, question.trusted_texts) and not occurs(question.answer, [title])
    ]
