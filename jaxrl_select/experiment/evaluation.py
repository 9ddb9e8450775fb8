"""Evaluating a local model on SelectBench."""

import functools
import itertools
from pathlib import Path
from typing import Any

from jaxrl_select.data.records import read_rows
from jaxrl_select.eval import selectbench
from jaxrl_select.experiment.models import Setup, inventory
from jaxrl_select.tasks.selectbench import SelectBench


def evaluate(setup: Setup, model: Path, data: Path, out: Path, limit: int | None = None) -> dict[str, Any]:
    """Greedy episodes of the model in a folder. If `out` holds this very evaluation already, no weight is loaded."""
    assert isinstance(setup.task, SelectBench)
    examples = selectbench.load_examples(data, setup.task, limit)
    setup.check(itertools.islice(read_rows(selectbench.examples_file(data)), len(examples)))
    provenance = {
        "model_sha256": inventory(model),
        "dtype": setup.runtime.dtype,
        "temperature": 0.0,
        **setup.limits.model_dump(exclude={"max_prompt_tokens"}),
    }
    play = functools.partial(setup.play, model)
    return selectbench.evaluate(play, setup.task, data, out, provenance=provenance, limit=limit)
