"""The answer policy's rows: the `policy_*` splits of a prepared folder, or the user's own trajectories."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxrl_select.data.manifest import read_manifest, verify_files
from jaxrl_select.data.records import expand, read_rows
from jaxrl_select.data_prep.question import normalised
from jaxrl_select.errors import UserError
from jaxrl_select.experiment.models import read_example
from jaxrl_select.experiment.settings import Experiment
from jaxrl_select.experiment.studies.cseg_data import prepared_folder, routing_of
from jaxrl_select.experiment.studies.study import Examples
from jaxrl_select.tasks.cseg import ROUTINGS, Routing
from jaxrl_select.tasks.cseg.answering import AnswerTask
from jaxrl_select.train.objective import Row

Placed = Sequence[tuple[str, Row]]


@dataclass(frozen=True)
class Prefixes(Examples):
    """`splits` has `train`, `validation`, `test` and `warm_start`, each row with its place in a file."""

    splits: Mapping[str, Placed]
    routing: Routing

    def rows(self, split: str) -> list[Row]:
        return [row for _, row in self.splits[split]]

    def placed_rows(self) -> Iterator[tuple[str, Row]]:
        return iter({place: row for split in self.splits.values() for place, row in split}.items())


def gather_prefixes(experiment: Experiment, task: AnswerTask, folder: Path) -> Prefixes:
    """Multi-hop questions, or none, are prepared in `folder`. Trajectories are taken as they are."""
    files = expand(experiment.data.train) if experiment.data.train else []
    if files and {"messages", "documents"} & next(read_rows(files[0]))[1].keys():
        if (routing := ROUTINGS.get(name := experiment.cseg.get("routing", "paper"))) is None:
            raise UserError(f"cseg.routing must be {' or '.join(ROUTINGS)}, not {name!r}")
        tests = expand(experiment.data.test) if experiment.data.test else []
        splits, files = _own(task, files, tests, experiment.data.seed), [*files, *tests]
    else:
        folder = prepared_folder(experiment, folder)
        imitates = bool(experiment.warm_start.steps) or experiment.train.objective == "sft"
        (splits, files), routing = _prepared(folder, imitates), routing_of(folder)
    train, validation = ([row for _, row in splits[split]] for split in ("train", "validation"))
    return Prefixes(train, validation, files, splits, routing)


def _prepared(folder: Path, imitates: bool) -> tuple[dict[str, Placed], list[Path]]:
    inventory = read_manifest(folder)["files"]
    needed = {"train": "policy_size", "validation": "policy_size"} | (
        {"warm_start": "warm_start_size"} if imitates else {}
    )
    for split, size in needed.items():
        if f"policy_{split}.jsonl" not in inventory:
            raise UserError(f"the prepared data has no policy_{split} split; prepare it with a {size} above 0")
    files = {split: name for split in (*needed, "test") if (name := f"policy_{split}.jsonl") in inventory}
    verify_files(folder, {name: inventory[name] for name in files.values()})
    splits: dict[str, Placed] = {split: list(read_rows(folder / name)) for split, name in files.items()}
    return {"test": [], "warm_start": [], **splits}, [folder / name for name in files.values()]


def _own(task: AnswerTask, files: Sequence[Path], tests: Sequence[Path], seed: int) -> dict[str, Placed]:
    """A tenth of the questions are validation, and without `tests` another tenth are the test."""
    by_question, tested = _by_question(task, files), _by_question(task, tests)
    if leaked := [question for question in tested if question in by_question]:
        raise UserError(
            f"{tested[leaked[0]][0][0]}: its question is also trained on, at {by_question[leaked[0]][0][0]}"
        )
    groups = list(by_question.values())
    random.Random(seed).shuffle(groups)
    tenth = max(len(groups) // 10, 1)
    held = tenth if tests else 2 * tenth
    if len(groups) <= held:
        raise UserError(f"data.train has {len(groups)} distinct question(s), too few to hold any out")
    parts = {"train": groups[held:], "validation": groups[:tenth], "test": tested.values() or groups[tenth:held]}
    splits: dict[str, Placed] = {split: [row for group in part for row in group] for split, part in parts.items()}
    return {**splits, "warm_start": splits["train"]}


def _by_question(task: AnswerTask, files: Sequence[Path]) -> dict[str, list[tuple[str, Row]]]:
    """A row without an `id` takes its index from 0, counted through the files."""
    groups: dict[str, list[tuple[str, Row]]] = {}
    places: dict[str, str] = {}
    for index, (place, stored) in enumerate(placed for path in files for placed in read_rows(path)):
        row = stored if stored.get("id") is not None else {**stored, "id": index}
        trajectory = read_example(task, place, row).trajectory
        if (first := places.setdefault(trajectory.id, place)) != place:
            raise UserError(f"{place}: the id {trajectory.id!r} is already used at {first}")
        groups.setdefault(normalised(trajectory.question), []).append((place, row))
    return groups
