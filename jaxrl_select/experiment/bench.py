"""Times the trainer's own step on episodes of a fixed shape."""

import random
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from jaxrl_select.chat.local import Player
from jaxrl_select.chat.types import Message, Turn
from jaxrl_select.configs import base
from jaxrl_select.errors import UserError
from jaxrl_select.handle import Model
from jaxrl_select.tasks.protocol import Reward
from jaxrl_select.train.display import say
from jaxrl_select.train.objective import Row
from jaxrl_select.train.policy_gradient import PolicyGradient
from jaxrl_select.train.settings import DapoSettings, StageSettings
from jaxrl_select.train.trainer import Trainer


@dataclass(frozen=True)
class Shape:
    """Each episode is a prompt and `new_tokens`; with `tool_tokens`, then that much tool text and a second turn."""

    prompts: int
    group: int
    prompt_len: int
    new_tokens: int
    tool_tokens: int = 0


def time_step(model: Model, shape: Shape, *, warmup: int, steps: int) -> dict[str, Any]:
    """Mean seconds for sampling with rewards, for learning, and for both, over `steps` after `warmup` more."""
    reply = shape.new_tokens * (2 if shape.tool_tokens else 1)
    if (length := shape.prompt_len + shape.tool_tokens + reply) > model.config.max_positions:
        raise UserError(f"an episode needs {length} positions, and the model has {model.config.max_positions}")
    defaults, rng, world = base.get_config(), random.Random(0), _FixedShape()
    dapo = DapoSettings(**{**defaults.dapo, "group": shape.group, "dynamic_sampling": False})
    stage = StageSettings(**{name: defaults.train[name] for name in StageSettings.model_fields})
    sizes = {"prompt": shape.prompt_len, "tool": shape.tool_tokens}
    rows = [
        {name: rng.choices(range(model.config.vocab_size), k=size) for name, size in sizes.items()}
        for _ in range(shape.prompts * (warmup + steps))
    ]
    player = Player(world, world, reply, shape.new_tokens)
    objective = PolicyGradient(world, player, rows, [], dapo, size=shape.prompts, seed=0)
    trainer, seconds = Trainer.start(model, stage), []
    for step in range(warmup + steps):
        _, figures = trainer.advance(objective)
        assert figures["tokens"] == shape.prompts * shape.group * reply and not trainer.idle, figures
        seconds.append((figures["time/batch_s"], figures["time/step_s"]))
        say(f"step {step + 1}: {seconds[-1][1]:.2f} s")
    generate, total = map(fmean, zip(*seconds[warmup:], strict=True))
    means = {"generate_s": generate, "train_s": total - generate, "total_s": total}
    return {**{name: round(s, 4) for name, s in means.items()}, "all_steps_s": [round(s, 2) for _, s in seconds]}


class _FixedShape:
    """A task and its format in one. Messages hold token ids, nothing stops a turn, and the reward is a checksum."""

    tools = ()
    stop_ids: tuple[int, ...] = ()

    def example(self, row: Row) -> Row:
        return row

    def opening(self, example: Row) -> Sequence[Message]:
        return [{"role": "user", "content": example["prompt"]}]

    def respond(self, example: Row, turns: Sequence[Turn]) -> Sequence[Message]:
        return [{"role": "tool", "content": example["tool"]}] if example["tool"] and len(turns) == 1 else []

    def reward(self, example: Row, turns: Sequence[Turn]) -> Reward:
        checksum = zlib.crc32(turns[-1].text.encode()) / 2**32
        return Reward(checksum, checksum)

    def demonstration(self, example: Row) -> None:
        return None

    def open(self, messages: Sequence[Message]) -> list[int]:
        return messages[0]["content"]

    def read(self, ids: Sequence[int]) -> Turn:
        return Turn(str(ids), generated_tokens=len(ids))

    def follow(self, turn_ids: Sequence[int], messages: Sequence[Message]) -> list[int]:
        return self.open(messages)
