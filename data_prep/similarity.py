"""Near-duplicate questions: trigram Jaccard similarity of at least 0.9, found exactly without comparing all pairs."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from fractions import Fraction

from jaxrl_select.data_prep.question import words

THRESHOLD = Fraction(9, 10)


def trigrams(text: str) -> set[str]:
    """Each three words in a row, without case or punctuation. A shorter text is its own trigram."""
    tokens = words(text)
    return {" ".join(tokens[start : start + 3]) for start in range(max(len(tokens) - 2, 1))}


class NearDuplicates:
    """An index of texts, by prefix filtering (Chaudhuri et al. 2006).

    Put all trigrams in one order. Two sets that reach the threshold t share at least t * n of the n in either, so the
    first trigram that they share is among the first n - ceil(t * n) + 1 of both. Only those are indexed and looked up.
    """

    def __init__(self, corpus: Iterable[str]) -> None:
        """`corpus` is not indexed. It puts rare trigrams first, which keeps templated questions from all colliding."""
        self._counts = Counter(trigram for text in corpus for trigram in trigrams(text))
        self._texts: dict[str, list[str]] = defaultdict(list)

    def add(self, text: str) -> None:
        for trigram in self._prefix(trigrams(text)):
            self._texts[trigram].append(text)

    def __contains__(self, text: str) -> bool:
        own = trigrams(text)
        others = map(trigrams, {other for trigram in self._prefix(own) for other in self._texts.get(trigram, ())})
        return any(len(own & other) >= THRESHOLD * len(own | other) for other in others)

    def _prefix(self, own: set[str]) -> list[str]:
        rarest_first = sorted(own, key=lambda trigram: (self._counts.get(trigram, 0), trigram))
        return rarest_first[: len(own) - math.ceil(THRESHOLD * len(own)) + 1]
