"""A model's folder, made ready to play a task: checked against the data before any weight is read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jax.sharding import Mesh

from jaxrl_select import handle, sharding
from jaxrl_select.chat.local import Player
from jaxrl_select.chat.template import ChatFormat
from jaxrl_select.chat.tokenizer import load_tokenizer
from jaxrl_select.chat.types import Turn
from jaxrl_select.data.records import located, sha256
from jaxrl_select.engine.sampler import Sampler
from jaxrl_select.engine.settings import EngineSettings
from jaxrl_select.experiment.settings import EpisodeSettings
from jaxrl_select.model import class_heads, huggingface, params
from jaxrl_select.model.heads import Sampling
from jaxrl_select.tasks.protocol import Task
from jaxrl_select.tasks.selectbench import Example

_DESCRIPTIONS = ("config.json", "tokenizer*.json", "chat_template.*")


@dataclass(frozen=True)
class Runtime:
    """Where and how a model computes."""

    dtype: str
    mesh: Mesh
    engine: EngineSettings

    @classmethod
    def everywhere(cls, dtype: str) -> "Runtime":
        """A copy of the model on each device, and the platform's own engine settings."""
        return cls(dtype, sharding.make_mesh(-1), EngineSettings.for_platform())

    def load(self, folder: Path) -> handle.Model:
        return handle.load(folder, self.dtype, mesh=self.mesh, settings=self.engine)


class Setup:
    """One checkpoint's chat format and limits for one task. It serves every model trained from that checkpoint."""

    def __init__(self, folder: Path, task: Task, limits: EpisodeSettings, runtime: Runtime):
        self.task, self.limits, self.runtime = task, limits, runtime
        self._config = huggingface.read_config(folder, runtime.dtype)
        params.abstract(self._config, runtime.mesh)  # refuses a mesh that does not divide the weights
        self.chat = ChatFormat(
            load_tokenizer(folder), task.tools, thinking=limits.thinking, eos_ids=self._config.eos_ids
        )
        self.player = Player(self.chat, task, limits.max_reply_tokens)

    def check(self, rows: Iterable[tuple[str, Any]]) -> None:
        """Refuses the first of these `(place, row)` that the task rejects or that does not fit."""
        for place, row in rows:
            example = read_example(self.task, place, row)
            with located(place):
                self.check_length(example)

    def play(self, sampler: Sampler, examples: Sequence[Any]) -> list[list[Turn]]:
        """One greedy episode of each example."""
        return [group[0].turns for group in self.player.play(sampler, examples, [()] * len(examples), Sampling(0.0))]

    def check_length(self, example: Any) -> None:
        tokens, limit = len(self.chat.open(self.task.opening(example))), self.limits.max_prompt_tokens
        if tokens > limit:
            raise ValueError(f"its prompt has {tokens} tokens, and max_prompt_tokens is {limit}")
        if isinstance(example, Example):  # other tasks' tool text is unknown until the model calls
            tokens += len(self.chat.follow([], [{"role": "tool", "content": example.context}]))
        if tokens + self.limits.max_reply_tokens > self._config.max_positions:
            raise ValueError(
                f"its {tokens} tokens and max_reply_tokens of {self.limits.max_reply_tokens} are more than the "
                f"model's {self._config.max_positions} positions"
            )


def read_example(task: Task, place: str, row: Any) -> Any:
    with located(place):
        try:
            return task.example(row)
        except (LookupError, TypeError) as error:  # a task that reads a row without checking it first
            raise ValueError(f"the task cannot read it: {error!r}") from error


def inventory(folder: Path) -> dict[str, str]:
    """The SHA-256 of each file that decides what a model says."""
    weights = [*huggingface.weight_files(folder), *folder.glob(class_heads.FILE)]
    return {path.name: sha256(path) for path in sorted([*weights, *descriptions(folder)])}


def descriptions(folder: Path) -> list[Path]:
    """The files that do so and hold no weights."""
    return sorted(path for name in _DESCRIPTIONS for path in folder.glob(name))
