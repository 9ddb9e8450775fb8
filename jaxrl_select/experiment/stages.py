"""A config's stages, in order. Each leaves a finished mark on disk, so a second run does only what is left."""

import shutil
from pathlib import Path
from typing import Any

from jaxrl_select import sharding
from jaxrl_select.data.folders import new_folder
from jaxrl_select.data.records import sha256
from jaxrl_select.engine.settings import EngineSettings
from jaxrl_select.errors import UserError
from jaxrl_select.eval.compare import compare
from jaxrl_select.experiment import examples, scratch
from jaxrl_select.experiment import workdir as names
from jaxrl_select.experiment.evaluation import evaluate
from jaxrl_select.experiment.judging import appoint
from jaxrl_select.experiment.loading import load_task, task_file
from jaxrl_select.experiment.models import Runtime, Setup, inventory, read_example
from jaxrl_select.experiment.settings import SCRATCH, Experiment
from jaxrl_select.experiment.weights import find_weights
from jaxrl_select.experiment.workdir import Workdir
from jaxrl_select.model import huggingface
from jaxrl_select.tasks.protocol import Task
from jaxrl_select.tasks.selectbench import SelectBench
from jaxrl_select.train import loop
from jaxrl_select.train.display import say
from jaxrl_select.train.journal import METRICS
from jaxrl_select.train.objective import Objective
from jaxrl_select.train.policy_gradient import PolicyGradient
from jaxrl_select.train.settings import StageSettings
from jaxrl_select.train.supervised import Supervised


def run(experiment: Experiment, folder: Path) -> dict[str, Any]:
    """Prepares, warm-starts, evaluates, trains, evaluates again, and returns the comparison."""
    work, task = Workdir(folder), load_task(experiment.task)
    if not isinstance(task, SelectBench):
        raise UserError(f"`run` evaluates on SelectBench, which {experiment.task.name} is not; use `train`")
    with work.claimed(experiment):
        stages = _Stages(experiment, work, task)
        start = stages.warm_start()
        stages.evaluate(start, names.BEFORE)
        stages.evaluate(stages.train(start), names.AFTER)
        return compare([work / names.BEFORE, work / names.AFTER], folder, metrics=work / METRICS)


def train(experiment: Experiment, folder: Path) -> Path:
    """`run` without the evaluations. Returns the exported model's folder."""
    work, task = Workdir(folder), load_task(experiment.task)
    with work.claimed(experiment):
        stages = _Stages(experiment, work, task)
        return stages.train(stages.warm_start())


def export(folder: Path, out: Path) -> int:
    """Writes the latest checkpoint of a work folder, finished or not, as a Hugging Face folder. Returns its step."""
    work = Workdir(folder)
    experiment = work.experiment()
    if (work / names.EXPORT).exists():
        with new_folder(out) as draft:
            shutil.copytree(work / names.EXPORT, draft, dirs_exist_ok=True)
        return experiment.train.steps
    weights = find_weights(str(folder))
    weights.load(Runtime("float32", sharding.make_mesh(), EngineSettings.for_platform())).export(out)
    return weights.step or 0


def _source(experiment: Experiment, work: Workdir) -> Path:
    if experiment.model == SCRATCH:
        return work.staging / names.SCRATCH_MODEL
    return huggingface.locate(experiment.model, experiment.revision or None)


class _Stages:
    """Making one checks the config, the model and every example, before anything is compiled."""

    def __init__(self, experiment: Experiment, work: Workdir, task: Task):
        self.experiment, self.work, self.task = experiment, work, task
        mesh = sharding.make_mesh(**experiment.mesh.model_dump())
        runtime = Runtime(experiment.dtype, mesh, EngineSettings.for_platform(**experiment.engine.model_dump()))
        self.examples = examples.gather(task, experiment.data, work.staging / names.DATA)
        source = _source(experiment, work)
        if experiment.model == SCRATCH and not source.exists():
            for place, row in self.examples.placed_rows():
                read_example(task, place, row)
            scratch.make_model(experiment.scratch, task, self.examples.train, experiment.seed, source)
        self.setup = Setup(source, task, experiment.episode, runtime)
        self.setup.check(self.examples.placed_rows())
        if experiment.warm_start.steps or experiment.train.objective == "sft":
            self._objective("sft", experiment.warm_start)  # refuses a task with no demonstrations
        self.judge, judged_by = appoint(experiment.judge, task, runtime)
        if self.judge and not (work / names.EXPORT).exists():
            self.judge.check(task.example(self.examples.train[0]))

        code = task_file(experiment.task)
        inputs = {"model": inventory(source), "data": self.examples.digests(), "task": code and sha256(code)}
        self.source = work / names.SCRATCH_MODEL if experiment.model == SCRATCH else source
        work.begin(experiment, {**inputs, "judge": judged_by}, self.source)
        self.examples = examples.gather(task, experiment.data, work / names.DATA)  # where a draft has moved to

    def warm_start(self) -> Path:
        """The folder of the model that training starts from."""
        if not self.experiment.warm_start.steps:
            return self.source
        home = self.work / names.WARM_START
        warm = self._fit(names.WARM_START, "sft", self.experiment.warm_start, self.source, home)
        shutil.rmtree(home / names.CHECKPOINTS, ignore_errors=True)  # a warm start is never extended
        return warm

    def train(self, start: Path) -> Path:
        return self._fit("train", self.experiment.train.objective, self.experiment.train, start, self.work.path)

    def evaluate(self, model: Path, name: str) -> None:
        assert self.examples.test is not None
        say(f"{name}: greedy episodes on the test split")
        evaluate(self.setup, model, self.examples.test, self.work / name)

    def _objective(self, kind: str, settings: StageSettings) -> Objective:
        experiment, rows = self.experiment, self.examples.train
        held_out = self.examples.validation[: experiment.logging.validation_examples]
        if kind == "sft":
            # Another order than the policy's, which would otherwise begin on the very examples it was shown.
            return Supervised(self.task, self.setup.chat, rows, held_out, size=settings.batch, seed=~experiment.seed)
        shape = {"size": settings.batch, "seed": experiment.seed}
        return PolicyGradient(
            self.task, self.setup.player, rows, held_out, experiment.dapo, rewarder=self.judge, **shape
        )

    def _fit(self, stage: str, kind: str, settings: StageSettings, start: Path, home: Path) -> Path:
        out, saved = home / names.EXPORT, home / names.CHECKPOINTS
        if not out.exists():
            model, logging = self.setup.runtime.load(start), self.experiment.logging
            objective = self._objective(kind, settings)
            loop.train(model, objective, settings, logging, stage=stage, logs=self.work.path, checkpoints=saved)
            model.export(out)
        return out
