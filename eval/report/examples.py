"""The examples that a page shows: which ones, within its size, and by what they can be filtered.

The filter is a `select` for each facet and a style rule for each of its options, so the page needs no script.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from markupsafe import Markup

from jaxrl_select.eval.benchmarks import Benchmark
from jaxrl_select.eval.benchmarks.declaration import Exhibit, Passage
from jaxrl_select.eval.findings import Test
from jaxrl_select.eval.measures import Row
from jaxrl_select.eval.report.templates import MOST_CHARACTERS, render
from jaxrl_select.eval.runs import Run

MOST_EXAMPLES = 1200
MOST_BYTES = 4_000_000
"""Of all the examples. Those in the second half of it go without their sources."""

_MOST_PASSAGES = 40
_MOST_OPTIONS = 100
_OPEN = 2

Groups = Mapping[str, Sequence[str]]
"""The ids of the examples that are worth a look, by the reason why."""


class Facet(NamedTuple):
    """Each option is a class of the examples that it keeps, and its label."""

    label: str
    options: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Examples:
    title: str
    note: str
    facets: Sequence[Facet]
    cards: Sequence[Markup]


def flipped(benchmark: Benchmark, runs: Mapping[str, Run], tests: Sequence[Test], note: str = "") -> Examples:
    """Those on which a tested outcome differs, with every contender's reply side by side."""
    groups = defaultdict(list)
    for test in tests:
        left, right, outcome = runs[test["left"]], runs[test["right"]], test["outcome"]
        pair = f", {test['left']} → {test['right']}" if len(runs) > 2 else ""
        for key, row in left.rows.items():
            if (before := row.get(outcome)) != (after := right.rows[key].get(outcome)):
                moved = "is unknown" if before is None or after is None else "rose" if after > before else "fell"
                groups[f"{benchmark.measures[outcome].label} {moved}{pair}"].append(key)
    return _examples(benchmark, runs, groups, ("Examples that flipped", "Change", note))


def by_fate(benchmark: Benchmark, run: Run) -> Examples:
    groups: dict[str, list[str]] = {fate.label: [] for fate in sorted(benchmark.fates, key=lambda f: f.tone == "good")}
    for key, row in run.rows.items():
        groups[benchmark.fate(row).label].append(key)
    return _examples(benchmark, {run.name: run}, groups, ("Examples", "Outcome", ""))


def _examples(benchmark: Benchmark, runs: Mapping[str, Run], groups: Groups, words: tuple[str, str, str]) -> Examples:
    title, reason, note = words
    # One of each group in turn, so that a full page has left none of them out.
    turns = itertools.chain.from_iterable(itertools.zip_longest(*groups.values()))
    candidates = [key for key in dict.fromkeys(turns) if key is not None]
    chosen, members = candidates[:MOST_EXAMPLES], {label: set(ids) for label, ids in groups.items()}
    whole = {name: run.whole_rows(chosen) for name, run in runs.items()}
    classes: dict[tuple[str, str], str] = {}
    counts: Counter[tuple[str, str]] = Counter()
    cards: list[Markup] = []
    size = bare = 0
    for key in chosen:
        rows = {name: whole[name][key] for name in runs}
        tags = [(reason, label) for label, ids in members.items() if key in ids] + _tags(benchmark, rows.values())
        names = [classes.setdefault(tag, f"f{len(classes)}") for tag in tags]
        card, has_sources = _card(benchmark, key, rows, names, is_open=len(cards) < _OPEN, full=size < MOST_BYTES / 2)
        bare += has_sources and size >= MOST_BYTES / 2
        cards.append(card)
        counts.update(tags)
        if (size := size + len(card.encode())) >= MOST_BYTES:
            break
    facets = _facets(counts, classes, list(groups))
    return Examples(title, f"{_left_out(len(cards), len(candidates), bare)} {note}", facets, cards)


def _tags(benchmark: Benchmark, rows: Iterable[Row]) -> list[tuple[str, str]]:
    found = (
        (each.label, each.names.get(g, g)) for row in rows for each in benchmark.breakdowns for g in each.groups(row)
    )
    return list(dict.fromkeys(found))


def _facets(counts: Counter[tuple[str, str]], classes: Mapping[tuple[str, str], str], order: list[str]) -> list[Facet]:
    by_facet = defaultdict(list)
    for tag in counts:
        by_facet[tag[0]].append(tag)
    facets = []
    for index, (label, tags) in enumerate(by_facet.items()):
        commonest = sorted(tags, key=counts.__getitem__, reverse=True)[:_MOST_OPTIONS]
        commonest.sort(key=lambda tag: (0, tag[1]) if index else (order.index(tag[1]), ""))
        if len(tags) > 1:
            facets.append(Facet(label, [(classes[tag], f"{tag[1]} ({counts[tag]:,})") for tag in commonest]))
    return facets


def _card(
    benchmark: Benchmark, key: str, rows: Mapping[str, Row], classes: Sequence[str], *, is_open: bool, full: bool
) -> tuple[Markup, bool]:
    """The example's HTML, and whether it has sources. Only a `full` one shows them."""
    exhibits = [benchmark.exhibit(row) for row in rows.values()]
    caption = next((each.caption for each in exhibits if each.caption), "")
    subject, subjects = _common([each.subject for each in exhibits])
    sources, own_sources = _common([each.sources if full else () for each in exhibits])
    own = [Exhibit("", *parts) for parts in zip(subjects, (each.reply for each in exhibits), own_sources, strict=True)]
    sides = list(zip(rows, map(benchmark.fate, rows.values()), own, strict=True))
    question = next((str(row["question"]) for row in rows.values() if row.get("question")), "")
    values = {"id": key, "question": question, "classes": classes, "is_open": is_open, "most": _MOST_PASSAGES}
    html = render("example", shared=Exhibit(caption, subject, (), sources), sides=sides, **values)
    return Markup(html), any(each.sources for each in exhibits)


def _common(versions: Sequence[Sequence[Passage]]) -> tuple[Sequence[Passage], Sequence[Sequence[Passage]]]:
    """What is shown once, and what is shown on each side. A side that has nothing agrees with any other."""
    given = [version for version in versions if version]
    return (given[0], [()] * len(versions)) if given and all(each == given[0] for each in given) else ((), versions)


def _left_out(shown: int, total: int, bare: int) -> str:
    said = [
        f"All {total:,} are here." if shown == total else f"To keep the page small, {shown:,} of {total:,} are here."
    ]
    if bare:
        said.append(f"The last {bare:,} go without what was retrieved.")
    return " ".join([*said, f"A text is cut at {MOST_CHARACTERS:,} characters. The records have everything."])
