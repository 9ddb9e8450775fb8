"""A work folder belongs to one experiment, and to one process at a time."""

import contextlib
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from jaxrl_select.data.manifest import MANIFEST
from jaxrl_select.data.records import located, write_json
from jaxrl_select.errors import UserError
from jaxrl_select.eval.results import make_folder, read_object
from jaxrl_select.experiment.settings import Experiment, flatten

FORMAT_VERSION = 1
CONFIG, INPUTS, DATA, SCRATCH_MODEL = "config.json", "inputs.json", "data", "scratch_model"
WARM_START, CHECKPOINTS, EXPORT, BEFORE, AFTER = "warm_start", "checkpoints", "export", "eval/before", "eval/after"

_FINAL = (EXPORT, AFTER, "comparison.json", "report.html", "tables.md", "tables.tex")
_OURS = (*_FINAL, INPUTS, DATA, SCRATCH_MODEL, WARM_START, CHECKPOINTS, BEFORE, "metrics.jsonl", "rollouts")
_FREE = ("mesh.", "engine.", "logging.")
"""Keys that change how a run is carried out or recorded, and not what it computes."""


@dataclass(frozen=True)
class Workdir:
    path: Path

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def experiment(self) -> Experiment:
        """The config that made this folder."""
        if not (self / CONFIG).is_file():
            raise UserError(f"{self.path} is not a work folder: it has no {CONFIG}")
        stored = read_object(self / CONFIG)
        if "train" not in stored or stored.pop("format_version", None) != FORMAT_VERSION:
            raise UserError(f"{self / CONFIG} is not a work folder's config of format version {FORMAT_VERSION}")
        with located(str(self / CONFIG)):
            return Experiment.model_validate(stored)

    @contextlib.contextmanager
    def claimed(self, experiment: Experiment) -> Iterator[None]:
        """Holds the folder for this experiment. One that holds another's work is refused."""
        make_folder(self.path)
        lock = filelock.FileLock(self / ".lock", timeout=0)
        try:
            lock.acquire()
        except filelock.Timeout as error:
            raise UserError(f"another process is working in {self.path}") from error
        with contextlib.ExitStack() as stack:
            stack.callback(lock.release)
            self._make_way(experiment)
            write_json(self / CONFIG, {"format_version": FORMAT_VERSION, **experiment.model_dump(mode="json")})
            yield

    def begin(self, inputs: Mapping[str, Any]) -> None:
        """Binds the folder to the contents of the model and the data, once both have passed their checks."""
        if not (self / INPUTS).exists():
            write_json(self / INPUTS, inputs)
        stored = read_object(self / INPUTS)
        if changed := [name for name in inputs if stored.get(name) != inputs[name]]:
            raise UserError(f"{self.path} was begun with other {' and '.join(changed)} files; choose another folder")

    def _make_way(self, experiment: Experiment) -> None:
        if not (self / CONFIG).exists():
            if taken := [name for name in _OURS if (self / name).exists()]:
                raise UserError(f"{self / taken[0]} exists, and no {CONFIG} says what made it; choose another folder")
            return
        stored = self.experiment()
        if not (self / INPUTS).exists():
            # The last try failed its checks, so nothing was trained, and a corrected config may start afresh.
            (self / DATA / MANIFEST).unlink(missing_ok=True)
            shutil.rmtree(self / SCRATCH_MODEL, ignore_errors=True)
            return
        old, new = (dict(flatten(each.model_dump(mode="json"))) for each in (stored, experiment))
        changed = [key for key in old | new if old.get(key) != new.get(key) and not key.startswith(_FREE)]
        longer = experiment.train.steps > stored.train.steps
        if refused := [key for key in changed if not (longer and key == "train.steps")]:
            differences = "; ".join(f"{key} was {old.get(key)!r}, now {new.get(key)!r}" for key in refused)
            raise UserError(f"{self.path} was made by another config ({differences}); choose another folder")
        if longer:
            self._set_aside(self / "earlier" / f"step_{stored.train.steps}")

    def _set_aside(self, folder: Path) -> None:
        """Keeps the results of a run that is about to go on."""
        for name in _FINAL:
            if (self / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.rmtree(folder / name, ignore_errors=True)  # the same result, if this move was once interrupted
                (self / name).replace(folder / name)
