"""A config, checked and typed. Nothing below this layer sees a ConfigDict."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from jaxrl_select.chat.settings import RespondentSettings
from jaxrl_select.train.settings import DapoSettings, LoggingSettings, Settings, StageSettings

SCRATCH = "scratch"
"""The `model` that is made on the spot, from the `scratch` key."""


class TaskSettings(Settings):
    model_config = ConfigDict(extra="allow")  # the other keys are the task's own arguments

    name: str


class DataSettings(Settings):
    train: str
    test: str
    prepared: str
    train_size: int
    test_size: int
    seed: int
    pool_sources: bool = False

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.prepared and (self.train or self.test):
            raise ValueError("give either data.prepared or data.train and data.test")
        if self.test and not self.train:
            raise ValueError("data.test needs data.train beside it")
        return self


class EpisodeSettings(Settings):
    max_prompt_tokens: PositiveInt
    max_reply_tokens: PositiveInt
    thinking: bool


class TrainSettings(StageSettings):
    objective: Literal["dapo", "sft"]


class JudgeSettings(RespondentSettings):
    model: str = ""
    max_tokens: PositiveInt = 4096


class GraderSettings(RespondentSettings):
    """A CSEG grader. `model` is "rules", a classifier, or a model that writes its verdicts.

    Attributes:
        prompts: The authors' prompt_config.json, for a model that writes its verdicts.
        max_reply_tokens: Of such a model, at one node.
    """

    prompts: str = ""
    max_reply_tokens: PositiveInt = 4096


class MeshSettings(Settings):
    data: int
    fsdp: int
    tensor: int


class EngineChoices(Settings):
    """`EngineSettings`, with None for the platform's default."""

    pack_tokens: PositiveInt | None
    pad_tokens: PositiveInt | None
    head_tokens: PositiveInt | None
    remat: bool | None
    slots: PositiveInt | None
    burst: PositiveInt | None
    cache_gib: PositiveFloat | None


class Experiment(Settings):
    seed: NonNegativeInt
    model: str
    revision: str
    scratch: dict[str, Any]
    dtype: Literal["float32", "bfloat16"]
    task: TaskSettings
    data: DataSettings
    episode: EpisodeSettings
    warm_start: StageSettings
    train: TrainSettings
    dapo: DapoSettings
    judge: JudgeSettings = JudgeSettings()
    cseg: dict[str, Any] = Field(default_factory=dict)
    logging: LoggingSettings
    mesh: MeshSettings
    engine: EngineChoices

    @model_validator(mode="after")
    def _has_a_model(self) -> Self:
        if not self.model:
            raise ValueError("model is not set; give a hub name or a folder")
        if self.model == SCRATCH and "vocab_size" not in self.scratch:
            raise ValueError(f"model {SCRATCH!r} needs a Hugging Face config, with a vocab_size, under the scratch key")
        if self.judge.model and self.train.objective != "dapo":
            raise ValueError(f"judge.model is set, but train.objective {self.train.objective!r} uses no reward")
        return self


def flatten(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value of a nested config, under its dotted key."""
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
