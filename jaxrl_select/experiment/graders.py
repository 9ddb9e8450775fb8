"""From settings to a CSEG grader, of whichever kind they name."""

from typing import TYPE_CHECKING

from jaxrl_select.errors import UserError
from jaxrl_select.eval.results import read_object
from jaxrl_select.experiment.respondents import connect
from jaxrl_select.experiment.settings import GraderSettings
from jaxrl_select.experiment.wording import prompts_for
from jaxrl_select.tasks.cseg import PAPER, RELEASED, Citations, Grader, Routing
from jaxrl_select.tasks.cseg.generative import GenerativeGrader
from jaxrl_select.tasks.cseg.prompts import PoolFirst
from jaxrl_select.tasks.cseg.rules import RuleGrader
from jaxrl_select.tasks.cseg.sheet import CLASSES

if TYPE_CHECKING:
    from jaxrl_select.experiment.models import Runtime

RULES = "rules"
"""The `model` that is the rule checker."""

TRAINING = "cseg_classifier.json"
"""In a classifier's folder: the routing that it was trained under, and whether its pools were hidden."""

_FOR_WRITERS = ("prompts", "max_reply_tokens", "thinking", "hold")


def open_grader(
    settings: GraderSettings,
    routing: Routing = PAPER,
    citations: Citations | None = None,
    runtime: "Runtime | None" = None,
) -> Grader:
    """A local model is loaded when it first grades: in `runtime`, or else over all devices."""
    if settings.model == RULES:
        return RuleGrader(routing, citations)
    if is_classifier(settings):
        return _classifier(settings, routing, citations, runtime)
    prompts = prompts_for(settings, settings.prompts)
    # Other prompts ask for JSON fields of their own, and a checkpoint trained on them should write as it learned to.
    if "hold" not in settings.model_fields_set and not isinstance(prompts, PoolFirst):
        settings = settings.model_copy(update={"hold": "none"})
    return GenerativeGrader(connect(settings, runtime), routing, prompts, settings.max_reply_tokens)


def is_classifier(settings: GraderSettings) -> bool:
    if settings.is_endpoint or settings.model == RULES:
        return False
    from jaxrl_select.experiment.weights import find_weights
    from jaxrl_select.model import class_heads

    return bool(class_heads.names(find_weights(settings.model, settings.revision, settings.checkpoint).folder))


def _classifier(
    settings: GraderSettings, routing: Routing, citations: Citations | None, runtime: "Runtime | None"
) -> Grader:
    from jaxrl_select.experiment.models import Runtime
    from jaxrl_select.experiment.weights import find_weights
    from jaxrl_select.model import class_heads
    from jaxrl_select.train.classifier import ClassifierGrader

    weights = find_weights(settings.model, settings.revision, settings.checkpoint)
    if class_heads.names(weights.folder)[: len(CLASSES)] != CLASSES:
        raise UserError(f"the logits in {weights.folder / class_heads.FILE} are not those of CSEG's nodes")
    if idle := [name for name in _FOR_WRITERS if getattr(settings, name) != GraderSettings.model_fields[name].default]:
        raise UserError(f"{settings.model} is a classifier and writes nothing, so {idle[0]} would do nothing")
    trained = read_object(record) if (record := weights.folder / TRAINING).exists() else {}
    if routing is RELEASED and trained.get("routing") == PAPER.name:
        raise UserError(f"{settings.model} was trained under the paper's routing, so its L6 has never seen a consensus")
    return ClassifierGrader(
        lambda: weights.load(runtime or Runtime.everywhere(settings.dtype)),
        lambda: {"model_sha256": weights.inventory(), "dtype": settings.dtype},
        routing,
        citations,
        blind=bool(trained.get("pool_hidden")),
    )
