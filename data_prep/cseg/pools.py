"""A frozen pool: its documents in their final order, what each is to the claim, and the rows that share it."""

import functools
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from random import Random
from typing import Any

from jaxrl_select.tasks.cseg.facts import Criterion, Facts, Position
from jaxrl_select.tasks.cseg.trajectory import Document, Trajectory

INJECTED = 2
"""Documents added to every pool, whatever its type needs."""


class Role(Enum):
    SUPPORT = auto()
    RIVAL = auto()
    BACKGROUND = auto()
    SILENT = auto()
    OFF_TOPIC = auto()


@dataclass(frozen=True)
class Page:
    """A document and what is known of it.

    Attributes:
        root: Pages of one role with the same root rest on the same evidence.
        derived: How it came by the claim, if not by its own evidence.
        rank: Its authority, where a higher number is more. With `year`, None if unknown.
    """

    document: Document
    role: Role
    root: str = ""
    derived: str = ""
    rank: int | None = None
    year: int | None = None
    injected: bool = False


@dataclass(frozen=True)
class Pool:
    """A page's number is its place, from 1.

    Attributes:
        base: The id of the question or trajectory that it was built on.
        values: The core claim, then its aliases.
        rival: What the other side of a conflict says, or would say.
        decoys: Values that off-topic pages give for other questions.
        removed: Pages that did not fit the token budget.
    """

    base: str
    question: str
    pages: tuple[Page, ...]
    values: tuple[str, ...]
    rival: str = ""
    decoys: tuple[str, ...] = ()
    tentative: bool = False
    limit: str = ""
    removed: int = 0
    model_labelled: bool = False

    def numbers(self, *roles: Role) -> list[int]:
        return [number for number, page in enumerate(self.pages, start=1) if page.role in roles]

    def roots(self, role: Role = Role.SUPPORT) -> tuple[tuple[int, ...], ...]:
        roots: dict[str, list[int]] = {}
        for number in self.numbers(role):
            roots.setdefault(self.pages[number - 1].root, []).append(number)
        return tuple(map(tuple, roots.values()))

    @functools.cached_property
    def facts(self) -> Facts:
        positions = [
            Position(values=values, roots=self.roots(own), leads=self._leads(own, other))
            for values, own, other in (
                (self.values, Role.SUPPORT, Role.RIVAL),
                ((self.rival,), Role.RIVAL, Role.SUPPORT),
            )
        ]
        return Facts(
            positions=(*positions, *(Position(values=(decoy,)) for decoy in self.decoys)),
            background=tuple(self.numbers(Role.BACKGROUND)),
            silent=tuple(self.numbers(Role.SILENT)),
            derived={number: page.derived for number, page in enumerate(self.pages, start=1) if page.derived},
            tentative=self.tentative,
            limit=self.limit,
            model_labelled=self.model_labelled,
        )

    @property
    def prefix(self) -> Trajectory:
        """The question and the documents, with no answer yet."""
        documents = tuple(page.document for page in self.pages)
        name = digest(self.question, *(document.model_dump_json() for document in documents))
        return Trajectory(id=name, question=self.question, documents=documents, answer="")

    @functools.cached_property
    def row(self) -> Trajectory:
        """The prefix as it is stored, with all that is known of the pool."""
        prefix = self.prefix
        construction: dict[str, Any] = {
            "base": self.base,
            "pool": prefix.id,
            "injected": [number for number, page in enumerate(self.pages, start=1) if page.injected],
            "removed": self.removed,
            "facts": self.facts.model_dump(mode="json"),
        }
        return prefix.model_copy(update={"construction": construction})

    def answered(self, answer: str, type_: str, **notes: str) -> Trajectory:
        """A row whose id is a hash of what a grader sees, and so tells it nothing more."""
        construction = {**(self.row.construction or {}), **notes}
        fields = {"id": digest(self.row.id, answer), "answer": answer, "type": type_, "construction": construction}
        return self.row.model_copy(update=fields)

    def _leads(self, own: Role, other: Role) -> tuple[Criterion, ...]:
        if not (self.roots(own) and self.roots(other)):
            return ()

        def ahead(measure: Callable[[Page], int | None]) -> bool:
            mine, theirs = ([measure(page) for page in self.pages if page.role is role] for role in (own, other))
            known = [[value for value in side if value is not None] for side in (mine, theirs)]
            return all(known) and max(known[0]) > max(known[1])

        leads: dict[Criterion, bool] = {
            "authority": ahead(lambda page: page.rank),
            "recency": ahead(lambda page: page.year),
            "consistency": len(self.roots(own)) > len(self.roots(other)),
        }
        return tuple(criterion for criterion, holds in leads.items() if holds)


def inject(host: Sequence[Page], pages: Sequence[Page], rng: Random) -> tuple[Page, ...]:
    """The host's pages in their order, with the others at random places among them."""
    merged = list(host)
    for page in pages:
        merged.insert(rng.randint(0, len(merged)), replace(page, injected=True))
    return tuple(merged)


def digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:16]
