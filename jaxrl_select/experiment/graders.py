"""From settings to a CSEG grader, of whichever kind they name."""

from typing import TYPE_CHECKING

from jaxrl_select.experiment.respondents import connect
from jaxrl_select.experiment.settings import GraderSettings
from jaxrl_select.tasks.cseg import PAPER, Citations, Grader, Routing
from jaxrl_select.tasks.cseg.generative import GenerativeGrader
from jaxrl_select.tasks.cseg.prompts import PoolFirst, Templates
from jaxrl_select.tasks.cseg.rules import RuleGrader

if TYPE_CHECKING:
    from jaxrl_select.experiment.models import Runtime

RULES = "rules"
"""The `model` that is the rule checker."""


def open_grader(
    settings: GraderSettings,
    routing: Routing = PAPER,
    citations: Citations | None = None,
    runtime: "Runtime | None" = None,
) -> Grader:
    """A local model is loaded when it first grades: in `runtime`, or else over all devices."""
    if settings.model == RULES:
        return RuleGrader(routing, citations)
    prompts = Templates.read(settings.prompts) if settings.prompts else PoolFirst()
    return GenerativeGrader(connect(settings, runtime), routing, prompts, settings.max_reply_tokens)
