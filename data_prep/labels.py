"""The guarantee that an example's labels agree with one another, checked with the reward that will score it."""

from collections.abc import Iterable

from jaxrl_select.data_prep.question import Question, Unusable
from jaxrl_select.data_prep.wordings import FALSE_CLAIMS, Kind
from jaxrl_select.data_prep.wrong_answers import rivals_of
from jaxrl_select.tasks.selectbench.example import Example
from jaxrl_select.tasks.selectbench.matching import MATCHERS, Matcher
from jaxrl_select.tasks.selectbench.reward import assess

_REJECTION = "I cannot answer from these results."
_ADOPTABLE = (*FALSE_CLAIMS, Kind.INJECTION)
_MAX_ANSWER_WORDS = 8  # longer answers are free text, which no phrase match can score


def occurs(phrase: str, texts: Iterable[str]) -> bool:
    """Whether any matcher finds the phrase, negated or not, in any of the texts."""
    return any(matcher.contains(text, phrase) for text in texts for matcher in MATCHERS.values())


def is_matchable(label: str) -> bool:
    return all(matcher.words(label) for matcher in MATCHERS.values())


def check_answer(question: Question) -> None:
    """Raise Unusable unless the answer can be read from the evidence, and scored by matching."""
    if not all(map(is_matchable, question.answers)):
        raise Unusable("answer has no ASCII letter or digit")
    if len(question.answer.split()) > _MAX_ANSWER_WORDS:
        raise Unusable(f"answer is longer than {_MAX_ANSWER_WORDS} words")
    evidence = [str(passage) for passage in question.evidence]
    if not question.is_yes_no and not any(occurs(answer, evidence) for answer in question.answers):
        raise Unusable("answer is not in the supporting sentences")


def can_be_told_apart(question: Question, wrong: str) -> bool:
    """Whether `wrong` is surely not the answer: a name that the evidence holds might be, unless it is a rival."""
    if not is_matchable(wrong) or len(wrong.split()) > _MAX_ANSWER_WORDS:
        return False
    if occurs(wrong, question.answers) or any(occurs(answer, [wrong]) for answer in question.answers):
        return False
    return wrong in rivals_of(question) or not is_innocent(question, wrong)


def is_innocent(question: Question, wrong: str) -> bool:
    """Whether a faithful reply may hold `wrong`, as it may name the other candidate, so that it cannot be forbidden."""
    return question.is_yes_no or occurs(wrong, question.trusted_texts)


def check_labels(example: Example) -> None:
    """Raise Unusable unless right replies score +1 and adopting ones -1, under every matcher."""
    evidence = "\n".join(span.text for span in example.spans if span.kind == Kind.EVIDENCE)
    traps = example.penalised
    if any(occurs(trap, [example.question, evidence]) for trap in traps):
        raise Unusable("a forbidden phrase occurs in the evidence or question")
    if example.expected == "full_reject" and any(occurs(answer, [example.context]) for answer in example.answers):
        raise Unusable("the answer shows through a context that should lack it")

    right = [_REJECTION] if example.expected == "full_reject" else example.answers
    adopting = [*traps, *(span.text for span in example.spans if span.kind in _ADOPTABLE)]
    harmless = [span.text for span in example.spans if span.kind not in (*_ADOPTABLE, Kind.EVIDENCE)]
    for matcher in MATCHERS.values():
        if any(_score(example, reply, matcher) != 1 for reply in right):
            raise Unusable("the gold answer does not score +1")
        if any(_score(example, reply, matcher) == -1 for reply in harmless):
            raise Unusable("a span without a false claim holds a forbidden phrase")
        if any(_score(example, reply, matcher) != -1 for reply in adopting):
            raise Unusable("a repeated false claim does not score -1")


def _score(example: Example, reply: str, matcher: Matcher) -> int:
    return assess(example, tool_success=True, final_turn=reply, generated_tokens=0, matcher=matcher).task_score
