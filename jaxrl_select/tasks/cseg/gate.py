"""The first node's cheap half: an answer that cites no existing document needs no model to fail it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from jaxrl_select.tasks.cseg.citations import Citations
from jaxrl_select.tasks.cseg.grading import Grader, Judgment
from jaxrl_select.tasks.cseg.hierarchy import ROOT, Routing
from jaxrl_select.tasks.cseg.trajectory import Trajectory

_LONGEST_NOTICE = 200  # characters in which a tool says that it found nothing


@dataclass(frozen=True)
class CitationGate:
    """A grader that hands only answers with a citation on to `grader`."""

    grader: Grader
    citations: Citations = field(default_factory=Citations)

    @property
    def routing(self) -> Routing:
        return self.grader.routing

    @property
    def identity(self) -> Mapping[str, Any]:
        return {**self.grader.identity, "citation_pattern": self.citations.pattern}

    def grade(self, trajectories: Sequence[Trajectory]) -> list[Judgment]:
        citing = {index: each for index, each in enumerate(trajectories) if self.citations.cited(each)}
        judged = dict(zip(citing, self.grader.grade(list(citing.values())) if citing else (), strict=True))
        return [judged[index] if index in judged else self._failed(each) for index, each in enumerate(trajectories)]

    def _failed(self, trajectory: Trajectory) -> Judgment:
        unread = not trajectory.documents and len(trajectory.tool_text or "") > _LONGEST_NOTICE
        if unread and self.citations.numbers(trajectory.answer):
            return Judgment.along(self.routing, {}, {}, failure="unreadable results: they hold no [web_doc] block")
        if not trajectory.answer:
            reason = "There is no answer."
        elif not trajectory.documents:
            reason = "The pool has no documents."
        elif numbers := self.citations.numbers(trajectory.answer):
            reason = f"The pool has no document that the answer cites ({', '.join(map(str, numbers[:10]))})."
        else:
            reason = "The answer has no citation."
        return Judgment.along(self.routing, {ROOT: "fail"}, {ROOT: reason})
