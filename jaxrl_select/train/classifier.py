"""The grader that reads every node's verdict in one forward pass."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from scipy.special import softmax

from jaxrl_select.engine import scoring
from jaxrl_select.handle import Model
from jaxrl_select.model import heads
from jaxrl_select.model.config import ModelConfig
from jaxrl_select.model.params import Params
from jaxrl_select.tasks.cseg import PAPER, Citations, Judgment, Routing, Trajectory
from jaxrl_select.tasks.cseg.hierarchy import CELLS, NODES
from jaxrl_select.tasks.cseg.sheet import Sheet, SheetWriter

COLUMNS = {node: [CELLS.index((node, verdict)) for verdict in verdicts] for node, verdicts in NODES.items()}
"""Each node's logits. A classifier's are in the order of `CELLS`, and any that only training needs follow them."""


class ClassifierGrader:
    """The path follows each node's likeliest verdict.

    Args:
        load: Called when the first trajectory is graded.
        describe: What identifies the model, without loading it.
        blind: Whether it is a control that was trained without documents, and so is shown none.
    """

    def __init__(
        self,
        load: Callable[[], Model],
        describe: Callable[[], Mapping[str, Any]] = dict,
        routing: Routing = PAPER,
        citations: Citations | None = None,
        *,
        blind: bool = False,
    ):
        self.routing, self._load, self._describe, self._citations = routing, load, describe, citations
        self._hidden: dict[str, Any] = {"documents": ()} if blind else {}

    @functools.cached_property
    def identity(self) -> Mapping[str, Any]:
        return {"grader": "classifier", **self._describe()}

    def grade(self, trajectories: Sequence[Trajectory]) -> list[Judgment]:
        if not trajectories:
            return []
        model, writer = self._loaded
        sheets = [writer.write(each.model_copy(update=self._hidden)) for each in trajectories]
        limit = model.config.max_positions
        logits = iter(node_logits(model, [sheet for sheet in sheets if len(sheet.tokens) <= limit]))
        return [
            judgment_of(next(logits), self.routing)
            if len(sheet.tokens) <= limit
            else Judgment.along(self.routing, {}, failure=f"too long: {len(sheet.tokens)} tokens, of at most {limit}")
            for sheet in sheets
        ]

    @functools.cached_property
    def _loaded(self) -> tuple[Model, SheetWriter]:
        model = self._load()
        return model, SheetWriter(model.tokenizer, self._citations)


def node_logits(model: Model, sheets: Sequence[Sheet]) -> list[np.ndarray]:
    """For each sheet a logit for each cell, read at its node's word."""
    readouts = [scoring.Readout(sheet.tokens, np.array(list(sheet.nodes.values()))) for sheet in sheets]
    rows = [list(NODES).index(node) for node, _ in CELLS]
    read = scoring.read(model.config, model.params, readouts, _class_logits, model.settings)
    return [logits[rows, range(len(CELLS))].astype(float) for logits in read]


def judgment_of(logits: np.ndarray, routing: Routing) -> Judgment:
    if not np.isfinite(logits).all():
        return Judgment.along(routing, {}, failure="not finite: the classifier's logits overflowed")
    chances = {node: dict(zip(NODES[node], softmax(logits[at]).tolist(), strict=True)) for node, at in COLUMNS.items()}
    verdicts = {node: max(each, key=each.__getitem__) for node, each in chances.items()}
    return Judgment.along(routing, verdicts, probabilities=chances)


def _class_logits(config: ModelConfig, params: Params, hidden: jax.Array, data: scoring.Data) -> jax.Array:
    return heads.class_logits(config, params, hidden)
