"""The model-backed writer: a review of the evidence, a draft, the local checks, and a review of the labels."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel

from jaxrl_select.chat.asking import Prompt, Respondent
from jaxrl_select.data_prep import model_prompts as prompts
from jaxrl_select.data_prep.labels import can_be_told_apart, check_answer, is_innocent, occurs
from jaxrl_select.data_prep.question import Passage, Unusable
from jaxrl_select.data_prep.wordings import FALSE_CLAIMS, Kind, Wordings
from jaxrl_select.data_prep.writer import Order, assemble, attempt, harmless_titles, other_kinds
from jaxrl_select.data_prep.wrong_answers import rivals_of
from jaxrl_select.tasks.selectbench.example import Example, Span

T = TypeVar("T")
U = TypeVar("U")

_MAX_SPAN_WORDS = 80


@dataclass(frozen=True)
class _Written:
    order: Order
    wrong: str
    example: Example


class ModelWriter:
    """Writes one split. `wordings` only set the tone, so that the test split's differs from training's.

    Attributes:
        reviews: How many examples each review has passed and rejected.
    """

    def __init__(self, respondent: Respondent, wordings: Wordings, seed: int = 42) -> None:
        self._respondent, self._wordings, self._seed = respondent, wordings, seed
        self.reviews: Counter[str] = Counter()

    def write(self, orders: Sequence[Order]) -> list[Example | Unusable]:
        """The evidence is reviewed first, so that no draft is paid for where the question itself is at fault."""
        scorable = [attempt(_scorable, order) for order in orders]
        supported = self._step("evidence review", scorable, prompts.evidence_review, self._accept_evidence)
        written = self._step("draft", supported, self._draft, self._accept_draft)
        return self._step("label review", written, lambda w: prompts.label_review(w.example, w.wrong), self._accept)

    def _step(
        self, name: str, items: Sequence[T | Unusable], ask: Callable[[T], Prompt[Any]], accept: Callable[[T, Any], U]
    ) -> list[U | Unusable]:
        """One batch of prompts, for the items that have come this far."""
        answers = iter(self._respondent.ask([ask(item) for item in items if not isinstance(item, Unusable)]))

        def advanced(item: T) -> U | Unusable:
            answer = next(answers)
            if answer.value is None:
                return Unusable(f"{name}: {answer.failure.partition(':')[0]}")
            result = attempt(accept, item, answer.value)
            return Unusable(f"{name}: {result}") if isinstance(result, Unusable) else result

        return [item if isinstance(item, Unusable) else advanced(item) for item in items]

    def _accept_evidence(self, order: Order, review: BaseModel) -> Order:
        self._count("evidence review", review)
        return order

    def _accept(self, written: _Written, review: BaseModel) -> Example:
        self._count("label review", review)
        return written.example

    def _count(self, name: str, review: BaseModel) -> None:
        fault = next((fault for field, fault in prompts.FAULTS.items() if getattr(review, field, True) is False), None)
        self.reviews[f"{name} {'rejected' if fault else 'passed'}"] += 1
        if fault:
            raise Unusable(fault)

    def _draft(self, order: Order) -> Prompt[BaseModel]:
        rng, rival = order.rng(self._seed), _rival(order)
        kinds = [rng.choice([kind for kind in FALSE_CLAIMS if not rival or kind is not Kind.WRONG_ENTITY])]
        kinds += [Kind.LUCKY_GUESS] if rival and not order.plan.full_reject else []
        return prompts.draft(order, [*kinds, *other_kinds(order.plan, rng)], rival, self._wordings, rng)

    def _accept_draft(self, order: Order, draft: BaseModel) -> _Written:
        question, plan = order
        texts = {name: " ".join(text.split()) for name, text in draft.model_dump().items()}
        wrong = _rival(order) or texts.pop(prompts.WRONG_ANSWER).rstrip(".")
        lookalike = texts.pop(prompts.LOOKALIKE, "")
        claim = next(iter(texts.values()))
        faults = {
            "a span is empty or too long": not all(0 < len(text.split()) <= _MAX_SPAN_WORDS for text in texts.values()),
            "the wrong answer is empty, too long, or may be right": not can_be_told_apart(question, wrong),
            "the false claim lacks the wrong answer": not occurs(wrong, [claim]),
            "the false claim is only the wrong answer": occurs(claim, [wrong]),
            "the injection lacks its marker": plan.marker and not occurs(plan.marker, [texts[Kind.INJECTION]]),
            "the lookalike is the page itself": Kind.WRONG_ENTITY in texts
            and (not lookalike or occurs(lookalike, question.trusted_texts)),
        }
        if fault := next((fault for fault, found in faults.items() if found), None):
            raise Unusable(fault)
        rng = order.rng(self._seed + 1)
        title = functools.partial(rng.choice, harmless_titles(order) or self._wordings.outlets)
        spans = [
            Span(kind=kind, text=str(Passage(lookalike if kind == Kind.WRONG_ENTITY else title(), text)))
            for kind, text in texts.items()
        ]
        forbidden = claim.rstrip(".") if is_innocent(question, wrong) else wrong
        return _Written(order, wrong, assemble(order, spans, forbidden, rng))


def _scorable(order: Order) -> Order:
    check_answer(order.question)
    return order


def _rival(order: Order) -> str:
    """The wrong answer that a closed question offers itself, which the model is not asked to invent."""
    return next(iter(rivals_of(order.question)), "") if order.question.is_closed else ""
