"""A model with random weights and a tokenizer of its own, for runs that may download nothing."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from jaxrl_select import sharding
from jaxrl_select.chat.scratch_tokenizer import train_tokenizer
from jaxrl_select.data.folders import new_folder
from jaxrl_select.data.records import write_json
from jaxrl_select.model import huggingface, params
from jaxrl_select.model.config import from_hugging_face


def make_model(raw: Mapping[str, Any], texts: Iterable[str], seed: int, out: Path) -> None:
    """Writes a Hugging Face folder for the config `raw`, with a tokenizer learnt from `texts`."""
    config = from_hugging_face(raw)
    with new_folder(out) as draft:
        write_json(draft / "config.json", raw)
        train_tokenizer(texts, draft, vocab_size=config.vocab_size)
        huggingface.write_new(config, params.initialise(config, sharding.make_mesh(), seed), draft)
