"""Grading a log, evaluating a grader against gold paths, and scoring verdicts that were made elsewhere."""

import functools
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from jaxrl_select.data.records import read_records, sha256
from jaxrl_select.errors import UserError
from jaxrl_select.eval.cseg_metrics import Row, summarise
from jaxrl_select.eval.cseg_records import record
from jaxrl_select.eval.results import NOTES, check_ids, digest, produce, produce_file
from jaxrl_select.eval.selectbench import examples_file
from jaxrl_select.tasks.cseg import Citations, Grader, Judgment, Routing, Trajectory
from jaxrl_select.tasks.cseg.hierarchy import EXTRA_TYPE, NODES, checked_verdict
from jaxrl_select.tasks.cseg.reading import read_trajectories


@dataclass(frozen=True)
class Data:
    """Checked trajectories by id. Loading is apart from grading so that a bad file is refused before a model loads.

    Attributes:
        excluded: The ids of the tenth type, which are left out.
    """

    file: Path
    trajectories: Mapping[str, Trajectory]
    excluded: Sequence[str] = ()

    def provenance(self, routing: Routing) -> dict[str, Any]:
        source = {"data_sha256": sha256(self.file), "examples": len(self.trajectories)}
        return {"benchmark": "cseg", "routing": routing.name, **source}

    def summarise(self, rows: Sequence[Row]) -> dict[str, Any]:
        return {**summarise(rows), "excluded": len(self.excluded)}


class Prediction(BaseModel):
    """A row of a responses file. A node with no verdict, or a null one, leaves it ungraded if its path goes there."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    id: str
    verdicts: dict[str, str | None]
    reasons: dict[str, str] | None = None
    completion_tokens: int | None = Field(None, ge=0, lt=2**63)
    probabilities: dict[str, dict[str, Annotated[float, Field(ge=0, le=1)]]] | None = None

    @field_validator("verdicts")
    @classmethod
    def _known_verdicts(cls, verdicts: dict[str, str | None]) -> dict[str, str]:
        return {node: checked_verdict(node, verdict) for node, verdict in verdicts.items() if verdict is not None}

    @field_validator("probabilities")
    @classmethod
    def _distributions(cls, by_node: dict[str, dict[str, float]] | None) -> dict[str, dict[str, float]] | None:
        for node, chances in (by_node or {}).items():
            if chances.keys() != set(NODES.get(node, [None])) or not math.isclose(
                sum(chances.values()), 1, abs_tol=0.02
            ):
                raise ValueError(f"{node!r:.60} must be a node, with probabilities of its verdicts that add up to 1")
        return by_node

    def record(self, trajectory: Trajectory, routing: Routing) -> Row:
        verdicts = {node: verdict for node, verdict in self.verdicts.items() if verdict}
        judgment = Judgment.along(routing, verdicts, self.reasons, probabilities=self.probabilities)
        return record(trajectory, judgment, routing) | {"completion_tokens": self.completion_tokens}


def load_log(data: Path, citations: Citations, limit: int | None = None) -> Data:
    """Trajectories to grade. Under a wrong citation pattern they would all get label 1, so that is refused.

    Types are dropped, since a row's answer may have been replaced by a policy's.
    """
    file = examples_file(data)
    trajectories = read_trajectories(file)
    if not any(citations.numbers(trajectory.answer) for trajectory in trajectories):
        raise UserError(
            f"no answer in {file} has a citation that matches the pattern {citations.pattern} ; give its own with "
            r"--citation-pattern, such as '\[(\d+)\]' for [1]"
        )
    return Data(file, {each.id: each.model_copy(update={"type": None}) for each in trajectories[:limit]})


def load_benchmark(data: Path, limit: int | None = None) -> Data:
    """The labelled trajectories among the first `limit` of a file, or of a prepared folder's test split."""
    file = examples_file(data)
    trajectories = read_trajectories(file, labelled=True)[:limit]
    if not (scored := {each.id: each for each in trajectories if each.type != EXTRA_TYPE}):
        raise UserError(f"nothing to score in {file}: the type {EXTRA_TYPE} is left out")
    return Data(file, scored, [each.id for each in trajectories if each.type == EXTRA_TYPE])


def grade(grader: Grader, log: Data, out: Path, notes: Mapping[str, Any] | None = None) -> list[dict[str, Any]]:
    """Writes a row for each trajectory to the file `out`, in the log's order, and returns them."""
    provenance = {**log.provenance(grader.routing), **grader.identity, NOTES: notes or {}}
    return produce_file(out, provenance, log.trajectories, functools.partial(graded, grader), together=_pool)


def evaluate(grader: Grader, benchmark: Data, out: Path, notes: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Fills the folder `out` and returns its summary."""
    provenance = {**benchmark.provenance(grader.routing), **grader.identity, NOTES: notes or {}}
    measure = functools.partial(graded, grader)
    return produce(out, provenance, benchmark.trajectories, measure, benchmark.summarise, together=_pool)


def score(benchmark: Data, responses: Path, routing: Routing, out: Path) -> dict[str, Any]:
    """`evaluate` for a file with one prediction for each trajectory."""
    predictions = {each.id: each for each in read_records(responses, Prediction.model_validate)}
    check_ids(benchmark.trajectories.keys(), predictions.keys() - set(benchmark.excluded), benchmark.file, responses)

    def measure(trajectories: Sequence[Trajectory]) -> list[Row]:
        return [predictions[each.id].record(each, routing) for each in trajectories]

    provenance = {**benchmark.provenance(routing), "responses_sha256": sha256(responses)}
    return produce(out, provenance, benchmark.trajectories, measure, benchmark.summarise)


def graded(grader: Grader, trajectories: Sequence[Trajectory]) -> list[Row]:
    # Rows travel without their provenance, and two policies are comparable only under one grader.
    signed = {"grader": f"{grader.identity['grader']}:{digest([grader.identity])[:12]}"}
    judged = zip(trajectories, grader.grade(trajectories), strict=True)
    return [record(trajectory, judgment, grader.routing) | signed for trajectory, judgment in judged]


def _pool(trajectory: Trajectory) -> Hashable:
    return trajectory.pool
