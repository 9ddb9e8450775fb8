"""An experiment's judge, if it has one."""

import dataclasses
from typing import Any

from jaxrl_select.errors import UserError
from jaxrl_select.experiment.models import Runtime
from jaxrl_select.experiment.respondents import connect
from jaxrl_select.experiment.settings import JudgeSettings
from jaxrl_select.tasks.protocol import Task
from jaxrl_select.tasks.selectbench import SelectBench
from jaxrl_select.tasks.selectbench.judge import Judge


def appoint(settings: JudgeSettings, task: Task, runtime: Runtime) -> tuple[Judge | None, Any]:
    """The judge, and what must stay the same about it for a run to resume. A local one shares the policy's devices."""
    if not settings.model:
        return None, None
    if not isinstance(task, SelectBench) or type(task).reward is not SelectBench.reward:
        raise UserError("the judge stands in for SelectBench's rule, and this task has a reward of its own")
    if not settings.is_endpoint:
        settings = settings.model_copy(update={"thinking": bool(settings.thinking)})
    respondent = connect(settings.remembering(), dataclasses.replace(runtime, dtype=settings.dtype))
    # A server that comes back on another node or port is the same judge.
    identity = respondent.identity["served_model" if settings.is_endpoint else "model_sha256"]
    return Judge(task, respondent, settings.max_tokens), identity
