"""What a manifest says about a folder's trajectories, and how that is printed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxrl_select.data.prepared import describe
from jaxrl_select.data_prep.cseg.audit import audit, describe_audit
from jaxrl_select.tasks.cseg.hierarchy import TYPES
from jaxrl_select.tasks.cseg.trajectory import Trajectory


def contents(splits: Mapping[str, Sequence[Trajectory]]) -> dict[str, Any]:
    """The manifest's `composition` and `audit`."""
    audited = {"test": splits.get("test", []), "train": [*splits.get("train", []), *splits.get("validation", [])]}
    return {"composition": {split: _composition(rows) for split, rows in splits.items()}, "audit": audit(audited)}


def describe_cseg(out: Path, manifest: Mapping[str, Any]) -> Iterator[str]:
    yield from describe(out, manifest)
    composition = manifest["composition"]
    yield f"routing: {manifest['settings']['routing']}"
    yield "bases: " + ", ".join(f"{found['bases']} {split}" for split, found in composition.items())
    if truncated := sum(found["truncated_pools"] for found in composition.values()):
        yield f"{truncated} pools lost documents to the token budget"
    if unchecked := manifest["bases"]["without_reference"]:
        yield f"{unchecked} bases had no reference answer, and so no outcome check"
    for split, count in manifest["missing"].items():
        yield f"{split} is {count} short of its size"
    if review := manifest.get("review"):
        yield "review: " + ", ".join(f"{count} {outcome}" for outcome, count in review.items())
    yield from describe_audit(manifest["audit"])


def _composition(rows: Sequence[Trajectory]) -> dict[str, Any]:
    notes = [row.construction or {} for row in rows]
    types = Counter(row.type for row in rows)
    labels: dict[tuple[str, str], set[str | None]] = {}
    for row in rows:
        labels.setdefault((row.question, row.answer), set()).add(row.type)
    return {
        "bases": len({note["base"] for note in notes}),
        "pools": len({note["pool"] for note in notes}),
        "truncated_pools": len({note["pool"] for note in notes if note["removed"]}),
        "fewest_documents": min((len(row.documents) for row in rows), default=0),
        "types": {type_: types[type_] for type_ in TYPES if types[type_]},
        "answers_of_several_types": sum(len(found) > 1 for found in labels.values()),
    }
