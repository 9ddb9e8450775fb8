"""Supervised fine-tuning on a task's demonstrations."""

from collections.abc import Sequence

import numpy as np

from jaxrl_select.chat.template import ChatFormat
from jaxrl_select.chat.types import Message
from jaxrl_select.data.stream import Order, shuffled
from jaxrl_select.engine import scoring
from jaxrl_select.errors import UserError
from jaxrl_select.handle import Model
from jaxrl_select.tasks.protocol import Task
from jaxrl_select.train.losses import cross_entropy
from jaxrl_select.train.objective import Batch, Cursor, Figures, Row


class Supervised:
    """Cross-entropy on the assistant's tokens. Examples that have no demonstration are passed over, and counted."""

    def __init__(
        self,
        task: Task,
        chat: ChatFormat,
        train: Sequence[Row],
        validation: Sequence[Row],
        *,
        size: int,
        seed: int,
        order: Order = shuffled,
    ):
        self._task, self._chat, self._validation, self._size = task, chat, validation, size
        if not any(map(self._demonstration, train)):
            raise UserError("the task has a demonstration for no training example, so there is nothing to imitate")
        self._train, self._stream = train, order(train, seed)

    @property
    def examples(self) -> int:
        return sum(bool(self._demonstration(row)) for row in self._train)

    def batch(self, model: Model, cursor: Cursor) -> Batch:
        first = position = int(cursor.get("position", 0))
        readouts: list[scoring.Readout] = []
        while len(readouts) < self._size:
            readouts += self._readouts([self._stream[position]])
            position += 1
        return Batch(readouts, cross_entropy, {"position": position}, {"skipped": position - first - self._size})

    def validate(self, model: Model) -> Figures:
        if not (readouts := self._readouts(self._validation)):
            return {}
        logprobs = scoring.read(model.config, model.params, readouts, scoring.LogProbabilities(), model.settings)
        return {"loss": -float(np.concatenate(logprobs).mean())}

    def _demonstration(self, row: Row) -> Sequence[Message] | None:
        return self._task.demonstration(self._task.example(row))

    def _readouts(self, rows: Sequence[Row]) -> list[scoring.Readout]:
        conversations = filter(None, map(self._demonstration, rows))
        return [scoring.Readout.predicting(*self._chat.encode(messages)) for messages in conversations]
