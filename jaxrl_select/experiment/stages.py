"""A config's stages, in order. Each leaves a finished mark on disk, so a second run does only what is left."""

import shutil
from pathlib import Path
from typing import Any

from jaxrl_select import sharding
from jaxrl_select.data.folders import new_folder
from jaxrl_select.engine.settings import EngineSettings
from jaxrl_select.errors import UserError
from jaxrl_select.eval.compare import compare
from jaxrl_select.experiment import scratch, wording
from jaxrl_select.experiment import workdir as names
from jaxrl_select.experiment.models import Runtime, inventory
from jaxrl_select.experiment.settings import SCRATCH, Experiment
from jaxrl_select.experiment.studies.choosing import study_of
from jaxrl_select.experiment.studies.study import TaskStudy
from jaxrl_select.experiment.weights import find_weights
from jaxrl_select.experiment.workdir import Workdir
from jaxrl_select.model import huggingface
from jaxrl_select.train import loop
from jaxrl_select.train.display import say
from jaxrl_select.train.journal import METRICS
from jaxrl_select.train.settings import StageSettings


def run(experiment: Experiment, folder: Path) -> dict[str, Any]:
    """Prepares, warm-starts, evaluates, trains, evaluates again, and returns the comparison."""
    work = Workdir(folder)
    stages = _Stages(experiment, work)
    if type(stages.study) is TaskStudy:
        raise UserError(f"`run` evaluates on SelectBench or CSEG, which {experiment.task.name} is not; use `train`")
    with work.claimed(experiment):
        start = stages.warm_start(stages.begin())
        stages.evaluate(start, names.BEFORE)
        stages.evaluate(stages.train(start), names.AFTER)
        return compare([work / names.BEFORE, work / names.AFTER], folder, metrics=work / METRICS)


def train(experiment: Experiment, folder: Path) -> Path:
    """`run` without the evaluations. Returns the exported model's folder."""
    work = Workdir(folder)
    stages = _Stages(experiment, work)
    with work.claimed(experiment):
        return stages.train(stages.warm_start(stages.begin()))


def export(folder: Path, out: Path) -> int:
    """Writes the latest checkpoint of a work folder, finished or not, as a Hugging Face folder. Returns its step."""
    work = Workdir(folder)
    step = work.last_step()
    if (work / names.EXPORT).exists():
        with new_folder(out) as draft:
            shutil.copytree(work / names.EXPORT, draft, dirs_exist_ok=True)
        return step
    weights = find_weights(str(folder))
    weights.load(Runtime("float32", sharding.make_mesh(), EngineSettings.for_platform())).export(out)
    if (work / wording.RECORD).exists():
        shutil.copy(work / wording.RECORD, out)
    return weights.step or 0


class _Stages:
    def __init__(self, experiment: Experiment, work: Workdir):
        self.experiment, self.work = experiment, work
        mesh = sharding.make_mesh(**experiment.mesh.model_dump())
        runtime = Runtime(experiment.dtype, mesh, EngineSettings.for_platform(**experiment.engine.model_dump()))
        self.study = study_of(experiment, work, runtime)

    def begin(self) -> Path:
        """Checks the config, the model and every example, before anything is compiled. Returns the model's folder."""
        experiment, work, staging = self.experiment, self.work, self.work.staging
        self.study.gather(staging / names.DATA)
        if experiment.model == SCRATCH:
            source, home = staging / names.SCRATCH_MODEL, work / names.SCRATCH_MODEL
            if not source.exists():
                scratch.make_model(experiment.scratch, list(self.study.texts()), experiment.seed, source)
        else:
            source = home = huggingface.locate(experiment.model, experiment.revision or None)
        inputs = self.study.check(source)
        work.begin(experiment, {"model": inventory(source), **inputs}, home)
        if staging != work.staging:
            self.study.gather(work / names.DATA)
        return self.study.adapt(home)

    def warm_start(self, source: Path) -> Path:
        """The folder of the model that training starts from."""
        if not self.experiment.warm_start.steps:
            return source
        home = self.work / names.WARM_START
        warm = self._fit(names.WARM_START, self.experiment.warm_start, source, home)
        shutil.rmtree(home / names.CHECKPOINTS, ignore_errors=True)  # a warm start is never extended
        return warm

    def train(self, start: Path) -> Path:
        return self._fit("train", self.experiment.train, start, self.work.path)

    def evaluate(self, model: Path, name: str) -> None:
        say(f"{name}: on the test split")
        self.study.evaluate(model, self.work / name)

    def _fit(self, stage: str, settings: StageSettings, start: Path, home: Path) -> Path:
        out, saved = home / names.EXPORT, home / names.CHECKPOINTS
        if not out.exists():
            objective, model = self.study.objective(stage, start), self.study.load(start)
            logging = self.experiment.logging
            loop.train(model, objective, settings, logging, stage=stage, logs=self.work.path, checkpoints=saved)
            self.study.export(model, out)
        return out
