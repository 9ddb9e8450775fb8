"""The review file, by which a person decides which trajectories the benchmark includes."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, StrictBool

from jaxrl_select.data.manifest import MANIFEST, read_manifest, verify_files
from jaxrl_select.data.prepared import EDITABLE, Splits, prepare_folder
from jaxrl_select.data.records import read_records, read_rows
from jaxrl_select.data_prep.cseg.contents import contents
from jaxrl_select.errors import UserError
from jaxrl_select.tasks.cseg.trajectory import Trajectory

REVIEW = "review.jsonl"
REJECTED = "rejected"
"""The split of benchmark trajectories that are left out, and that a review may take in."""


class _Decision(BaseModel):
    id: str
    include: StrictBool


def review_file(kept: Sequence[Trajectory], rejected: Sequence[Trajectory]) -> dict[str, Any]:
    """The field of a build that writes the file. The disputed rows come first."""

    def entry(row: Trajectory, include: bool) -> dict[str, Any]:
        shown = {"type": row.type, "question": row.question, "answer": row.answer}
        documents = [{**document.model_dump(), "number": number} for number, document in row.numbered]
        judges = (row.construction or {})["judges"]
        return {"id": row.id, "include": include, **shown, "judges": judges, "documents": documents}

    return {EDITABLE: {REVIEW: [*(entry(row, False) for row in rejected), *(entry(row, True) for row in kept)]}}


def apply_review(review: Path, out: Path) -> dict[str, Any]:
    """Copy the prepared folder that holds `review` to `out`, with the benchmark that it decides on."""
    folder = review.parent
    manifest = read_manifest(folder)
    if manifest.get("benchmark") != "cseg":
        raise UserError(f"{folder} was not made by `prepare cseg`; keep the review file in the folder that it is of")
    if out.resolve() == folder.resolve():
        raise UserError(f"{out} is the folder under review, which stays as it is; choose another folder")
    verify_files(folder, manifest["files"])
    return prepare_folder(
        out,
        "cseg",
        settings=manifest["settings"],
        sources={"review": [review], "reviewed": [folder / MANIFEST]},
        build=lambda: _reviewed(review, manifest),
    )


def _reviewed(review: Path, manifest: dict[str, Any]) -> tuple[Splits, dict[str, Any]]:
    stored = {split: [row for _, row in read_rows(review.with_name(f"{split}.jsonl"))] for split in manifest["counts"]}
    splits = {split: list(map(Trajectory.model_validate, stored[split])) for split in manifest["composition"]}
    candidates = {row.id: row for row in [*splits["test"], *splits.get(REJECTED, [])]}
    before = {row.id for row in splits["test"]}

    def decision(row: dict[str, Any]) -> tuple[str, bool]:
        decided = _Decision.model_validate(row)
        if decided.id not in candidates:
            raise ValueError(f"the id {decided.id!r:.60} is not in the benchmark of {review.parent}")
        for name in ("type", "question", "answer"):
            if name in row and row[name] != getattr(candidates[decided.id], name):
                raise ValueError(f'its {name} has been changed, and a review can change only "include"')
        return decided.id, decided.include

    decisions = dict(read_records(review, decision))
    if undecided := sorted(candidates.keys() - decisions.keys()):
        raise UserError(
            f"{review} has no line for {len(undecided)} trajectories, such as {undecided[0]}; "
            'to leave one out, keep its line and set "include" to false'
        )
    splits["test"] = [candidates[id_] for id_ in sorted(candidates) if decisions[id_]]
    splits[REJECTED] = [candidates[id_] for id_ in sorted(candidates) if not decisions[id_]]
    if not splits["test"]:
        raise UserError(f"{review} includes no trajectory")

    stored |= {split: [row.row() for row in splits[split]] for split in ("test", REJECTED)}
    changes = Counter(include for id_, include in decisions.items() if include != (id_ in before))
    fields = {
        **{name: manifest[name] for name in ("skipped", "bases", "missing", "cells")},
        **review_file(splits["test"], splits[REJECTED]),
        "review": {"taken in": changes[True], "left out": changes[False]},
        **contents({split: rows for split, rows in splits.items() if rows}),
    }
    return {split: rows for split, rows in stored.items() if rows}, fields
