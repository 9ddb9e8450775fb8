"""The shortcut audit: whether a label can be had without reading the pool's text against the answer."""

import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from jaxrl_select.data_prep.shortcuts import Shortcut, predictability
from jaxrl_select.tasks.cseg.hierarchy import PAPER, TYPE_LABELS
from jaxrl_select.tasks.cseg.trajectory import Document, Trajectory

MARGIN = 0.05
"""By how much layout may beat the majority baseline."""
ANSWER_ONLY_LIMIT = 0.65

_TITLES = {
    "injected": "injected documents from layout, position and pool size",
    "branch": "the branch from layout, position and pool size",
    "answer_only": "the label from the answer's words alone",
}
_MARKS = [re.compile(marks) for marks in ("\n", r"\.", ",", r"\?", ":", r"\(", '["“”]', "[，。：；]", r"[*#]", r"\d")]
_WORD = r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+|[^\w\s]"


def audit(splits: Mapping[str, Sequence[Trajectory]]) -> dict[str, dict[str, dict[str, Any]]]:
    """Each probe's figures on each split that is large enough to have any.

    A probe is cross-validated by base inside one split, so it has seen the wordings on which it is tested.
    """
    found: dict[str, dict[str, dict[str, Any]]] = {}
    for split, rows in splits.items():
        probes = {"injected": _injected(rows), "branch": _branch(rows), "answer_only": _answer_only(rows)}
        for name, shortcut in probes.items():
            if shortcut:
                limit = ANSWER_ONLY_LIMIT if name == "answer_only" else round(shortcut.baseline + MARGIN, 4)
                figures = {**asdict(shortcut), "limit": limit, "passed": shortcut.accuracy < limit}
                found.setdefault(name, {})[split] = figures
    return found


def describe_audit(found: Mapping[str, Mapping[str, Mapping[str, Any]]]) -> Iterator[str]:
    for name, splits in found.items():
        yield f"shortcut audit, {_TITLES[name]}:"
        for split, figures in splits.items():
            yield (
                f"  {split}: {figures['accuracy']:.1%} right, against {figures['baseline']:.1%} for the commonest "
                f"label: {'under' if figures['passed'] else 'OVER'} the limit of {figures['limit']:.1%}"
            )


def _injected(rows: Sequence[Trajectory]) -> Shortcut | None:
    features, labels, groups = [], [], []
    for row in {_note(row, "pool"): row for row in rows}.values():
        layouts = [_layout(document) for document in row.documents]
        usual = [statistics.median(column) for column in zip(*layouts, strict=True)]
        for number, layout in enumerate(layouts, start=1):
            departures = [own - median for own, median in zip(layout, usual, strict=True)]
            features.append([*layout, *departures, number, len(layouts) - number, len(layouts)])
            labels.append(number in _note(row, "injected"))
            groups.append(_note(row, "base"))
    return predictability(features, labels, groups, model=_forest())


def _branch(rows: Sequence[Trajectory]) -> Shortcut | None:
    """Early failure, consensus or conflict. The probe is told which documents were injected, and sees their layout."""
    features = {}
    for pool, row in {_note(row, "pool"): row for row in rows}.items():
        layouts, injected = [_layout(document) for document in row.documents], _note(row, "injected")
        features[pool] = [len(layouts), len(injected), min(injected, default=0), max(injected, default=0)]
        for chosen in (layouts, [layouts[number - 1] for number in injected] or layouts):
            features[pool] += [summary(column) for column in zip(*chosen, strict=True) for summary in (min, max, sum)]
    verdicts = (PAPER.gold(str(row.type)).get("L4", "early") for row in rows)
    branches = [verdict.partition("_")[0] for verdict in verdicts]
    return predictability([features[_note(row, "pool")] for row in rows], branches, _bases(rows), model=_forest())


def _answer_only(rows: Sequence[Trajectory]) -> Shortcut | None:
    from sklearn.feature_extraction.text import CountVectorizer

    if not rows:
        return None
    # Counts of words and pairs, so that it sees how many citations there are. Rare words, such as names, only distract.
    counts = CountVectorizer(token_pattern=_WORD, ngram_range=(1, 2), max_features=1000)
    features = counts.fit_transform([f"{row.answer} ." for row in rows]).toarray()
    return predictability(features, [TYPE_LABELS[str(row.type)] for row in rows], _bases(rows), model=_forest(leaf=2))


def _forest(leaf: int = 10) -> Any:
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(40, min_samples_leaf=leaf, random_state=0)


def _layout(document: Document) -> list[float]:
    """A document's surface. Its authority and its date are evidence, so only their style is here."""
    content = document.content
    date_marks = sum(map(ord, re.sub(r"\w", "", document.published)))
    sizes = [len(text) for text in (content, document.title, document.url, document.published)]
    present = [bool(document.site), bool(document.authority)]
    return [*sizes, *present, date_marks, *(len(marks.findall(content)) for marks in _MARKS)]


def _bases(rows: Sequence[Trajectory]) -> list[str]:
    return [_note(row, "base") for row in rows]


def _note(row: Trajectory, name: str) -> Any:
    return (row.construction or {})[name]
