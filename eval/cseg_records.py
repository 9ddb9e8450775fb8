"""The row that is stored for a graded trajectory."""

from typing import Any

from jaxrl_select.tasks.cseg import Judgment, Routing, Trajectory
from jaxrl_select.tasks.cseg.hierarchy import TYPE_LABELS, TYPES, path_of


def record(trajectory: Trajectory, judgment: Judgment, routing: Routing) -> dict[str, Any]:
    """`label` is null for an ungraded trajectory, which is then neither `exact` nor a `path_match`."""
    row: dict[str, Any] = {
        "id": trajectory.id,
        "label": judgment.label,
        "path": judgment.path,
        "verdicts": dict(judgment.verdicts),
        "reasons": dict(judgment.reasons),
        "failure": judgment.failure or None,
        "completion_tokens": judgment.completion_tokens,
        "routing": routing.name,
    }
    if judgment.probabilities is not None:
        row["probabilities"] = judgment.probabilities
    if judgment.expected_label is not None:
        row["expected_label"] = judgment.expected_label
    if trajectory.type in TYPES:
        label, path = TYPE_LABELS[trajectory.type], path_of(routing.gold(trajectory.type))
        row |= {"type": trajectory.type, "gold_label": label, "gold_path": path}
        row |= {"exact": judgment.label == label, "path_match": judgment.path == path}
    documents = [{**document.model_dump(), "number": number} for number, document in trajectory.numbered]
    return row | {"question": trajectory.question, "answer": trajectory.answer, "documents": documents}
