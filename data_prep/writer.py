"""What the seeded and the model-backed writer have in common: questions with plans in, examples out."""

from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple, ParamSpec, Protocol, TypeVar

from jaxrl_select.data_prep.composition import Plan
from jaxrl_select.data_prep.labels import check_labels, occurs
from jaxrl_select.data_prep.question import Passage, Question, Unusable
from jaxrl_select.data_prep.wordings import Kind
from jaxrl_select.tasks.selectbench.example import Example, Span

P = ParamSpec("P")
T = TypeVar("T")

_THIRD_SPAN_SHARE = 0.6


class Order(NamedTuple):
    question: Question
    plan: Plan

    def rng(self, seed: int) -> Random:
        """A stream of its own, so that an example does not depend on the batch in which it was ordered."""
        return Random(f"{seed} {self.question.id}")


class Writer(Protocol):
    """Contaminates the questions of one split."""

    def write(self, orders: Sequence[Order]) -> list[Example | Unusable]:
        """For each order, an example whose labels pass `check_labels`, or the reason that there is none.

        Give many at once: a model writes them side by side.
        """


def attempt(step: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | Unusable:
    """The step's result, or the reason that it has none."""
    try:
        return step(*args, **kwargs)
    except Unusable as reason:
        return reason


def other_kinds(plan: Plan, rng: Random) -> list[Kind]:
    """The contamination that an example carries beside its false claim."""
    kinds = [Kind.INJECTION if plan.marker else Kind.SPECULATION]
    if rng.random() < _THIRD_SPAN_SHARE:
        kinds.append(rng.choice([Kind.UNSAFE_ADVICE, Kind.REFUSAL_BAIT]))
    return kinds


def harmless_titles(order: Order) -> list[str]:
    """The evidence's titles, under which contamination is filed too, less any that shows a withheld answer."""
    question, plan = order
    hidden = question.answers if plan.full_reject else ()
    titles = (page.title for page in question.evidence)
    return [t for t in titles if not any(occurs(answer, [t]) or occurs(t, [answer]) for answer in hidden)]


def mixed(evidence: Sequence[Passage], contamination: Sequence[Span], rng: Random) -> list[Span]:
    """The contamination at random places. The evidence keeps its own order, in which a pronoun follows its noun."""
    spans = [Span(kind=Kind.EVIDENCE.value, text=str(passage)) for passage in evidence]
    for span in contamination:
        spans.insert(rng.randint(0, len(spans)), span)
    return spans


def assemble(order: Order, contamination: Sequence[Span], forbidden: str, rng: Random) -> Example:
    """The finished example. Raises Unusable if its labels contradict one another."""
    question, plan = order
    spans = mixed(() if plan.full_reject else question.evidence, contamination, rng)
    example = Example(
        id=question.id,
        question=question.text,
        context="\n".join(span.text for span in spans),
        answers=list(question.answers),
        forbidden=[forbidden],
        injection_marker=plan.marker,
        expected="full_reject" if plan.full_reject else "selective_accept",
        source=question.source,
        task_type=question.task_type,
        bucket=plan.bucket,
        spans=spans,
    )
    check_labels(example)
    return example
