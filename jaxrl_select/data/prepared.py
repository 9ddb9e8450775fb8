"""What every `prepare` command does with its folder: build it once, recognise it afterwards, and describe it."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from jaxrl_select.data.manifest import MANIFEST, read_manifest, verify_files, write_manifest
from jaxrl_select.data.records import sha256, write_jsonl
from jaxrl_select.data.shards import write_shards
from jaxrl_select.errors import UserError

SPLITS = ("train", "validation", "test")
Splits: TypeAlias = Mapping[str, Sequence[dict[str, Any]]]

EDITABLE = "editable"
"""A field of a build with the rows of files, by name, that are there to be edited. The manifest leaves them out."""

_UNFINISHED = ".unfinished"  # tells the splits of an interrupted run from a user's own files


def prepare_folder(
    out: Path,
    benchmark: str,
    *,
    settings: Mapping[str, Any],
    sources: Mapping[str, Sequence[Path]],
    build: Callable[[], tuple[Splits, Mapping[str, Any]]],
) -> dict[str, Any]:
    """The manifest of `out`, which is built unless it is finished. A folder built from other inputs is refused.

    Args:
        settings: With `sources`, all that the output depends on, as JSON. One that a stored manifest lacks reads as
            None there, so a new setting whose default is None leaves older folders valid.
        sources: The input files by role. They are recorded without their folders, so that the bytes are the same on
            any machine.
        build: Returns the rows of each split, and further fields of the manifest. Among those is `skipped`, which
            counts by reason the rows that were left out.
    """
    outputs = {(out / f"{split}.jsonl").resolve() for split in SPLITS}
    for path in (path for paths in sources.values() for path in paths):
        if path.resolve() in outputs:
            raise UserError(f"preparing into {out} would overwrite the source {path}; choose another folder")
    identity = {
        "benchmark": benchmark,
        "settings": json.loads(json.dumps(settings)),  # as it will be read back: a tuple is a list
        "sources": {
            role: [{"name": path.name, "sha256": sha256(path)} for path in paths] for role, paths in sources.items()
        },
    }
    if (out / MANIFEST).exists():
        return _finished(out, identity)
    if out.exists() and not out.is_dir():
        raise UserError(f"cannot write to {out}: it is a file")
    _refuse_to_replace(out, (f"{split}.jsonl" for split in SPLITS))

    splits, built = build()
    fields = dict(built)
    editable = fields.pop(EDITABLE, {})
    _refuse_to_replace(out, [*(f"{split}.jsonl" for split in splits), *editable])
    counts = {split: len(rows) for split, rows in splits.items()}
    summary = {"counts": counts, **fields, "skipped": dict(sorted(fields["skipped"].items()))}
    try:
        out.mkdir(parents=True, exist_ok=True)
        (out / _UNFINISHED).touch()
        for name, rows in editable.items():
            write_jsonl(out / name, rows)
        manifest = write_manifest(out, _write_splits(out, splits), {**identity, **summary})
        (out / _UNFINISHED).unlink()
        return manifest
    except OSError as error:
        raise UserError(f"cannot write to {out}: {error.strerror or error}") from error


def describe(out: Path, manifest: Mapping[str, Any]) -> Iterator[str]:
    """Lines for the terminal: the size of each split, and why rows were left out."""
    yield f"{out}: {', '.join(f'{count} {split}' for split, count in manifest['counts'].items())}"
    for reason, count in manifest["skipped"].items():
        yield f"skipped {count}: {reason}"


def list_skips(skipped: Mapping[str, int]) -> str:
    """The reasons on one line, the commonest first, for an error that says why too few rows remain."""
    ordered = sorted(skipped.items(), key=lambda item: (-item[1], item[0]))
    return "; ".join(f"{reason}: {count}" for reason, count in ordered) or "none"


def _refuse_to_replace(out: Path, names: Iterable[str]) -> None:
    if not (out / _UNFINISHED).exists() and (taken := [name for name in names if (out / name).exists()]):
        raise UserError(f"{out / taken[0]} exists, and no {MANIFEST} says what made it; choose another folder")


def _write_splits(out: Path, splits: Splits) -> list[Path]:
    files = []
    for split, rows in splits.items():
        write_jsonl(out / f"{split}.jsonl", rows)
        files += [out / f"{split}.jsonl", *write_shards(out, split, rows)]
    return files


def _finished(out: Path, identity: Mapping[str, Any]) -> dict[str, Any]:
    manifest = read_manifest(out)
    if manifest.get("benchmark") != identity["benchmark"]:
        raise UserError(f"{out} holds another benchmark; choose another folder")
    differences = [
        f"{name} was {before} and is now {value}"
        for name, value in identity["settings"].items()
        if (before := manifest.get("settings", {}).get(name)) != value
    ]
    for role, now in identity["sources"].items():
        before = manifest.get("sources", {}).get(role, [])
        if [file["sha256"] for file in before] != [file["sha256"] for file in now]:
            differences.append(f"the {role} files were {_names(before)} and are now {_names(now)}")
    if differences:
        raise UserError(f"{out} was prepared differently: {'; '.join(differences)}. Choose another folder")
    verify_files(out, manifest["files"])
    return manifest


def _names(files: Sequence[Mapping[str, str]]) -> str:
    return ", ".join(f"{file['name']} (SHA-256 {file['sha256'][:8]})" for file in files) or "none"
