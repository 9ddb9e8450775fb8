"""Which model answers prompts, and how it is reached."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Json, NonNegativeInt, PositiveFloat, PositiveInt


class RespondentSettings(BaseModel):
    """The limits of an endpoint default to those of Chen et al. (arXiv 2607.20090, section 3.3).

    Attributes:
        model: A hub name, a folder, or the base URL of an OpenAI-compatible endpoint.
        thinking: The chat template's `enable_thinking`. None leaves a local model's on, and an endpoint's as it is.
        hold: What a reply with a form is held to: its schema, any JSON object (for endpoints that refuse schemas), or
            nothing.
        served_model: The endpoint's name for the model. Empty for the only one that it lists.
        api_key_env: The environment variable with the key. A provider's own variable is read only if it is named here,
            so that its key never goes to another server by accident.
        extra_body: Added to the body of every request.
        deadline: Seconds for one attempt, from sending to the last byte.
        cache: The folder of cached replies. None for the user's cache folder.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    model: str
    revision: str = ""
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
    cache: Path | None = None

    @property
    def is_endpoint(self) -> bool:
        return self.model.lower().startswith(("http://", "https://"))
