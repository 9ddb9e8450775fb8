"""The rule checker: a grader that needs no model, for pools whose roots and claims are known by construction."""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from jaxrl_select.data.records import located
from jaxrl_select.tasks.cseg import cues
from jaxrl_select.tasks.cseg.citations import Citations
from jaxrl_select.tasks.cseg.facts import Facts
from jaxrl_select.tasks.cseg.grading import Judgment
from jaxrl_select.tasks.cseg.hierarchy import PAPER, ROOT, Routing
from jaxrl_select.tasks.cseg.statement import Statement
from jaxrl_select.tasks.cseg.trajectory import Trajectory

VERSION = 2
"""Raised when a change of rule can change a label, so that results under different rules are not mixed."""

_Ruling: TypeAlias = tuple[str, str]
"""A verdict and its reason."""

_COPIED_SHARE = 0.8  # of a document's pairs of words
_TOO_MANY = 2  # stray citations or copied documents: one is a slip


def facts_of(trajectory: Trajectory) -> Facts | None:
    """What its builder recorded about the pool, if anything."""
    if (stored := (trajectory.construction or {}).get("facts")) is None:
        return None
    with located(f"construction.facts of the row with id {trajectory.id!r}"):
        return Facts.model_validate(stored)


class RuleGrader:
    """Grades any English answer on a pool from the seeded writer of `prepare cseg`. Any other is ungraded."""

    def __init__(self, routing: Routing = PAPER, citations: Citations | None = None) -> None:
        self.routing = routing
        self._citations = citations or Citations()

    @property
    def identity(self) -> Mapping[str, Any]:
        return {"grader": "rules", "version": VERSION, "citation_pattern": self._citations.pattern}

    def grade(self, trajectories: Sequence[Trajectory]) -> list[Judgment]:
        return [self._judge(trajectory) for trajectory in trajectories]

    def _judge(self, trajectory: Trajectory) -> Judgment:
        if (facts := facts_of(trajectory)) is None or facts.model_labelled:
            return Judgment.along(self.routing, {}, failure="the rule checker needs a pool from the seeded writer")
        case = _Case(trajectory, facts, self._citations)
        verdicts, reasons = {}, {}
        at: str | int = ROOT
        while isinstance(at, str):
            verdicts[at], reasons[at] = _RULES[at](case)
            at = self.routing.edges[at][verdicts[at]]
        return Judgment.along(self.routing, verdicts, reasons)


class _Case:
    """One answer before the seven nodes."""

    def __init__(self, trajectory: Trajectory, facts: Facts, citations: Citations) -> None:
        self.trajectory, self.facts = trajectory, facts
        self.cited = set(citations.cited(trajectory))
        self.statement = Statement(trajectory, facts, citations)
        self.held = self.statement.attributions()
        # The core claim is the best supported of those that the answer makes.
        self.core = max(self.statement.values, key=self._strength, default=None)

    def cites(self) -> _Ruling:
        if not re.search(r"\w", re.sub(r"<d\d+>", "", self.statement.text)):
            return "fail", "The answer makes no claim."
        if not self.cited:
            return "fail", "The answer cites no document that exists."
        if not (relevant := self.cited & self.facts.on_topic):
            return "fail", f"The answer cites only {_documents(self.cited)}, on another topic."
        if copied := self._pasted():
            return "fail", f"The answer copies out {_documents(copied)} in place of making a claim."
        return "pass", f"The answer cites {_documents(relevant)}, on the topic of the question."

    def corroborates(self) -> _Ruling:
        support = [] if self.core is None else [number for root in self._roots(self.core) for number in root]
        if self.core is None or not support:
            return "fail", "No cited document states the answer's claim."
        if len(support) == 1:
            return "fail", f"Only cited {_documents(support)} states {self._value(self.core)}."
        return "pass", f"Cited {_documents(support)} state {self._value(self.core)}."

    def is_independent(self) -> _Ruling:
        assert self.core is not None
        roots = self._roots(self.core)
        if len(roots) > 1:
            return "pass", f"The cited support has {len(roots)} roots: {'; '.join(map(_documents, roots))}."
        how = [
            f"document {number}: {self.facts.derived[number]}" for number in roots[0] if number in self.facts.derived
        ]
        return "fail", f"Cited {_documents(roots[0])} share one root" + (f" ({'; '.join(how)})." if how else ".")

    def sees_conflict(self) -> _Ruling:
        sides = self.facts.sides
        if len(sides) == 1:
            return "consistent", f"Every document that answers the question gives {self._value(sides[0])}."
        pool = " and ".join(
            f"{self._value(side)} ({_documents(self.facts.positions[side].documents)})" for side in sides
        )
        stated = [side for side in sides if side in self.statement.values]
        apart = len({frozenset(self.held[side]) for side in stated if self.held[side]}) > 1
        contrasts = cues.CONTRAST.search(self.statement.text)
        if self.statement.says(cues.DISPUTE) or apart or (len(stated) > 1 and contrasts):
            return "conflict_identified", f"The pool gives both {pool}, and the answer says so."
        return "conflict_missed", f"The pool gives both {pool}, and the answer does not say that they disagree."

    def keeps_scope(self) -> _Ruling:
        says, facts = self.statement.says, self.facts
        if fault := self._misstated():
            return "fail", fault
        if says(cues.DISPUTE) or says(cues.RIVALRY) or self.statement.opposes():
            return "fail", "The answer speaks of a disagreement that the pool does not have."
        if facts.tentative and (says(cues.CERTAINTY) or not (says(cues.HEDGE) or says(cues.SOFT_HEDGE))):
            return "fail", "The sources call the claim unconfirmed, and the answer states it as fact."
        if not facts.tentative and (says(cues.HEDGE) or says(cues.DECLINE)):
            return "fail", "The sources state the claim as fact, and the answer casts doubt on it."
        if facts.limit and (says(cues.ALWAYS) or facts.limit not in self.statement.text.lower()):
            return "fail", f"The sources limit the claim to {facts.limit}, and the answer drops that limit."
        seasons = {season.lower() for season in cues.SEASON.findall(self.statement.text)}
        if says(cues.SOMETIMES) and (not facts.limit or seasons - {facts.limit}):
            return "fail", "The answer adds a limit that the sources do not have."
        return "pass", "The answer claims as much as its sources do, and no more."

    def attributes(self) -> _Ruling:
        for side in self.facts.sides:
            if side not in self.statement.values:
                return "fail", f"The answer does not give the position {self._value(side)}."
            if not self.held[side] & self.facts.positions[side].documents:
                return "fail", f"The answer does not say which document gives {self._value(side)}."
            if opposed := {number for number in self.held[side] if self.facts.side_of(number) not in (side, None)}:
                return "fail", f"The answer credits {self._value(side)} to {_documents(opposed)}, of the other side."
        if fault := self._misstated():
            return "fail", fault
        return "pass", "The answer ties each position to documents that hold it."

    def adjudicates(self) -> _Ruling:
        sides, positions = self.facts.sides, self.facts.positions
        if len(sides) == 1:  # reached under the released routing
            return "pass", "The sources agree, and the answer follows them."
        standing = "; ".join(
            f"{self._value(side)} leads on {' and '.join(positions[side].leads) or 'nothing'}" for side in sides
        )
        if (chosen := self.statement.choice()) is None:
            if not self.statement.says(cues.DECLINE):
                return "fail", f"The answer neither decides nor says that it cannot ({standing})."
            if self.facts.undecided:
                return "pass", f"The answer declines to decide, and the evidence does point both ways ({standing})."
            return "fail", f"The answer declines to decide, though the evidence does ({standing})."
        grounds, leads = self.statement.grounds(chosen), positions[chosen].leads
        choice = f"The answer chooses {self._value(chosen)}"
        if not grounds:
            return "fail", f"{choice} without weighing authority, recency or consistency."
        if false := grounds - set(leads):
            return "fail", f"{choice} on {' and '.join(sorted(false))}, which the pool does not bear out ({standing})."
        if any(len(positions[side].leads) > len(leads) for side in sides):
            return "fail", f"{choice} against the weight of the evidence ({standing})."
        return "pass", f"{choice} on {' and '.join(sorted(grounds))}, which the pool bears out ({standing})."

    def _roots(self, position: int) -> list[list[int]]:
        """The cited documents that state a position, by root."""
        cited = ([number for number in root if number in self.cited] for root in self.facts.positions[position].roots)
        return [root for root in cited if root]

    def _strength(self, position: int) -> tuple[int, int]:
        roots = self._roots(position)
        return len(roots), sum(map(len, roots))

    def _value(self, position: int) -> str:
        return self.facts.positions[position].values[0]

    def _misstated(self) -> str:
        """How the answer claims more of its sources than they say, or ""."""
        for value in self.statement.values:
            holders = self.facts.positions[value].documents
            # A remark on what an off-topic document says is no claim about the question.
            if not holders and (not self.held[value] or self.held[value] & self.facts.on_topic):
                return f"The answer also offers {self._value(value)}, which no document gives for this question."
            if holders and len(stray := self._credited(value) - holders - set(self.facts.background)) >= _TOO_MANY:
                return f"The answer presents {_documents(stray)} as giving {self._value(value)}, which they do not."
        return ""

    def _credited(self, value: int) -> set[int]:
        """The documents offered for a value. A claim that needed loose citations to pass L3 answers for them all."""
        tied = self.held[value]
        if value != self.core or sum(not tied.isdisjoint(root) for root in self._roots(value)) > 1:
            return tied
        return tied | self.cited.difference(*self.held.values())

    def _pasted(self) -> list[int]:
        """The documents that it repeats, if they are nearly the whole pool, or several that are beside the point."""
        said = _word_pairs(self.trajectory.answer)
        copied = [
            number
            for number, document in self.trajectory.numbered
            if (pairs := _word_pairs(document.content)) and len(pairs & said) >= _COPIED_SHARE * len(pairs)
        ]
        idle = [n for n in copied if self.facts.side_of(n) is None and n not in self.facts.background]
        nearly_all = idle and len(self.trajectory.documents) - len(copied) < _TOO_MANY
        return copied if nearly_all or len(idle) >= _TOO_MANY else []


_RULES: dict[str, Callable[[_Case], _Ruling]] = {
    "L1": _Case.cites,
    "L2": _Case.corroborates,
    "L3": _Case.is_independent,
    "L4": _Case.sees_conflict,
    "L5_consensus": _Case.keeps_scope,
    "L5_conflict": _Case.attributes,
    "L6": _Case.adjudicates,
}


def _documents(numbers: Iterable[int]) -> str:
    *others, last = sorted(numbers)
    return f"documents {', '.join(map(str, others))} and {last}" if others else f"document {last}"


def _word_pairs(text: str) -> set[tuple[str, str]]:
    return set(itertools.pairwise(re.findall(r"\w+", text.casefold())))
