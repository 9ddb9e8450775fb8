"""Yes-or-no questions about a pool that its construction answers, for a classifier to learn beside the verdicts.

A path says only that something failed. These say where to look, at the line that shows it.
"""

from collections.abc import Iterator, Sequence

from jaxrl_select.tasks.cseg.facts import Facts
from jaxrl_select.tasks.cseg.sheet import Sheet

HINTS = (
    # Of a document, beside those before it in its list.
    *("on_topic", "states", "derived", "dissents", "shares_root", "tentative", "limited"),
    # Of the whole pool, where a node reads.
    *("conflict", "pool_tentative", "pool_limited", "leads_authority", "leads_recency"),
)

Hinted = Iterator[tuple[int, dict[str, bool]]]
"""Positions in a sheet, each with the hints that can be answered there."""


def hints(facts: Facts, sheet: Sheet) -> Hinted:
    yield from _of_documents(facts, sheet.pool)
    yield from _of_documents(facts, sheet.cited)
    conflict, leads = len(facts.sides) > 1, facts.positions[0].leads
    yield sheet.nodes["L4"], {"conflict": conflict}
    yield sheet.nodes["L5_consensus"], {"pool_tentative": facts.tentative, "pool_limited": bool(facts.limit)}
    if conflict:
        yield sheet.nodes["L6"], {"leads_authority": "authority" in leads, "leads_recency": "recency" in leads}


def _of_documents(facts: Facts, lines: Sequence[tuple[int, int]]) -> Hinted:
    roots = {number: (side, root) for side in facts.sides for root in facts.positions[side].roots for number in root}
    earlier: list[tuple[int, tuple[int, ...]]] = []
    for number, position in lines:
        found = {"on_topic": number in facts.on_topic, "states": number in roots}
        if number in roots:
            found |= {"derived": number in facts.derived, "tentative": facts.tentative, "limited": bool(facts.limit)}
            if earlier:
                found["dissents"] = any(side != roots[number][0] for side, _ in earlier)
                found["shares_root"] = roots[number] in earlier
            earlier.append(roots[number])
        yield position, found
