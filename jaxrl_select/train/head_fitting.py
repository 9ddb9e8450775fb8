"""Fitting the classifier's heads while the decoder stands still: to begin with, and to calibrate them at the end."""

import dataclasses
from collections.abc import Mapping, Sequence

import jax
import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from jaxrl_select.engine import scoring
from jaxrl_select.handle import Model
from jaxrl_select.model import class_heads, heads
from jaxrl_select.model.config import ModelConfig
from jaxrl_select.model.params import CLASS_BIAS, CLASS_WEIGHT, Params
from jaxrl_select.tasks.cseg.hierarchy import CELLS, NODES, Verdicts
from jaxrl_select.tasks.cseg.sheet import CLASSES, Sheet
from jaxrl_select.train.classification import TRAINED_CLASSES, UNKNOWN
from jaxrl_select.train.classifier import COLUMNS, node_logits

_INVERSE_PENALTY = 0.005  # small weights, so that the first updates of the decoder do not throw the logits about
_TEMPERATURES = (0.25, 8.0)


def probed(model: Model, readouts: Sequence[scoring.Readout]) -> Model:
    """The model with heads from logistic regressions on its hidden states.

    Under heads that know nothing, the first updates wreck what the decoder knows (Kumar et al., arXiv 2202.10054).
    """
    states = np.concatenate(scoring.read(model.config, model.params, readouts, _features, model.settings))
    truth = np.concatenate([readout.data["truth"] for readout in readouts])
    weight, bias = np.zeros((len(TRAINED_CLASSES), states.shape[1])), np.zeros(len(TRAINED_CLASSES))
    for columns in [*COLUMNS.values(), *([hint] for hint in range(len(CELLS), len(TRAINED_CLASSES)))]:
        known = truth[:, columns[0]] != UNKNOWN
        x, y = states[known], truth[known][:, columns]
        labels = y.argmax(1) if len(columns) > 1 else y[:, 0]
        if len(set(labels)) == max(len(columns), 2):  # a head that has not seen all its answers begins at 0
            mean, spread = x.mean(0), x.std(0) + 1e-3 * x.std() + 1e-9
            fit = LogisticRegression(C=_INVERSE_PENALTY, max_iter=500).fit((x - mean) / spread, labels)
            rows = columns[-len(fit.coef_) :]  # of two answers, the first keeps the logit 0
            weight[rows] = fit.coef_ / spread
            bias[rows] = fit.intercept_ - weight[rows] @ mean
    return _with_rows(model.with_classes(TRAINED_CLASSES), {CLASS_WEIGHT: weight, CLASS_BIAS: bias})


def calibrated(model: Model, sheets: Sequence[Sheet], gold: Sequence[Verdicts]) -> tuple[Model, dict[str, object]]:
    """The model with the 15 logits alone, each node's divided by a temperature. No verdict changes.

    Returns:
        Also, by node, its temperature and the mean log loss of the held-out `sheets` before and after.
    """
    model = model.with_classes(CLASSES)
    logits, divisors, report = np.array(node_logits(model, sheets)), np.ones(len(CLASSES)), dict[str, object]()
    for node, columns in COLUMNS.items():
        if reached := [i for i, path in enumerate(gold) if node in path]:
            figures = _temperature(logits[reached][:, columns], [NODES[node].index(gold[i][node]) for i in reached])
            report[node], divisors[columns] = figures, figures["temperature"]
    rows = {name: (np.asarray(model.params["head"][name]).T / divisors).T for name in (CLASS_WEIGHT, CLASS_BIAS)}
    return _with_rows(model, rows), report


def _temperature(logits: np.ndarray, right: Sequence[int]) -> dict[str, float]:
    # Platt's smoothing: a node that happens to make no error here is not taken to be infallible.
    (count, choices), doubt = logits.shape, 1 / (len(right) + 2)
    exact = np.eye(choices)[right]
    smoothed = exact * (1 - doubt) + (1 - exact) * doubt / (choices - 1)

    def log_loss(temperature: float, target: np.ndarray = exact) -> float:
        return float(-np.sum(target * log_softmax(logits / temperature, axis=1)) / count)

    best = float(minimize_scalar(log_loss, bounds=_TEMPERATURES, args=(smoothed,), method="bounded").x)
    return {"examples": count, "temperature": best, "log_loss_before": log_loss(1), "log_loss_after": log_loss(best)}


def _with_rows(model: Model, rows: Mapping[str, np.ndarray]) -> Model:
    return dataclasses.replace(model, params=class_heads.attach(model.config, model.params, rows))


def _features(config: ModelConfig, params: Params, hidden: jax.Array, data: scoring.Data) -> jax.Array:
    return heads.features(config, params, hidden.astype("float32"))
