"""A two-turn task over raw token ids, and the settings to train a tiny model on it."""

import json

import jax
import numpy as np

from jaxrl_select.chat.local import Player
from jaxrl_select.chat.types import Turn
from jaxrl_select.configs import base
from jaxrl_select.tasks.protocol import Reward
from jaxrl_select.train import loop
from jaxrl_select.train.policy_gradient import PolicyGradient
from jaxrl_select.train.settings import DapoSettings, LoggingSettings, StageSettings


def low_ids(row, ids):
    return Reward(float(ids[0] < 48), float(ids[0] < 48), {"first": ids[0]})


class Toy:
    """The task and its format. `judge(row, ids of the last turn)` gives the reward."""

    tools = ()

    def __init__(self, judge=low_ids, stop_ids=()):
        self.judge, self.stop_ids, self.seen = judge, tuple(stop_ids), []

    def example(self, row):
        return row

    def opening(self, row):
        self.seen.append(row["id"])
        return [{"role": "user", "content": row["prompt"]}]

    def respond(self, row, turns):
        return [{"role": "tool", "content": row["tool"]}] if len(turns) == 1 and row["tool"] else []

    def reward(self, row, turns):
        return self.judge(row, json.loads(turns[-1].text))

    def open(self, messages):
        return messages[0]["content"]

    def read(self, ids):
        return Turn(json.dumps(ids), generated_tokens=len(ids), finished=ids[-1] in self.stop_ids)

    def follow(self, turn_ids, messages):
        return self.open(messages)


def rows(count, prompt=(6, 7), tool=(4, 5)):
    rng = np.random.default_rng(0)

    def draw(lengths):
        return rng.integers(0, 96, rng.integers(*lengths)).tolist()

    return [{"id": i, "prompt": draw(prompt), "tool": draw(tool)} for i in range(count)]


def stage(**changes):
    defaults = {name: base.get_config().train[name] for name in StageSettings.model_fields}
    return StageSettings(**defaults | {"batch": 2, "learning_rate": 1e-3, "warmup_steps": 2} | changes)


def objective(task=None, train=None, *, size=2, turn=2, seed=0, reference=None, **dapo):
    task, train = task or Toy(), train or rows(6)
    settings = DapoSettings(**{**base.get_config().dapo, "group": 4, **dapo})
    player = Player(task, task, 2 * turn, turn)
    return PolicyGradient(task, player, train, train[:2], settings, size=size, seed=seed, reference=reference)


def fit(model, objective, folder, settings, **logging):
    """Trains, and returns the rows of metrics.jsonl."""
    logging = LoggingSettings(**{**base.get_config().logging, "validate_every": 0, **logging})
    loop.train(model, objective, settings, logging, stage="train", logs=folder, checkpoints=folder / "checkpoints")
    return metrics(folder)


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def untimed(rows):
    return [{name: value for name, value in row.items() if not name.startswith("time/")} for row in rows]


def flat(tree):
    return np.concatenate([np.array(leaf).ravel() for leaf in jax.tree.leaves(tree)])
