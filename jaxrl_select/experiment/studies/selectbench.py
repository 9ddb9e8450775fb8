"""SelectBench as an experiment: its prepared examples, its judge if it has one, and its evaluation."""

import dataclasses
from pathlib import Path
from typing import Any

from jaxrl_select.data_prep.selectbench import prepare_selectbench
from jaxrl_select.experiment import workdir as names
from jaxrl_select.experiment.evaluation import evaluate
from jaxrl_select.experiment.respondents import connect
from jaxrl_select.experiment.studies.study import Examples, TaskStudy
from jaxrl_select.tasks.selectbench import SelectBench
from jaxrl_select.tasks.selectbench.judge import Judge


class SelectBenchStudy(TaskStudy):
    task: SelectBench

    def gather(self, folder: Path) -> None:
        data = self.experiment.data
        if not data.prepared:
            train, test = ([pattern] if pattern else [] for pattern in (data.train, data.test))
            shape = data.model_dump(include={"train_size", "test_size", "seed", "pool_sources"})
            prepare_selectbench(folder, train=train, test=test, **shape)
        self.examples = Examples.prepared(Path(data.prepared or folder).expanduser(), "train", "validation", "test")

    def appoint(self) -> Any:
        """A local judge shares the policy's devices."""
        settings = self.experiment.judge
        if not settings.model or type(self.task).reward is not SelectBench.reward:
            return super().appoint()
        if not settings.is_endpoint:
            settings = settings.model_copy(update={"thinking": bool(settings.thinking)})
        respondent = connect(settings.remembering(), dataclasses.replace(self.runtime, dtype=settings.dtype))
        # A server that comes back on another node or port is the same judge.
        identity = respondent.identity["served_model" if settings.is_endpoint else "model_sha256"]
        self.rewarder = judge = Judge(self.task, respondent, settings.max_tokens)
        if not (self.work / names.EXPORT).exists():
            judge.check(self.task.example(self.examples.train[0]))
        return identity

    def evaluate(self, model: Path, out: Path) -> None:
        evaluate(self.setup, model, self.examples.files[-1], out)
