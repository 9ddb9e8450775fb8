"""The audits of a finished SelectBench set, as its manifest records them and the command prints them."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from jaxrl_select.data_prep.leakage import HeldOut, describe_audit
from jaxrl_select.data_prep.shortcuts import Shortcut, predictability
from jaxrl_select.data_prep.wordings import Kind
from jaxrl_select.tasks.selectbench.example import Example


def audit(splits: Mapping[str, Sequence[Example]]) -> dict[str, Any]:
    """The manifest's `leakage` and `shortcuts`, from the examples alone."""
    if "train" not in splits:
        return {"leakage": {}, "shortcuts": {"test": span_shortcuts(splits["test"])}}
    training = [*splits["train"], *splits["validation"]]
    return {
        "leakage": {
            "test": HeldOut(splits["test"]).audit(training),
            "validation": HeldOut(splits["validation"]).audit(splits["train"]),
        },
        "shortcuts": {"training": span_shortcuts(training), "test": span_shortcuts(splits["test"])},
    }


def span_shortcuts(examples: Sequence[Example]) -> dict[str, Any]:
    """How well a span's position, its length, and both tell evidence from the rest. Empty without spans of each."""
    position, length, trusted, groups = [], [], [], []
    for number, example in enumerate(examples):
        sizes = [len(span.text) for span in example.spans]
        total = max(sum(sizes), 1)
        for index, span in enumerate(example.spans):
            position.append([index, len(sizes) - 1 - index])
            length.append([sizes[index], len(span.text.split()), sizes[index] * len(sizes) / total])
            trusted.append(span.kind == Kind.EVIDENCE)
            groups.append(number)
    both = [[*left, *right] for left, right in zip(position, length, strict=True)]
    features: dict[str, Sequence[Any]] = {"position": position, "length": length, "position_and_length": both}
    found = {name: predictability(rows, trusted, groups) for name, rows in features.items()}
    return {name: dataclasses.asdict(shortcut) for name, shortcut in found.items() if shortcut}


def describe_audits(manifest: Mapping[str, Any]) -> Iterator[str]:
    """Lines for the terminal. A folder from release 0.1 has no audits."""
    for split, found in manifest.get("leakage", {}).items():
        yield f"leakage from {split} into training: {describe_audit(found)}"
    for split, found in manifest.get("shortcuts", {}).items():
        if found:
            yield f"evidence told by position and length alone, in {split}: {Shortcut(**found['position_and_length'])}"
