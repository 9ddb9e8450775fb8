"""The node examples that a generative grader trains on: constructed, released, or from natural rollouts."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any, Literal

from pydantic import AliasPath, BaseModel, Field, field_validator

from jaxrl_select.data.prepared import list_skips
from jaxrl_select.data.records import located, read_rows
from jaxrl_select.data_prep.cseg.pools import digest
from jaxrl_select.data_prep.question import normalised
from jaxrl_select.errors import UserError
from jaxrl_select.tasks.cseg.hierarchy import TYPES, Routing, checked_verdict
from jaxrl_select.tasks.cseg.node_task import Case
from jaxrl_select.tasks.cseg.reading import read_trajectories, trajectory_of
from jaxrl_select.tasks.cseg.trajectory import Trajectory


class _Message(BaseModel):
    role: Literal["system", "user"]
    content: str


class _LayerExample(BaseModel):
    data_source: str
    prompt: list[_Message] = Field(min_length=1)
    verdict: str = Field(validation_alias=AliasPath("reward_model", "ground_truth"))

    @field_validator("prompt", mode="before")
    @classmethod
    def _decoded(cls, prompt: Any) -> Any:
        return json.loads(prompt) if isinstance(prompt, str) else prompt


class _Graded(BaseModel):
    verdicts: dict[str, str | None]
    reasons: dict[str, str | None] | None = None


def constructed(folder: Path, split: str) -> list[Case]:
    """The node examples of a prepared folder's `train` or `validation` split."""
    if not (listed := folder / f"{split}_nodes.jsonl").exists():
        raise UserError(f"{folder} has no {listed.name}; make it with `prepare cseg` and a train size above 0")
    trajectories = {each.id: each for each in read_trajectories(folder / f"{split}.jsonl")}
    cases = []
    for _, row in read_rows(listed):
        trajectory = trajectories[row["trajectory"]]
        cases.append(Case.of(trajectory, row["node"], row["verdict"], _known_reasons(trajectory).get(row["node"], "")))
    return cases


def along_gold_paths(trajectories: Iterable[Trajectory], routing: Routing) -> list[Case]:
    return [Case.of(each, *step) for each in trajectories for step in routing.gold(str(each.type)).items()]


def released(files: Sequence[Path]) -> list[Case]:
    """The authors' layer examples, as they are. An id is a hash of the prompt."""
    cases = []
    for place, row in (placed for path in files for placed in read_rows(path)):
        with located(place):
            example = _LayerExample.model_validate(row)
            node, messages = example.data_source, [message.model_dump() for message in example.prompt]
            verdict = checked_verdict(node, example.verdict)
        cases.append(Case(f"{digest(json.dumps(messages), verdict)}:{node}", node, verdict, messages))
    return cases


def natural(
    files: Sequence[Path], like: Sequence[Case], routing: Routing, seed: int, skipped: Counter[str]
) -> list[Case]:
    """The nodes of labelled rollouts on the questions of `like`, at most as many, in their natural proportions."""
    questions = {normalised(case.subject.question) for case in like if isinstance(case.subject, Trajectory)}
    walks = []
    for trajectory, verdicts, reasons in _labelled(files, routing):
        if normalised(trajectory.question) not in questions:
            skipped["rollouts on a question outside the training split"] += 1
        elif not verdicts:
            skipped["rollouts with no whole path under this routing"] += 1
        else:
            walks.append([Case.of(trajectory, node, verdicts[node], reasons.get(node) or "") for node in verdicts])
    if not walks:
        raise UserError(f"no rollout in {', '.join(map(str, files))} can be used (skipped: {list_skips(skipped)})")
    Random(f"{seed} natural").shuffle(walks)
    cases = [case for walk in walks for case in walk]
    if len(cases) > len(like):
        skipped["node examples beyond the constructed data's size"] += len(cases) - len(like)
    return cases[: len(like)]


def across_cells(cases: Sequence[Case], size: int) -> list[Case]:
    """Up to `size`, from each cell in turn. Every cell takes pools in the same order, so that few must be read."""
    turn = {pool: place for place, pool in enumerate(dict.fromkeys(case.pool for case in cases))}
    taken: Counter[str] = Counter()
    ranked = []
    for case in sorted(cases, key=lambda case: turn[case.pool]):
        taken[case.cell] += 1
        ranked.append((taken[case.cell], case))
    chosen = [case for _, case in sorted(ranked, key=lambda each: each[0])[:size]]
    return sorted(chosen, key=lambda case: turn[case.pool])


def _labelled(
    files: Sequence[Path], routing: Routing
) -> Iterator[tuple[Trajectory, Mapping[str, str], Mapping[str, str | None]]]:
    """Each row with its path, which is empty unless it reaches a label, and its reasons."""
    rows = (placed for path in files for placed in read_rows(path))
    for index, (place, row) in enumerate(rows):
        with located(place):
            trajectory = trajectory_of({**row, "id": index})  # two files may use the same ids
            if row.get("verdicts") is not None:
                graded = _Graded.model_validate(row)
                taken, end = routing.follow({n: checked_verdict(n, v) for n, v in graded.verdicts.items() if v})
                yield trajectory, taken if isinstance(end, int) else {}, graded.reasons or {}
            elif trajectory.type:
                yield trajectory, routing.gold(trajectory.type) if trajectory.type in TYPES else {}, {}
            else:
                raise ValueError("has neither verdicts nor a type; label the rollouts with `grade`")


def _known_reasons(trajectory: Trajectory) -> Mapping[str, str]:
    judges = (trajectory.construction or {}).get("judges")
    return judges[0]["reasons"] if judges else {}
