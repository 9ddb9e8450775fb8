"""From settings to the model that answers prompts. An endpoint needs no JAX, and a local model no SDK."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxrl_select.chat.asking import Respondent
from jaxrl_select.chat.settings import RespondentSettings

if TYPE_CHECKING:
    from jaxrl_select.experiment.models import Runtime


def connect(settings: RespondentSettings, runtime: "Runtime | None" = None) -> Respondent:
    """A local model is loaded when it is first asked: in `runtime`, or else over all devices."""
    if not settings.is_endpoint:
        return _local(settings, runtime)
    from jaxrl_select.chat.endpoint import Endpoint

    return Endpoint(settings)


def _local(settings: RespondentSettings, runtime: "Runtime | None") -> Respondent:
    from jaxrl_select.chat.local_respondent import LocalRespondent
    from jaxrl_select.chat.template import ChatFormat
    from jaxrl_select.engine.sampler import Sampler
    from jaxrl_select.experiment.models import Runtime
    from jaxrl_select.experiment.weights import find_weights

    weights = functools.cache(lambda: find_weights(settings.model, settings.revision, settings.checkpoint))
    thinking = settings.thinking is not False

    def load() -> tuple[Sampler, ChatFormat]:
        model = weights().load(runtime or Runtime.everywhere(settings.dtype))
        return model.sampler(), ChatFormat(model.tokenizer, thinking=thinking, eos_ids=model.config.eos_ids)

    def describe() -> dict[str, Any]:
        chosen = settings.model_dump(include={"dtype", "hold"})
        return {"model_sha256": weights().inventory(), "thinking": thinking, **chosen}

    return LocalRespondent(load, describe, name=Path(settings.model).name, hold=settings.hold == "schema")
