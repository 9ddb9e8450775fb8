"""A config, checked and typed. Nothing below this layer sees a ConfigDict."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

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
    objective: Literal["dapo", "sft", "classifier"]


class JudgeSettings(RespondentSettings):
    model: str = ""
    max_tokens: PositiveInt = 4096


class TeacherSettings(RespondentSettings):
    model: str = ""
    max_tokens: PositiveInt = 4096
    temperature: NonNegativeFloat = 0.7


class GraderSettings(RespondentSettings):
    """A CSEG grader. `model` is "rules", a classifier, or a model that writes its verdicts.

    Attributes:
        prompts: The authors' prompt_config.json, for a model that writes its verdicts.
        max_reply_tokens: Of such a model, at one node.
        hold: If it is empty or not given, the schema under our full prompts, and none under any others.
    """

    prompts: str = ""
    max_reply_tokens: PositiveInt = 4096

    @model_validator(mode="before")
    @classmethod
    def _empty_hold_is_not_given(cls, keys: Any) -> Any:
        return {k: v for k, v in keys.items() if (k, v) != ("hold", "")} if isinstance(keys, dict) else keys


class ClassifierSettings(Settings):
    """What `train.objective` "classifier" adds.

    Attributes:
        layers: How many of the decoder's to keep, or 0 for all.
        probe_size: Training trajectories to which the heads are fitted before the decoder moves.
        calibration_size: Validation trajectories on which the temperatures are chosen, at most.
        hint_weight: Of the loss on what the construction knows about each document. 0 trains on the paths alone.
        hide_pool: The control: no split has any document, so only the answer's own words can be learned.
    """

    layers: NonNegativeInt = 0
    probe_size: PositiveInt = 1000
    calibration_size: PositiveInt = 2000
    hint_weight: NonNegativeFloat = 1.0
    hide_pool: bool = False


class AuditSettings(GraderSettings):
    """How the answer policy is sampled before and after training, and the grader that judges it.

    Attributes:
        templates: Whether the judge also labels the fixed answer templates, which is eight answers on each pool.
        same_grader: Whether it may be the reward's.
    """

    model: str = ""
    temperature: NonNegativeFloat = 0.7
    top_p: float = Field(default=0.8, gt=0, le=1)
    top_k: NonNegativeInt = 20
    templates: bool = True
    same_grader: bool = False


class PartSettings(Settings):
    weight: float = 0.0


class OwnPart(PartSettings):
    function: str = ""


class GradedPart(GraderSettings):
    """If `dense`, a classifier's expected label stands in for its likeliest."""

    model: str = ""
    weight: NonNegativeFloat = 0.0
    dense: bool = True


class RewardSettings(Settings):
    """The terms of the reward. Any further key is one more of the user's own."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, OwnPart] = Field(init=False)

    outcome: PartSettings = PartSettings(weight=1.0)
    cseg: GradedPart = GradedPart()
    own: OwnPart = OwnPart()

    @property
    def own_parts(self) -> dict[str, OwnPart]:
        return {name: part for name, part in {"own": self.own, **self.__pydantic_extra__}.items() if part.weight}

    @property
    def is_outcome_alone(self) -> bool:
        return self.outcome.weight == 1 and not self.cseg.weight and not self.own_parts

    @model_validator(mode="after")
    def _has_its_parts(self) -> Self:
        if not (self.outcome.weight or self.cseg.weight or self.own_parts):
            raise ValueError("every weight is 0, so there is nothing to learn from")
        if self.cseg.weight and not self.cseg.model:
            raise ValueError("name the grader with --config.rewards.cseg.model: a classifier, a model, a URL or rules")
        return self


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
    teacher: TeacherSettings = TeacherSettings()
    classifier: ClassifierSettings = ClassifierSettings()
    rewards: RewardSettings = RewardSettings()
    audit: AuditSettings = AuditSettings()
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

    @model_validator(mode="after")
    def _imitates(self) -> Self:
        if self.train.epochs and self.train.objective != "sft":
            raise ValueError(f"train.epochs is for SFT; train.objective {self.train.objective!r} counts train.steps")
        if self.warm_start.epochs and not self.warm_start.steps:
            raise ValueError("warm_start.epochs is set, but warm_start.steps, the most that it may take, is 0")
        if self.teacher.model and (self.task.model_extra or {}).get("traces") != "teacher":
            raise ValueError('teacher.model is set, but task.traces is not "teacher"')
        return self

    @property
    def grades_answers(self) -> bool:
        return bool(self.rewards.cseg.weight) or self.audit != AuditSettings()

    @model_validator(mode="after")
    def _classifies(self) -> Self:
        if self.train.objective != "classifier":
            if self.classifier != ClassifierSettings():
                raise ValueError(f"the classifier keys do nothing for train.objective {self.train.objective!r}")
        elif self.task != TaskSettings(name="cseg_grader"):
            raise ValueError("a classifier's task is cseg_grader, with no further keys")
        elif self.warm_start.steps:
            raise ValueError(
                "a classifier starts from heads fitted to classifier.probe_size, not from warm_start.steps"
            )
        return self

    @model_validator(mode="after")
    def _uses_its_rewards(self) -> Self:
        rewards, task = self.rewards, self.task.name
        if task != "cseg_answers" and ":" not in task and self.grades_answers:  # a user's class may derive from it
            raise ValueError(f"rewards.cseg and audit grade the answers of the task cseg_answers, and this is {task}")
        if not rewards.is_outcome_alone and self.train.objective != "dapo":
            raise ValueError(f"rewards has weights, but train.objective {self.train.objective!r} uses no reward")
        if self.judge.model and not rewards.outcome.weight:
            raise ValueError("judge.model is set, but it gives the outcome, and rewards.outcome.weight is 0")
        return self


def flatten(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value of a nested config, under its dotted key."""
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
