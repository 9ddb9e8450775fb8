"""A user's own trajectories in `data.train` and `data.test`, divided by question."""

import random
from collections.abc import Callable, Sequence
from pathlib import Path

from jaxrl_select.data.records import expand, read_rows
from jaxrl_select.data_prep.question import normalised
from jaxrl_select.errors import UserError
from jaxrl_select.experiment.settings import Experiment
from jaxrl_select.tasks.cseg import ROUTINGS, Routing, Trajectory
from jaxrl_select.train.objective import Row

Placed = Sequence[tuple[str, Row]]
Read = Callable[[str, Row], Trajectory]
"""Checks the row at a place."""


def has_own(experiment: Experiment) -> bool:
    """Whether `data.train` holds trajectories, and not multi-hop questions to build them from."""
    files = expand(experiment.data.train) if experiment.data.train else []
    return bool(files and {"messages", "documents"} & next(read_rows(files[0]))[1].keys())


def own_splits(experiment: Experiment, read: Read) -> tuple[dict[str, Placed], list[Path], Routing]:
    """The splits and their files. A tenth of the questions are validation, and without `data.test` a tenth the test."""
    data = experiment.data
    if (routing := ROUTINGS.get(name := experiment.cseg.get("routing", "paper"))) is None:
        raise UserError(f"cseg.routing must be {' or '.join(ROUTINGS)}, not {name!r}")
    files, tests = expand(data.train), expand(data.test) if data.test else []
    by_question, tested = _by_question(read, files), _by_question(read, tests)
    if leaked := [question for question in tested if question in by_question]:
        raise UserError(
            f"{tested[leaked[0]][0][0]}: its question is also trained on, at {by_question[leaked[0]][0][0]}"
        )
    groups = list(by_question.values())
    random.Random(data.seed).shuffle(groups)
    tenth = max(len(groups) // 10, 1)
    held = tenth if tests else 2 * tenth
    if len(groups) <= held:
        raise UserError(f"data.train has {len(groups)} distinct question(s), too few to hold any out")
    parts = {"train": groups[held:], "validation": groups[:tenth], "test": tested.values() or groups[tenth:held]}
    return {split: [row for group in part for row in group] for split, part in parts.items()}, files + tests, routing


def _by_question(read: Read, files: Sequence[Path]) -> dict[str, list[tuple[str, Row]]]:
    """A row without an `id` takes its index from 0, counted through the files."""
    groups: dict[str, list[tuple[str, Row]]] = {}
    places: dict[str, str] = {}
    for index, (place, stored) in enumerate(placed for path in files for placed in read_rows(path)):
        row = stored if stored.get("id") is not None else {**stored, "id": index}
        trajectory = read(place, row)
        if (first := places.setdefault(trajectory.id, place)) != place:
            raise UserError(f"{place}: the id {trajectory.id!r} is already used at {first}")
        groups.setdefault(normalised(trajectory.question), []).append((place, row))
    return groups
