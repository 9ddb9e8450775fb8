"""The rows on offer for a split, and how they are drawn to fill its plans."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from random import Random
from typing import NamedTuple

from jaxrl_select.data.prepared import list_skips
from jaxrl_select.data_prep.composition import Plan
from jaxrl_select.data_prep.question import Question, Unusable
from jaxrl_select.data_prep.sources import Candidate, repeats
from jaxrl_select.data_prep.writer import Order, Writer
from jaxrl_select.errors import UserError
from jaxrl_select.tasks.selectbench.example import Example

_PEERS = 5000


class _Entry(NamedTuple):
    source: str
    candidate: Candidate


class Pool:
    """Distinct candidates in a seeded order. Every row that was read is drawn, skipped, or still here.

    Attributes:
        rows: How many were read from each source.
    """

    def __init__(self, rows: Iterable[tuple[str, Candidate | Unusable]], rng: Random) -> None:
        self.rows: Counter[str] = Counter()
        self._skipped: dict[str, Counter[str]] = defaultdict(Counter)
        self._entries: list[_Entry] = []
        for source, found in rows:
            self.rows[source] += 1
            if isinstance(found, Unusable):
                self._skipped[source][str(found)] += 1
            else:
                self._entries.append(_Entry(source, found))
        self._skip(repeats([entry.candidate for entry in self._entries]))
        rng.shuffle(self._entries)

    def left(self, source: str | None = None) -> int:
        return sum(source in (None, entry.source) for entry in self._entries)

    def skipped(self, source: str | None = None) -> Counter[str]:
        return sum((counts for name, counts in self._skipped.items() if source in (None, name)), Counter())

    def peers(self) -> list[Question]:
        """Questions whose answers may serve as each other's wrong answers. More would only cost time."""
        return list(islice((found for _, found in self._entries if isinstance(found, Question)), _PEERS))

    def exclude(self, reason_against: Callable[[Candidate], str | None]) -> None:
        self._skip([reason_against(entry.candidate) for entry in self._entries])

    def fill(
        self, plans: Sequence[Plan], writer: Writer, *, source: str | None = None, patience: int | None = None
    ) -> list[Example]:
        """An example for each plan, or fewer if the candidates run out. A finished example fills any plan as it is.

        Args:
            source: The only source to draw from.
            patience: Raise after this many failures in a row, rather than spend the whole pool on a costly writer.
        """
        stack = [entry for entry in self._entries if source in (None, entry.source)]
        # A question that offers its own answer can be answered by luck, so it makes a poor case for refusing.
        open_last = sorted(stack, key=lambda entry: not getattr(entry.candidate, "is_closed", True))
        rejections, _ = _draw([plan for plan in plans if plan.full_reject], open_last, writer, patience)
        # One that failed there may still do with its evidence.
        drawn = {example.id for example in rejections}
        stack = [entry for entry in stack if entry.candidate.id not in drawn]
        others, failures = _draw([plan for plan in plans if not plan.full_reject], stack, writer, patience)
        for entry, reason in failures:
            self._skipped[entry.source][reason] += 1
        self._entries = [entry for entry in self._entries if source not in (None, entry.source)] + stack
        return rejections + others

    def _skip(self, reasons: Iterable[str | None]) -> None:
        kept = []
        for entry, reason in zip(self._entries, reasons, strict=True):
            if reason:
                self._skipped[entry.source][reason] += 1
            else:
                kept.append(entry)
        self._entries = kept


def _draw(
    plans: list[Plan], stack: list[_Entry], writer: Writer, patience: int | None
) -> tuple[list[Example], list[tuple[_Entry, str]]]:
    """Pop a candidate for each open plan, in rounds, so that a model writes many at once. Also returns the failures."""
    examples: list[Example] = []
    failures: list[tuple[_Entry, str]] = []
    in_a_row = 0
    while plans and stack:
        # Until a costly writer has succeeded once, a round is no larger than it takes to give up on it.
        size = min(len(plans), len(stack), patience if patience and not examples else len(plans))
        pairs = [(stack.pop(), plans.pop()) for _ in range(size)]
        orders = [Order(found, plan) for (_, found), plan in pairs if isinstance(found, Question)]
        written = iter(writer.write(orders))
        for entry, plan in pairs:
            result = next(written) if isinstance(entry.candidate, Question) else entry.candidate
            if isinstance(result, Unusable):
                failures.append((entry, str(result)))
                plans.append(plan)
                in_a_row += 1
            else:
                examples.append(result)
                in_a_row = 0
        if patience and in_a_row >= patience:
            reasons = list_skips(Counter(reason for _, reason in failures[-in_a_row:]))
            raise UserError(f"the writer failed on {in_a_row} questions in a row ({reasons}); use a stronger model")
    return examples, failures
