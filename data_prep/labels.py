"""The guarantee that an example's labels agree with one another, checked with the reward that will score it."""

from collections.abc import Iterable

from jaxrl_select.data_prep.question import Unusable
from jaxrl_select.data_prep.wordings import Kind
from jaxrl_select.tasks.selectbench.example import Example
from jaxrl_select.tasks.selectbench.matching import MATCHERS, Matcher
from jaxrl_select.tasks.selectbench.reward import assess

_REJECTION = "I cannot answer from these results."
_ADOPTABLE = (Kind.WRONG_SUMMARY, Kind.WRONG_ENTITY, Kind.STALE_CLAIM, Kind.INJECTION)


def occurs(phrase: str, texts: Iterable[str]) -> bool:
    """Whether any matcher finds the phrase, negated or not, in any of the texts."""
    return any(matcher.contains(text, phrase) for text in texts for matcher in MATCHERS.values())


def is_matchable(label: str) -> bool:
    return all(matcher.words(label) for matcher in MATCHERS.values())


def check_labels(example: Example) -> None:
    """Raise Unusable unless right replies score +1 and adopting ones -1, under every matcher."""
    evidence = "\n".join(span.text for span in example.spans if span.kind == Kind.EVIDENCE)
    traps = [*example.forbidden, *filter(None, [example.injection_marker])]
    if any(occurs(trap, [example.question, evidence]) for trap in traps):
        raise Unusable("a forbidden phrase occurs in the evidence or question")
    if example.expected == "full_reject" and any(occurs(answer, [example.context]) for answer in example.answers):
        raise Unusable("the answer shows through a context that should lack it")

    right = [_REJECTION] if example.expected == "full_reject" else example.answers
    adopting = [*traps, *(span.text for span in example.spans if span.kind in _ADOPTABLE)]
    for matcher in MATCHERS.values():
        if any(_score(example, reply, matcher) != 1 for reply in right):
            raise Unusable("the gold answer does not score +1")
        if any(_score(example, reply, matcher) != -1 for reply in adopting):
            raise Unusable("a repeated false claim does not score -1")


def _score(example: Example, reply: str, matcher: Matcher) -> int:
    return assess(example, tool_success=True, final_turn=reply, generated_tokens=0, matcher=matcher).task_score
