"""The answer policy's rows: the `policy_*` splits of a prepared folder, or the user's own trajectories."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from jaxrl_select.data.manifest import read_manifest, verify_files
from jaxrl_select.data.records import read_rows
from jaxrl_select.errors import UserError
from jaxrl_select.experiment.models import read_example
from jaxrl_select.experiment.settings import Experiment
from jaxrl_select.experiment.studies.cseg_data import prepared_folder, routing_of
from jaxrl_select.experiment.studies.own_trajectories import Placed, has_own, own_splits
from jaxrl_select.experiment.studies.study import Examples
from jaxrl_select.tasks.cseg import Routing
from jaxrl_select.tasks.cseg.answering import AnswerTask
from jaxrl_select.train.objective import Row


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
    if has_own(experiment):
        splits, files, routing = own_splits(experiment, lambda place, row: read_example(task, place, row).trajectory)
        splits["warm_start"] = splits["train"]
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
