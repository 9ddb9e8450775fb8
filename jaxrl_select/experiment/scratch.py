"""A model with random weights and a tokenizer of its own, for runs that may download nothing."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxrl_select import sharding
from jaxrl_select.chat.scratch_tokenizer import train_tokenizer
from jaxrl_select.data.folders import new_folder
from jaxrl_select.data.records import write_json
from jaxrl_select.model import huggingface, params
from jaxrl_select.model.config import from_hugging_face
from jaxrl_select.tasks.protocol import Task
from jaxrl_select.train.objective import Row


def make_model(raw: Mapping[str, Any], task: Task, rows: Sequence[Row], seed: int, out: Path) -> None:
    """Writes a Hugging Face folder for the config `raw`, with a tokenizer learnt from the training rows."""
    config = from_hugging_face(raw)
    with new_folder(out) as draft:
        write_json(draft / "config.json", raw)
        train_tokenizer(_texts(task, rows), draft, vocab_size=config.vocab_size)
        huggingface.write_new(config, params.initialise(config, sharding.make_mesh(), seed), draft)


def _texts(task: Task, rows: Sequence[Row]) -> Iterator[str]:
    tools = json.dumps(list(task.tools))
    for row in rows:
        yield tools
        yield from (value for key, value in row.items() if key != "id" and isinstance(value, str))
        yield from (message["content"] for message in task.opening(task.example(row)))
