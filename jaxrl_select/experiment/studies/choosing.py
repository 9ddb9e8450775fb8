"""Which study a config describes."""

from jaxrl_select.experiment.loading import load_task
from jaxrl_select.experiment.models import Runtime
from jaxrl_select.experiment.settings import Experiment
from jaxrl_select.experiment.studies.cseg_answers import AnswerStudy
from jaxrl_select.experiment.studies.cseg_classifier import ClassifierStudy
from jaxrl_select.experiment.studies.cseg_grader import GraderStudy
from jaxrl_select.experiment.studies.selectbench import SelectBenchStudy
from jaxrl_select.experiment.studies.study import Study, TaskStudy
from jaxrl_select.experiment.workdir import Workdir
from jaxrl_select.tasks.cseg.answering import AnswerTask
from jaxrl_select.tasks.selectbench import SelectBench


def study_of(experiment: Experiment, work: Workdir, runtime: Runtime) -> Study:
    if experiment.train.objective == "classifier":
        return ClassifierStudy(experiment, work, runtime)
    if experiment.task.name == "cseg_grader":
        return GraderStudy(experiment, work, runtime)
    task = load_task(experiment.task)
    if isinstance(task, SelectBench):
        return SelectBenchStudy(experiment, work, runtime, task)
    if isinstance(task, AnswerTask):
        return AnswerStudy(experiment, work, runtime, task)
    return TaskStudy(experiment, work, runtime, task)
