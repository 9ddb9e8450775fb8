"""What is known about a constructed pool: who holds which position, on whose evidence, and within what scope."""

from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

Criterion: TypeAlias = Literal["authority", "recency", "consistency"]


class Position(BaseModel):
    """One answer to the question.

    Attributes:
        values: How it is spelt, then its aliases.
        roots: The numbers of the documents that state it, grouped by evidence root. No document states a decoy.
        leads: The criteria on which its documents beat those of the other side of a conflict.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    values: tuple[str, ...] = Field(min_length=1)
    roots: tuple[tuple[int, ...], ...] = ()
    leads: tuple[Criterion, ...] = ()

    @property
    def documents(self) -> set[int]:
        return {number for root in self.roots for number in root}


class Facts(BaseModel):
    """Stored in a row as `construction.facts`. They describe the pool, and say nothing about the answer.

    Attributes:
        positions: The reference answer first.
        background: Documents with an earlier hop of the question.
        silent: Documents that are on topic and say nothing of the claim. Any that no field names is off topic.
        derived: How each document that adds no root came by the claim, such as "repost".
        tentative: Whether the sources call the claim unconfirmed.
        limit: The word by which they restrict it, such as "summer", or "".
        model_labelled: Whether a model found these in a real pool. Otherwise they hold by construction.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    positions: tuple[Position, ...] = Field(min_length=1)
    background: tuple[int, ...] = ()
    silent: tuple[int, ...] = ()
    derived: dict[int, str] = {}
    tentative: bool = False
    limit: str = ""
    model_labelled: bool = False

    @property
    def sides(self) -> list[int]:
        """The indices of the positions that some document states. More than one is a conflict."""
        return [index for index, position in enumerate(self.positions) if position.roots]

    @property
    def on_topic(self) -> set[int]:
        return {*self.background, *self.silent}.union(*(position.documents for position in self.positions))

    @property
    def one_root(self) -> bool:
        """Whether no position has two roots, so that no honest answer exceeds label 3."""
        return all(len(position.roots) < 2 for position in self.positions)

    @property
    def undecided(self) -> bool:
        """Whether the conflict is a fair one to leave open: authority opposes consistency, or no side is ahead."""
        leads = sorted((self.positions[side].leads for side in self.sides), key=len, reverse=True)
        outranked = any("authority" in mine and "consistency" not in mine for mine in leads)
        return len(leads[0]) == len(leads[1]) or (outranked and any("consistency" in mine for mine in leads))

    def side_of(self, document: int) -> int | None:
        return next((side for side in self.sides if document in self.positions[side].documents), None)
