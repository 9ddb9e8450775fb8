"""The manifest of a prepared folder. It is written last, so a folder that has one is finished."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from jaxrl_select.data.records import read_json, sha256, write_json
from jaxrl_select.errors import UserError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


def write_manifest(folder: Path, files: Iterable[Path], fields: Mapping[str, Any]) -> dict[str, Any]:
    """Finish `folder` with `fields` and the SHA-256 of each of `files`, and return the manifest."""
    inventory = {file.relative_to(folder).as_posix(): sha256(file) for file in sorted(files)}
    manifest = {"format_version": FORMAT_VERSION, **fields, "files": inventory}
    write_json(folder / MANIFEST, manifest)
    return manifest


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not path.is_file():
        raise UserError(f"{folder} has no {MANIFEST}; make the folder, or finish it, with `jaxrl-select prepare`")
    manifest = read_json(path)
    if not isinstance(manifest, dict) or not {"format_version", "files"} <= manifest.keys():
        raise UserError(f"{path} was not written by `jaxrl-select prepare`")
    if manifest["format_version"] != FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {manifest['format_version']}, and this release reads version "
            f"{FORMAT_VERSION}; prepare the data again, in a new folder"
        )
    return manifest


def verify_files(folder: Path, inventory: Mapping[str, str]) -> None:
    """Refuse a folder in which a file of `inventory` (name to SHA-256) is missing or changed."""
    for name, digest in inventory.items():
        path = folder / name
        if not path.is_file() or sha256(path) != digest:
            fault = "has changed since it was prepared" if path.is_file() else "is missing"
            raise UserError(f"{path} {fault}; prepare the data again, in a new folder")
