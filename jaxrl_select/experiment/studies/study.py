"""What the stages ask of an experiment, and the answers for any task that is played in episodes."""

import gc
import json
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from jaxrl_select.data.manifest import read_manifest, verify_files
from jaxrl_select.data.records import expand, read_rows, sha256
from jaxrl_select.data.stream import open_split, shuffled
from jaxrl_select.errors import UserError
from jaxrl_select.experiment import workdir as names
from jaxrl_select.experiment.loading import task_file
from jaxrl_select.experiment.models import Runtime, Setup, read_example
from jaxrl_select.experiment.rewards import combined
from jaxrl_select.experiment.settings import Experiment
from jaxrl_select.experiment.workdir import Workdir
from jaxrl_select.handle import Model
from jaxrl_select.tasks.protocol import Rewarder, Task
from jaxrl_select.train.objective import Objective, Row
from jaxrl_select.train.policy_gradient import PolicyGradient
from jaxrl_select.train.reference import Reference
from jaxrl_select.train.supervised import Supervised


@dataclass(frozen=True)
class Examples:
    """The splits.

    Attributes:
        files: The files that hold all the rows. The test split's is the last, if there is one.
    """

    train: Sequence[Row]
    validation: Sequence[Row]
    files: Sequence[Path]

    @classmethod
    def prepared(cls, folder: Path, train: str, validation: str, test: str) -> "Examples":
        """These three splits of a prepared folder."""
        verify_files(folder, read_manifest(folder)["files"])
        files = [folder / f"{split}.jsonl" for split in (train, validation, test)]
        return cls(open_split(folder, train), open_split(folder, validation), files)

    def placed_rows(self) -> Iterator[tuple[str, Row]]:
        return (placed for path in self.files for placed in read_rows(path))

    def digests(self) -> list[str]:
        return [sha256(path) for path in self.files]


class Study(Protocol):
    """Its methods are called in this order. Only those from `adapt` on may write to the work folder, or compile."""

    def gather(self, folder: Path) -> None:
        """Opens the examples, after preparing them in `folder` if they need that. Called again if `folder` moves."""

    def texts(self) -> Iterator[str]:
        """What the tokenizer of a model made from scratch learns from."""

    def check(self, source: Path) -> Mapping[str, Any]:
        """Refuses what would fail later with the model in `source`. Returns what must stay the same to resume."""

    def adapt(self, source: Path) -> Path:
        """The folder of the model in `source`, once it has what the objective needs."""

    def load(self, folder: Path) -> Model:
        """The model that a stage starts from."""

    def objective(self, stage: str, start: Path) -> Objective:
        """For `warm_start` or `train`, which begins with the model in the folder `start`."""

    def export(self, model: Model, out: Path) -> None:
        """Writes the model that a stage ends with."""

    def evaluate(self, model: Path, out: Path) -> None:
        """Fills `out` with the records of the model in a folder, on the test split."""


class TaskStudy:
    """A user's own task on the rows of `data.train`. The built-in tasks add their data and their evaluation to it."""

    examples: Examples
    setup: Setup

    def __init__(self, experiment: Experiment, work: Workdir, runtime: Runtime, task: Task):
        self.experiment, self.work, self.runtime, self.task = experiment, work, runtime, task
        self.rewarder: Rewarder | None = None
        self.grounding: Rewarder | None = None

    def gather(self, folder: Path) -> None:
        data = self.experiment.data
        if not data.train or data.test:
            raise UserError("a task of your own takes its rows from data.train, and has no use for data.test")
        files = expand(data.train)
        rows = [row for path in files for _, row in read_rows(path)]
        random.Random(data.seed).shuffle(rows)
        held_out = len(rows) // 10
        self.examples = Examples(rows[held_out:], rows[:held_out], files)

    def texts(self) -> Iterator[str]:
        for place, row in self.examples.placed_rows():
            read_example(self.task, place, row)
        tools = json.dumps(list(self.task.tools))
        for row in self.examples.train:
            yield tools
            yield from (value for key, value in row.items() if key != "id" and isinstance(value, str))
            yield from (message["content"] for message in self.task.opening(self.task.example(row)))

    def check(self, source: Path) -> Mapping[str, Any]:
        experiment = self.experiment
        self.setup = Setup(source, self.task, experiment.episode, self.runtime)
        self.setup.check(self.examples.placed_rows())
        if experiment.warm_start.steps or experiment.train.objective == "sft":
            self.supervised(experiment.warm_start.batch)  # refuses a task with no demonstrations
        code = task_file(experiment.task)
        inputs = {"data": self.examples.digests(), "task": code and sha256(code), "judge": self.appoint()}
        inputs["grader"] = self.appoint_grader()
        self.rewarder, inputs["reward"] = combined(experiment.rewards, self.task, self.rewarder, self.grounding)
        return inputs

    def appoint(self) -> Any:
        """Sets `rewarder`, if the config names any. Returns what must stay the same about it."""
        if self.experiment.judge.model:
            raise UserError("the judge stands in for SelectBench's rule, and this task has a reward of its own")

    def appoint_grader(self) -> Any:
        """The same for `grounding`, which gives `rewards.cseg`."""
        if self.experiment.grades_answers:
            raise UserError("rewards.cseg and audit grade the answers of the task cseg_answers, or of a subclass")

    def adapt(self, source: Path) -> Path:
        return source

    def load(self, folder: Path) -> Model:
        gc.collect()  # a local teacher or grader refers to itself, and would keep its weights on the devices
        return self.runtime.load(folder).with_classes(())  # a classifier's heads would be stale after training

    def objective(self, stage: str, start: Path) -> Objective:
        if stage == names.WARM_START:
            return self.supervised(self.experiment.warm_start.batch)
        if self.experiment.train.objective == "sft":
            return self.supervised(self.experiment.train.batch)
        return self.policy_gradient(start)

    def supervised(self, size: int) -> Objective:
        # Another order than the policy's, which would otherwise begin on the very examples it was shown.
        seed = ~self.experiment.seed
        return Supervised(self.task, self.setup.chat, self.examples.train, self.held_out, size=size, seed=seed)

    def policy_gradient(self, start: Path) -> Objective:
        experiment, rows = self.experiment, self.examples.train
        return PolicyGradient(
            self.task,
            self.setup.player,
            rows,
            self.held_out,
            experiment.dapo,
            size=experiment.train.batch,
            seed=experiment.seed,
            rewarder=self.rewarder,
            reference=Reference(self.load(start)) if experiment.dapo.kl else None,
            order=self.order,
        )

    def order(self, rows: Sequence[Row], seed: int) -> Any:
        """The endless stream of training examples."""
        return shuffled(rows, seed)

    @property
    def held_out(self) -> Sequence[Row]:
        return self.examples.validation[: self.experiment.logging.validation_examples]

    def export(self, model: Model, out: Path) -> None:
        model.export(out)

    def evaluate(self, model: Path, out: Path) -> None:
        raise UserError(f"`run` has no benchmark on which to evaluate {self.experiment.task.name}; use `train`")
