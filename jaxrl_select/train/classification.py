"""Training the classifier: cross-entropy on the nodes that each gold path visits."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxrl_select.data.stream import clustered
from jaxrl_select.engine import scoring
from jaxrl_select.handle import Model
from jaxrl_select.model import heads
from jaxrl_select.model.config import ModelConfig
from jaxrl_select.model.params import Params
from jaxrl_select.tasks.cseg import Routing, Trajectory
from jaxrl_select.tasks.cseg.hierarchy import CELLS, NODES, TYPE_LABELS
from jaxrl_select.tasks.cseg.hints import HINTS, hints
from jaxrl_select.tasks.cseg.rules import facts_of
from jaxrl_select.tasks.cseg.sheet import CLASSES, SheetWriter
from jaxrl_select.train.classifier import COLUMNS, judgment_of, node_logits
from jaxrl_select.train.losses import Sums
from jaxrl_select.train.objective import Batch, Cursor, Figures

TRAINED_CLASSES = (*CLASSES, *HINTS)
UNKNOWN = -1
"""In a position's `truth`, which has 1 or 0 for each logit that is trained there."""


@dataclass(frozen=True)
class NodeLoss:
    """A softmax over each node's verdicts, and a sigmoid for each hint."""

    hint_weight: float

    def __call__(self, config: ModelConfig, params: Params, hidden: jax.Array, data: scoring.Data) -> Sums:
        logits, known = heads.class_logits(config, params, hidden), data["mask"][..., None] & (data["truth"] != UNKNOWN)
        true, nodes, figures = known & (data["truth"] == 1), jnp.zeros(()), {}
        for node, columns in COLUMNS.items():
            own, gold = logits[..., columns], true[..., columns]
            nodes -= jnp.sum(jax.nn.log_softmax(own), where=gold)
            figures[f"errors/{node}"] = jnp.sum(own.argmax(-1) != gold.argmax(-1), where=gold.any(-1))
        logits, true, known = (array[..., len(CELLS) :] for array in (logits, true, known))
        hinted = jnp.sum(optax.sigmoid_binary_cross_entropy(logits, true), where=known)
        if self.hint_weight:
            wrong = jnp.sum((logits > 0) != true, axis=(0, 1), where=known)
            figures |= {f"errors/{name}": wrong[i] for i, name in enumerate(HINTS)}
        return nodes + self.hint_weight * hinted, {"node_loss": nodes, **figures}


class Classification:
    """Each batch is `size` labelled trajectories. Those of one pool are neighbours, and so share it."""

    def __init__(
        self,
        writer: SheetWriter,
        routing: Routing,
        train: Sequence[Trajectory],
        validation: Sequence[Trajectory],
        *,
        size: int,
        seed: int,
        hint_weight: float,
    ):
        self._writer, self._routing, self._validation, self._size = writer, routing, validation, size
        self._stream, self._loss = clustered(train, [(each.pool,) for each in train], seed), NodeLoss(hint_weight)

    def batch(self, model: Model, cursor: Cursor) -> Batch:
        first = int(cursor.get("position", 0))
        readouts = self.readouts(self._stream[i] for i in range(first, first + self._size))
        return Batch(readouts, self._loss, {"position": first + self._size}, {}, count=self._size)

    def validate(self, model: Model) -> Figures:
        """Accuracy of the label, and at each node on the gold paths."""
        right = defaultdict(list)
        sheets = list(map(self._writer.write, self._validation))
        for trajectory, logits in zip(self._validation, node_logits(model, sheets), strict=True):
            right["exact_accuracy"].append(
                judgment_of(logits, self._routing).label == TYPE_LABELS[str(trajectory.type)]
            )
            for node, verdict in self._routing.gold(str(trajectory.type)).items():
                right[f"accuracy/{node}"].append(NODES[node][logits[COLUMNS[node]].argmax()] == verdict)
        return {name: fmean(values) for name, values in right.items()}

    def readouts(self, trajectories: Iterable[Trajectory]) -> list[scoring.Readout]:
        """A hint on a line that several of them share is given once."""
        readouts, given = [], set()
        for trajectory in trajectories:
            sheet = self._writer.write(trajectory)
            truth: dict[int, np.ndarray] = defaultdict(lambda: np.full(len(TRAINED_CLASSES), UNKNOWN, np.int8))
            for node, verdict in self._routing.gold(str(trajectory.type)).items():
                truth[sheet.nodes[node]][COLUMNS[node]] = [each == verdict for each in NODES[node]]
            if self._loss.hint_weight and (facts := facts_of(trajectory)):
                for position, found in hints(facts, sheet):
                    if (prefix := hash(tuple(sheet.tokens[: position + 1]))) not in given:
                        given.add(prefix)
                        truth[position][list(map(TRAINED_CLASSES.index, found))] = list(found.values())
            readouts.append(
                scoring.Readout(sheet.tokens, np.array(list(truth)), {"truth": np.stack([*truth.values()])})
            )
        return readouts
