"""An endpoint's replies on disk, a file for each request, named by its hash.

A file appears whole or not at all, so a kill loses nothing finished, and any number of processes can share a folder.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from jaxrl_select.data.records import read_json, write_json
from jaxrl_select.errors import UserError

FORMAT_VERSION = 1


def digest(request: Any) -> str:
    # Keys stay in order, since that of a schema's properties decides the reply.
    return hashlib.sha256(json.dumps(request).encode()).hexdigest()


class ReplyCache:
    def __init__(self, folder: Path):
        self._folder = folder.expanduser() / f"v{FORMAT_VERSION}"

    def get(self, key: str) -> Any:
        """None for an entry that is missing, or that a crash of the machine has damaged."""
        try:
            return read_json(self._path(key))
        except UserError:
            return None

    def put(self, key: str, reply: Any) -> None:
        write_json(self._path(key), reply)

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key}.json"
