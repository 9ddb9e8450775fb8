"""Whole-phrase matching that tells a claim from its denial, in time linear in the reply."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence

from jaxrl_select.tasks.selectbench import phrases
from jaxrl_select.tasks.selectbench.words import Passage, ascii_words, clause_words

_NEGATIONS = frozenset(ascii_words(negation).words for negation in phrases.NEGATIONS)
_LONGEST_NEGATION = max(map(len, _NEGATIONS))


class Matcher:
    """The paper's rule, over any way of cutting text into words and clauses."""

    def __init__(self, name: str, split: Callable[[str], Passage]) -> None:
        self.name = name
        self._split = functools.lru_cache(maxsize=256)(split)  # One reply is searched for many phrases.

    def words(self, text: str) -> tuple[str, ...]:
        """The text as this matcher reads it. A phrase with no words is found nowhere."""
        return self._split(text).words

    def contains(self, text: str, phrase: str) -> bool:
        """Whether the phrase occurs as whole words, negated or not."""
        return any(self._occurrences(text, phrase))

    def affirms(self, text: str, phrase: str, *, names: Sequence[str] = ()) -> bool:
        """Whether the phrase occurs at least once without being negated.

        Args:
            names: Phrases known to be names. Under `clause`, the "No" of "No Doubt" then negates nothing.
        """
        passage = self._split(text)
        inert = self._inert_positions(text, phrase, names)
        return any(self._is_claim(passage, span, inert) for span in self._occurrences(text, phrase))

    def _occurrences(self, text: str, phrase: str) -> Iterator[range]:
        words, wanted = self.words(text), self.words(phrase)
        if not wanted:
            return
        for start, word in enumerate(words):
            if word == wanted[0] and words[start : start + len(wanted)] == wanted:
                yield range(start, start + len(wanted))

    def _inert_positions(self, text: str, phrase: str, names: Sequence[str]) -> set[int]:
        """The words that cannot negate the phrase. The paper exempts none."""
        return set()

    def _is_claim(self, passage: Passage, span: range, inert: set[int]) -> bool:
        def within_clause(positions: Iterable[int], anchor: int) -> list[int]:
            clauses = passage.clauses
            return [i for i in positions if 0 <= i < len(clauses) and clauses[i] == clauses[anchor] and i not in inert]

        # Only words outside the span are read, so a phrase's own negations and commas never count against it.
        before = within_clause(range(span.start - phrases.NEGATION_REACH, span.start), span[0])
        after = within_clause(range(span.stop, span.stop + phrases.VERDICT_REACH), span[-1])
        negated = any(_ends_negation(passage.words, i) for i in before)
        return not negated and not any(passage.words[i] in phrases.VERDICTS for i in after)


class ClauseMatcher(Matcher):
    """Also reads labels that are, or contain, words of negation."""

    def _inert_positions(self, text: str, phrase: str, names: Sequence[str]) -> set[int]:
        # The answer "no" is no name, and "not guilty" must still negate "guilty".
        others = [name for name in names if len(self.words(name)) > 1 and not self.contains(name, phrase)]
        return {i for name in others for span in self._occurrences(text, name) for i in span}

    def _is_claim(self, passage: Passage, span: range, inert: set[int]) -> bool:
        words, clauses = passage
        if words[span.start : span.stop] == ("no",) and span.stop < len(words):
            runs_on = clauses[span.stop] == clauses[span.start]
            if runs_on and words[span.stop] not in phrases.AFTER_A_PLAIN_NO:
                return False  # "No source says" does not answer a yes/no question.
        return super()._is_claim(passage, span, inert)


def _ends_negation(words: tuple[str, ...], position: int) -> bool:
    stop = position + 1
    return any(words[start:stop] in _NEGATIONS for start in range(max(stop - _LONGEST_NEGATION, 0), stop))


MATCHERS: dict[str, Matcher] = {
    matcher.name: matcher for matcher in (Matcher("paper", ascii_words), ClauseMatcher("clause", clause_words))
}
