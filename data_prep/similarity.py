"""Near-duplicate questions: trigram Jaccard similarity of at least 0.9, found exactly without comparing all pairs."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from fractions import Fraction

from jaxrl_select.data_prep.question import words

THRESHOLD = Fraction(9, 10)
# Sets that reach the threshold hold, between them, at least this many trigrams for each one in which they differ.
_SIZE_PER_DIFFERENCE = (1 + THRESHOLD) // (1 - THRESHOLD)
_BUCKETS = 512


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
        self._entries: dict[str, list[tuple[int, int, str]]] = defaultdict(list)

    def add(self, text: str) -> None:
        own = trigrams(text)
        entry = (len(own), _parities(own), text)
        for trigram in self._prefix(own):
            self._entries[trigram].append(entry)

    def __contains__(self, text: str) -> bool:
        own = trigrams(text)
        size, bits = len(own), _parities(own)
        close = (
            other
            for trigram in self._prefix(own)
            for other_size, other_bits, other in self._entries.get(trigram, ())
            if (bits ^ other_bits).bit_count() * _SIZE_PER_DIFFERENCE <= size + other_size
        )
        return any(len(own & other) >= THRESHOLD * len(own | other) for other in map(trigrams, close))

    def _prefix(self, own: set[str]) -> list[str]:
        rarest_first = sorted(own, key=lambda trigram: (self._counts.get(trigram, 0), trigram))
        return rarest_first[: len(own) - math.ceil(THRESHOLD * len(own)) + 1]


def _parities(own: set[str]) -> int:
    """A bit for each bucket with an odd number of trigrams. Two sets differ in at least as many trigrams as bits.

    That rules out a variant of the same question in one operation. The hash may vary by process; the outcome cannot.
    """
    bits = 0
    for trigram in own:
        bits ^= 1 << hash(trigram) % _BUCKETS
    return bits
