"""An experiment's examples: a prepared SelectBench folder, or the rows of a user's own task."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxrl_select.data.manifest import read_manifest, verify_files
from jaxrl_select.data.records import expand, read_rows, sha256
from jaxrl_select.data.stream import open_split
from jaxrl_select.data_prep.selectbench import prepare_selectbench
from jaxrl_select.errors import UserError
from jaxrl_select.experiment.settings import DataSettings
from jaxrl_select.tasks.protocol import Task
from jaxrl_select.tasks.selectbench import SelectBench
from jaxrl_select.train.objective import Row


@dataclass(frozen=True)
class Examples:
    """The splits.

    Attributes:
        test: The test split's file, if the task has an evaluator.
        files: The files that hold all the rows.
    """

    train: Sequence[Row]
    validation: Sequence[Row]
    test: Path | None
    files: Sequence[Path]

    def placed_rows(self) -> Iterator[tuple[str, Row]]:
        return (placed for path in self.files for placed in read_rows(path))

    def digests(self) -> list[str]:
        return [sha256(path) for path in self.files]


def gather(task: Task, settings: DataSettings, scratch: Path) -> Examples:
    """Prepares the examples in the folder `scratch`, if they need that and it has not been done."""
    if not isinstance(task, SelectBench):
        return _own_rows(settings)
    folder = Path(settings.prepared or scratch).expanduser()
    if not settings.prepared:
        train, test = ([pattern] if pattern else [] for pattern in (settings.train, settings.test))
        shape = settings.model_dump(include={"train_size", "test_size", "seed", "pool_sources"})
        prepare_selectbench(folder, train=train, test=test, **shape)
    verify_files(folder, read_manifest(folder)["files"])
    files = [folder / f"{split}.jsonl" for split in ("train", "validation", "test")]
    return Examples(open_split(folder, "train"), open_split(folder, "validation"), files[-1], files)


def _own_rows(settings: DataSettings) -> Examples:
    if not settings.train or settings.test:
        raise UserError("a task of your own takes its rows from data.train, and has no use for data.test")
    files = expand(settings.train)
    rows = [row for path in files for _, row in read_rows(path)]
    random.Random(settings.seed).shuffle(rows)
    held_out = len(rows) // 10
    return Examples(rows[held_out:], rows[:held_out], None, files)
