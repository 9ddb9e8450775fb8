"""The reference answer of a trajectory, for an outcome check."""

from collections.abc import Mapping
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field


class _Outcome(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    reference: str | list[str] | None = Field(
        None, validation_alias=AliasChoices("reference", "answers", "gold_answers", "golden_answers")
    )


def references_of(row: Mapping[str, Any]) -> list[str]:
    """The spellings that a row accepts, if it gives any. Raises `ValueError`."""
    given = _Outcome.model_validate(row).reference
    return [reference for reference in ([given] if isinstance(given, str) else given or []) if reference.strip()]
