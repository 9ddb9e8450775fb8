"""Balanced node accuracy: the mean recall over (node, verdict) cells, where each node is asked on its own."""

from collections.abc import Collection, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from jaxrl_select.eval import statistics


def balanced(recalls: Mapping[str, float]) -> dict[str, float]:
    """From the recall of each cell that has examples, named `node:verdict`."""
    return {"balanced_accuracy": fmean(recalls.values()), "commonest_verdict_accuracy": _constant(recalls)}


def summarise(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Rows have a `cell`, a `pool` and the `verdict` given, which is None, and wrong, if it could not be read."""
    cells, cell_of = np.unique([row["cell"] for row in rows], return_inverse=True)
    pools, pool_of = np.unique([row["pool"] for row in rows], return_inverse=True)
    asked, right = np.zeros((2, len(pools), len(cells)))
    np.add.at(asked, (pool_of, cell_of), 1)
    np.add.at(right, (pool_of, cell_of), [row["verdict"] == row["cell"].partition(":")[2] for row in rows])
    recalls = dict(zip(cells.tolist(), (right.sum(0) / asked.sum(0)).tolist(), strict=True))
    return {
        "n": len(rows),
        "pools": len(pools),
        "unreadable": sum(row["verdict"] is None for row in rows),
        "accuracy": float(right.sum() / len(rows)),
        **balanced(recalls),
        "balanced_accuracy_interval": _interval(asked, right),
        "recall": recalls,
        "examples": dict(zip(recalls, asked.sum(0).astype(int).tolist(), strict=True)),
    }


def _constant(cells: Collection[str]) -> float:
    """Always giving a node's commonest verdict recalls one of its cells in full, and none of the others."""
    return len({cell.partition(":")[0] for cell in cells}) / len(cells)


def _interval(asked: np.ndarray, right: np.ndarray) -> list[float]:
    """Rubin's Bayesian bootstrap over pools, whose nodes are not independent. Counts are [pools, cells].

    It weighs pools where the plain bootstrap draws them, so no resample lacks a rare cell.
    """
    weights = np.random.default_rng(statistics.SEED).exponential(size=(statistics.RESAMPLES, len(asked)))
    means = (weights @ right / (weights @ asked)).mean(axis=1)
    return np.quantile(means, [(1 - statistics.CONFIDENCE) / 2, (1 + statistics.CONFIDENCE) / 2]).tolist()
