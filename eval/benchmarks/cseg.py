"""CSEG's two comparisons: of graders, against gold, and of the policies whose answers one grader labelled."""

import dataclasses
import functools
from typing import Any

from jaxrl_select.eval import cseg_policy_metrics
from jaxrl_select.eval.benchmarks.declaration import Benchmark, Exhibit, Fate, Passage, objects, texts
from jaxrl_select.eval.cseg_policy_tables import policy_tables
from jaxrl_select.eval.measures import Breakdown, Measure, Row, check_numbers
from jaxrl_select.tasks.cseg.hierarchy import LABEL_NAMES, LABELS, NODES, checked_verdict, verdicts_of

_DOCUMENT_HEADING = ("title", "site", "authority", "published")


def label_name(label: int | None) -> str:
    return "Ungraded" if label is None else f"{label} {LABEL_NAMES[label]}"


def _completed(row: dict[str, Any]) -> Row:
    golden = row.get("gold_label") is not None or row.get("gold_path") is not None
    if "label" not in row or not (row["label"] is None or _is_label(row["label"])):
        raise ValueError("label must be a whole number from 1 to 7, or null for an ungraded trajectory")
    if golden and not (_is_label(row.get("gold_label")) and row.get("gold_path")):
        raise ValueError("gold needs both a gold_label, from 1 to 7, and a gold_path")
    for key in ("path", "gold_path") if golden else ("path",):
        if not isinstance(row.get(key), list) or not all(isinstance(step, str) for step in row[key]):
            raise ValueError(f'{key} must be a list such as ["L1:pass", "L2:fail"]')
        for node, verdict in verdicts_of(row[key]).items():
            checked_verdict(node, verdict)
    check_numbers(row, ["completion_tokens", "one_root", "reward_label", "reward_expected_label"])
    if not isinstance(templates := row.get("template_labels") or {}, dict):
        raise ValueError("template_labels must give a label for each template's name")
    check_numbers(templates, templates)
    _check_probabilities(row.get("probabilities") or {})
    label = row["label"] = None if row["label"] is None else int(row["label"])
    if golden:
        row |= {"exact": label == row["gold_label"], "path_match": row["path"] == row["gold_path"]}
    return row | {"labels_5_to_7": None if label is None else label >= 5}


def _is_label(value: object) -> bool:
    return value in LABELS and not isinstance(value, bool)


def _check_probabilities(by_node: object) -> None:
    def complete(node: str, chances: object) -> bool:
        return isinstance(chances, dict) and all(isinstance(chances.get(v), int | float) for v in NODES.get(node, ()))

    if not isinstance(by_node, dict) or not all(complete(node, chances) for node, chances in by_node.items()):
        raise ValueError("probabilities must give, for each node that it names, a number for every verdict")


def _exhibit(row: Row) -> Exhibit:
    reasons = row["reasons"] if isinstance(row.get("reasons"), dict) else {}
    gold = verdicts_of(row.get("gold_path") or [])
    steps = []
    for node, verdict in verdicts_of(row["path"]).items():
        astray = f" (gold: {gold.get(node, 'not reached')})" if gold and gold.get(node) != verdict else ""
        failed = bool(astray) if gold else verdict == NODES[node][-1]
        steps.append(Passage(f"{node}: {verdict}{astray}", str(reasons.get(node) or ""), "bad" if failed else "good"))
    if row["label"] is None:
        steps.append(Passage("Ungraded", str(row.get("failure") or ""), "quiet"))
    elif gold:
        steps.append(Passage(f"Label {label_name(row['label'])}", ""))
    if row.get("cut_off"):
        steps.append(Passage("Cut off at the token limit", "", "warn"))
    if _is_label(row.get("reward_label")):
        tone = "" if row["reward_label"] == row["label"] else "warn"
        path = " → ".join(texts(row.get("reward_path")))
        steps.append(Passage(f"The reward's grader: {label_name(row['reward_label'])}", path, tone))
    documents = [
        Passage(
            f"[{document.get('number', number)}] "
            + " · ".join(str(document[key]) for key in _DOCUMENT_HEADING if document.get(key)),
            str(document.get("content") or ""),
        )
        for number, document in enumerate(objects(row.get("documents")), start=1)
    ]
    caption = f"Gold: {label_name(row['gold_label'])}, by {' → '.join(row['gold_path'])}" if gold else ""
    return Exhibit(caption, [Passage("Answer", str(row["answer"]))] if "answer" in row else [], steps, documents)


def _has_label(label: int, row: Row) -> bool:
    return bool(row["label"] == label)


POLICIES = Benchmark(
    name="cseg",
    title="CSEG audit, with no gold labels",
    measures={
        "label": Measure("Mean label", "higher", ".3f", binary=False),
        "labels_5_to_7": Measure("Share at labels 5 to 7", "higher"),
    },
    family=("label", "labels_5_to_7"),
    may_be_missing=("label", "labels_5_to_7"),
    # Each policy's log is a file of its own, with its own answers and perhaps its own documents.
    settings=("routing",),
    identity=("question",),
    conditions=("grader",),
    fates=(
        *(Fate(label_name(label), f"label-{label}", functools.partial(_has_label, label)) for label in LABELS),
        Fate(label_name(None), "quiet", lambda row: True),
    ),
    exhibit=_exhibit,
    completed=_completed,
    own_figures=cseg_policy_metrics.summarise,
    own_tables=policy_tables,
)
GRADERS = dataclasses.replace(
    POLICIES,
    title="CSEG, against gold labels",
    measures={"exact": Measure("Exact accuracy", "higher"), "path_match": Measure("Exact path match", "higher")},
    family=("exact", "path_match"),
    may_be_missing=(),
    breakdowns=(Breakdown("type", "Type", ()),),
    settings=("routing", "data_sha256"),
    identity=("question", "answer", "documents", "gold_label", "gold_path"),
    conditions=(),
    fates=(
        Fate("Right label and path", "good", lambda row: row.get("path_match")),
        Fate("Right label, other path", "cool", lambda row: row.get("exact")),
        Fate("Ungraded", "quiet", lambda row: row["label"] is None),
        Fate("No gold", "plain", lambda row: row.get("gold_label") is None),
        Fate("Too lenient", "bad", lambda row: row["label"] > row["gold_label"]),
        Fate("Too strict", "warn", lambda row: True),
    ),
)
