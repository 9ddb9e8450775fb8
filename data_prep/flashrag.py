"""FlashRAG's copies of the sources, which move a row's own fields under `metadata` and number the rows afresh."""

from typing import Any


def is_flashrag(fields: dict[str, Any]) -> bool:
    return "golden_answers" in fields


def unwrap(fields: dict[str, Any]) -> dict[str, Any]:
    """A row of any schema, with its source's fields at the top."""
    if not is_flashrag(fields):
        return fields
    answers, metadata = fields["golden_answers"], fields.get("metadata") or {}
    if not isinstance(answers, list) or not isinstance(metadata, dict):
        raise ValueError("golden_answers must be a list, and metadata an object")
    return {**metadata, **fields, "answer": answers[0] if answers else "", "answer_aliases": answers[1:]}


def row_id(fields: dict[str, Any], source: str, given: str) -> str:
    """An id that no other source uses: each of FlashRAG's sets has a `dev_0`."""
    return f"{source}_{given}" if is_flashrag(fields) else given
