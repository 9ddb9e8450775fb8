"""Shortcut audits: how well labels can be predicted from features that should say nothing about them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

_FOLDS = 5
_DIGITS = 4


@dataclass(frozen=True)
class Shortcut:
    """Shares of `n` items, each predicted by a model that saw no item of its group.

    Attributes:
        baseline: The share of the commonest label, which is the accuracy of always giving it.
        balanced_accuracy: The mean recall over labels. Without a shortcut it is `1 / labels`, however skewed they are.
    """

    n: int
    labels: int
    baseline: float
    accuracy: float
    balanced_accuracy: float

    def __str__(self) -> str:
        return (
            f"{self.accuracy:.1%} right, against {self.baseline:.1%} for the commonest label "
            f"(balanced: {self.balanced_accuracy:.1%} against {1 / self.labels:.1%}; n = {self.n})"
        )


def predictability(
    features: Sequence[Any], labels: Sequence[Hashable], groups: Sequence[Hashable], *, model: Any = None
) -> Shortcut | None:
    """Cross-validate a model by group. None if there is only one label or one group, and so nothing to measure.

    Args:
        features: For each item, a row of numbers, or whatever else `model` takes, such as a text.
        groups: Items that are not independent, such as the spans of one example, share a group.
        model: A scikit-learn classifier or pipeline. The default is a shallow decision tree, which finds thresholds
            and their interactions, and gives the same figures on any machine.
    """
    from sklearn.base import clone
    from sklearn.tree import DecisionTreeClassifier

    truth, group = _codes(labels), _codes(groups)
    if not truth.any() or not group.any():
        return None
    if model is None:
        model = DecisionTreeClassifier(max_depth=6, min_samples_leaf=20, random_state=0)
    predicted = np.empty_like(truth)
    for fold in np.unique(group % _FOLDS):
        held, seen = np.flatnonzero(group % _FOLDS == fold), np.flatnonzero(group % _FOLDS != fold)
        if len(np.unique(truth[seen])) == 1:  # most classifiers refuse a single label
            predicted[held] = truth[seen[0]]
        else:
            fitted = clone(model).fit([features[i] for i in seen.tolist()], truth[seen])
            predicted[held] = fitted.predict([features[i] for i in held.tolist()])
    right, sizes = predicted == truth, np.bincount(truth)
    shares = (sizes.max() / len(truth), right.mean(), (np.bincount(truth, weights=right) / sizes).mean())
    return Shortcut(len(truth), len(sizes), *(round(float(share), _DIGITS) for share in shares))


def _codes(values: Sequence[Hashable]) -> np.ndarray:
    """Integers from 0, in order of first appearance."""
    codes: dict[Hashable, int] = {}
    return np.array([codes.setdefault(value, len(codes)) for value in values], dtype=int)
