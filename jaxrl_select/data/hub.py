"""Files of a Hugging Face data set, at one commit."""

import re
from pathlib import Path

from jaxrl_select.errors import UserError

_FORM = "hf://datasets/OWNER/NAME@COMMIT/FILES"
# One slash is accepted too, because that is what `Path` makes of two.
_ADDRESS = re.compile(r"hf://?datasets/(?P<name>[^/@]+/[^/@]+)(?:@(?P<revision>[^/]*))?/(?P<files>[^/].*)")


def is_address(pattern: str | Path) -> bool:
    return str(pattern).startswith("hf:/")


def fetch(address: str | Path) -> tuple[Path, str]:
    """Download what the address names to the hub's cache. Returns the commit's folder, and the glob within it."""
    if not (parts := _ADDRESS.fullmatch(str(address))):
        raise UserError(f"{address}: a hub data set is named as {_FORM}, where FILES is a path or a glob")
    if not re.fullmatch("[0-9a-f]{40}", parts["revision"] or ""):
        raise UserError(
            f"{address} is not pinned, and a branch or tag can move: write {_FORM} with all 40 digits of a commit "
            f"from https://huggingface.co/datasets/{parts['name']}/commits"
        )
    from huggingface_hub import snapshot_download

    # The hub matches with fnmatch, whose `*` crosses folders already, and whose `**/` would demand one.
    wanted = parts["files"].replace("**/", "*")
    try:
        folder = snapshot_download(
            parts["name"], repo_type="dataset", revision=parts["revision"], allow_patterns=wanted
        )
    except Exception as error:  # the hub's, the HTTP client's and the file system's errors share no base class
        raise UserError(f"{address} could not be fetched from the hub: {' '.join(str(error).split())}") from error
    return Path(folder), parts["files"]
