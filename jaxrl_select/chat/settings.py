"""Which model answers prompts, and how it is reached."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Json,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

TRANSPORT = ("api_key_env", "concurrency", "requests_per_second", "deadline", "retries", "cache")
"""Settings that decide how an endpoint is reached, and not what it replies."""

_ENDPOINT_ONLY, _LOCAL_ONLY = ("served_model", "extra_body", *TRANSPORT), ("revision", "checkpoint", "dtype")


def cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jaxrl-select"


class RespondentSettings(BaseModel):
    """The limits of an endpoint default to those of Chen et al. (arXiv 2607.20090, section 3.3).

    Attributes:
        model: A hub name, a folder, or the base URL of an OpenAI-compatible endpoint.
        checkpoint: The step, where `model` is a training work folder. None for the latest.
        thinking: The chat template's `enable_thinking`. None leaves a local model's on, and an endpoint's as it is.
        hold: What a reply with a form is held to: its schema, any JSON object (for endpoints that refuse schemas), or
            nothing.
        served_model: The endpoint's name for the model. Empty for the only one that it lists.
        api_key_env: The environment variable with the key. A provider's own variable is read only if it is named here,
            so that its key never goes to another server by accident.
        extra_body: Added to the body of every request.
        deadline: Seconds for one attempt, from sending to the last byte.
        cache: A folder in which an endpoint's replies are kept, so that no request is made twice. An evaluation has
            none by default: the next model to be served under the same name would be given this one's replies.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    model: str
    revision: str = ""
    checkpoint: NonNegativeInt | None = None
    dtype: Literal["float32", "bfloat16"] = "float32"
    thinking: bool | None = None
    hold: Literal["schema", "json", "none"] = "schema"
    served_model: str = ""
    api_key_env: str = "JAXRL_SELECT_API_KEY"
    extra_body: Json[dict[str, Any]] | dict[str, Any] = {}
    concurrency: PositiveInt = 16
    requests_per_second: PositiveFloat = 8.0
    deadline: PositiveFloat = 180.0
    retries: NonNegativeInt = 8
    cache: Annotated[Path | None, BeforeValidator(lambda path: path or None)] = None

    @property
    def is_endpoint(self) -> bool:
        return self.model.lower().startswith(("http://", "https://"))

    def remembering(self) -> Self:
        """With the user's cache folder, unless another is named: for a judge or a writer, which stays the same."""
        unchanged = self.cache or not self.is_endpoint
        return self if unchanged else self.model_copy(update={"cache": cache_home() / "replies"})

    @model_validator(mode="after")
    def _fits_the_model(self) -> Self:
        idle = _LOCAL_ONLY if self.is_endpoint else _ENDPOINT_ONLY
        if self.model and (names := [n for n in idle if getattr(self, n) != type(self).model_fields[n].default]):
            kind = "an endpoint" if self.is_endpoint else "a local model"
            raise ValueError(f"{' and '.join(names)} cannot be set for {kind}")
        if self.hold == "json" and not self.is_endpoint:
            raise ValueError("hold can be json only for an endpoint; a local model is held to the schema, or to none")
        url = urlsplit(self.model)
        if self.is_endpoint and (not url.hostname or url.port == 0 or "@" in url.netloc or url.query):
            raise ValueError("an endpoint's URL needs a host, and no password or query, since it is written to files")
        if not self.api_key_env.isidentifier():
            raise ValueError("api_key_env must be the name of an environment variable, and never the key itself")
        return self
