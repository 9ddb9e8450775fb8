"""Evaluating a local model. Its weights are loaded only if the output folder does not hold the result already."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxrl_select import sharding
from jaxrl_select.chat.tokenizer import load_tokenizer
from jaxrl_select.errors import UserError
from jaxrl_select.eval import mmlu, selectbench
from jaxrl_select.eval.endings import Endings
from jaxrl_select.eval.mmlu_data import Item
from jaxrl_select.eval.results import NOTES
from jaxrl_select.eval.selectbench import Split
from jaxrl_select.experiment.models import Runtime, Setup
from jaxrl_select.experiment.weights import Weights
from jaxrl_select.model import huggingface
from jaxrl_select.tasks.selectbench import SelectBench

_EPISODES_A_SLOT = 4  # in one chunk: slots stand idle while its longest episodes end


def evaluate(setup: Setup, model: Path, data: Path, out: Path) -> dict[str, Any]:
    """SelectBench, for the model in a Hugging Face folder."""
    assert isinstance(setup.task, SelectBench)
    return on_selectbench(setup, Weights(model), selectbench.read_split(setup.task, data), out, notes={})


def on_selectbench(setup: Setup, weights: Weights, split: Split, out: Path, notes: Mapping[str, Any]) -> dict[str, Any]:
    """One greedy episode of each example. One that does not fit is refused before any is played."""
    for index, example in enumerate(split.examples.values()):
        try:
            setup.check_length(example)
        except ValueError as error:
            raise UserError(f"{split.place(index)}: {error}") from error
    runtime, limits = setup.runtime, setup.limits.model_dump(include={"max_reply_tokens", "thinking"})
    sampler = functools.cache(lambda: weights.load(runtime).sampler())
    return selectbench.evaluate(
        lambda examples: setup.play(sampler(), examples),
        split,
        out,
        _provenance(weights, runtime, notes) | limits,
        chunk=_EPISODES_A_SLOT * runtime.engine.slots * sharding.ways(runtime.mesh, "batch"),
    )


def on_mmlu(
    runtime: Runtime, weights: Weights, items: Sequence[Item], out: Path, notes: Mapping[str, Any]
) -> dict[str, Any]:
    positions = huggingface.read_config(weights.folder).max_positions

    def endings() -> Endings:
        return Endings(load_tokenizer(weights.folder), mmlu.prompt(items[0], 0), mmlu.ENDINGS, positions)

    return mmlu.evaluate(items, out, endings, lambda: weights.load(runtime), _provenance(weights, runtime, notes))


def _provenance(weights: Weights, runtime: Runtime, notes: Mapping[str, Any]) -> dict[str, Any]:
    return {"model_sha256": weights.inventory(), "dtype": runtime.dtype, NOTES: notes}
