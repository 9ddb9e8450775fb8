"""A work folder belongs to one experiment, and to one process at a time."""

import contextlib
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxrl_select.chat.settings import TRANSPORT
from jaxrl_select.data.records import located, read_rows, write_json
from jaxrl_select.errors import UserError
from jaxrl_select.eval.results import claimed, make_folder, read_object
from jaxrl_select.experiment.settings import Experiment, flatten
from jaxrl_select.train.journal import METRICS, ROLLOUTS

FORMAT_VERSION = 1
CONFIG, DATA, SCRATCH_MODEL = "config.json", "data", "scratch_model"
WARM_START, CHECKPOINTS, EXPORT, BEFORE, AFTER = "warm_start", "checkpoints", "export", "eval/before", "eval/after"

_DRAFT = ".draft"
_FINAL = (EXPORT, AFTER, "comparison.json", "report.html", "tables.md", "tables.tex")
_RESULTS = (*_FINAL, WARM_START, CHECKPOINTS, BEFORE, METRICS, ROLLOUTS)
_MOVABLE = [f"{section}.{name}" for section in ("judge", "teacher", "rewards.cseg") for name in ("model", *TRANSPORT)]
_FREE = ("mesh.", "engine.", "logging.", "audit.", "train.steps", *_MOVABLE)
"""Keys that change how a run is carried out, how it is recorded or where it stops, and not what a step computes.

A judge, teacher or grader may move, since the folder says which model it is. An evaluation binds its own settings.
"""


@dataclass(frozen=True)
class Workdir:
    """Nothing in the folder changes until `begin`, so a command that fails its checks can simply be corrected."""

    path: Path

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    @property
    def staging(self) -> Path:
        """Where data and a scratch model are made: a draft until the folder has begun, and then the folder itself."""
        return self.path if (self / CONFIG).exists() else self / _DRAFT

    def experiment(self) -> Experiment:
        """The config that made this folder."""
        stored = self._stored()
        with located(str(self / CONFIG)):
            return Experiment.model_validate({key: stored[key] for key in Experiment.model_fields if key in stored})

    def last_step(self) -> int:
        """Where a finished run's training ended, which with `train.epochs` only its log can say."""
        train = self.experiment().train
        if not (train.epochs and train.steps and (self / EXPORT).exists()):
            return train.steps
        return max(row["step"] for _, row in read_rows(self / METRICS) if row["stage"] == "train")

    def model_folder(self) -> Path:
        """Where the starting model last was."""
        return Path(self._stored()["model_folder"])

    @contextlib.contextmanager
    def claimed(self, experiment: Experiment) -> Iterator[None]:
        """Holds the folder for this experiment. One that holds another's work is refused."""
        make_folder(self.path)
        with claimed(self / ".lock", self.path), contextlib.ExitStack() as stack:
            stack.callback(shutil.rmtree, self / _DRAFT, ignore_errors=True)
            shutil.rmtree(self / _DRAFT, ignore_errors=True)  # left by a killed process
            if (self / CONFIG).exists():
                self._refuse_changes(self.experiment(), experiment)
            else:
                self._refuse_strangers(*_RESULTS)
            yield

    def begin(self, experiment: Experiment, inputs: Mapping[str, Any], model_folder: Path) -> None:
        """Binds the folder to an experiment that has passed its checks, and to the digests of its `inputs`."""
        drafts = list((self / _DRAFT).glob("*"))
        self._refuse_strangers(*(draft.name for draft in drafts))
        if (self / CONFIG).exists():
            if changed := [name for name in inputs if self._stored()["inputs"].get(name) != inputs[name]]:
                is_model = changed in (["judge"], ["grader"])
                others = f"another {changed[0]}" if is_model else f"other {' and '.join(changed)} files"
                raise UserError(f"{self.path} was begun with {others}; choose another folder")
            if (steps := self.experiment().train.steps) != experiment.train.steps:
                self._set_aside(self / "earlier" / f"step_{steps}")
        notes = {"format_version": FORMAT_VERSION, "inputs": inputs, "model_folder": str(model_folder.resolve())}
        write_json(self / CONFIG, {**experiment.model_dump(mode="json"), **notes})
        for draft in drafts:
            draft.rename(self / draft.name)

    def _stored(self) -> dict[str, Any]:
        if not (self / CONFIG).is_file():
            raise UserError(f"{self.path} is not a work folder: it has no {CONFIG}")
        stored = read_object(self / CONFIG)
        if stored.get("format_version") != FORMAT_VERSION or not {"inputs", "model_folder"} <= stored.keys():
            raise UserError(f"{self / CONFIG} is not a work folder's config of format version {FORMAT_VERSION}")
        return stored

    def _refuse_strangers(self, *names: str) -> None:
        if taken := [name for name in names if (self / name).exists()]:
            raise UserError(f"{self / taken[0]} exists, and no {CONFIG} says what made it; choose another folder")

    def _refuse_changes(self, stored: Experiment, experiment: Experiment) -> None:
        old, new = (dict(flatten(each.model_dump(mode="json"))) for each in (stored, experiment))
        if changed := [key for key in old | new if old.get(key) != new.get(key) and not key.startswith(_FREE)]:
            differences = "; ".join(f"{key} was {old.get(key)!r}, now {new.get(key)!r}" for key in changed)
            raise UserError(f"{self.path} was made by another config ({differences}); choose another folder")
        before, steps = stored.train.steps, experiment.train.steps
        saved = max((int(path.name) for path in (self / CHECKPOINTS).glob("*") if path.name.isdigit()), default=0)
        # The steps that were taken must have had the rates that the new length would give them.
        falling = steps if stored.train.schedule == "cosine" else stored.train.cooldown_steps
        if steps != before and falling and saved > max(min(steps, before) - falling, 0):
            raise UserError(
                f"train.steps cannot change from {before} to {steps} after step {saved}, since the schedule of the "
                "learning rate depends on it; choose another folder"
            )
        if steps < saved:
            raise UserError(f"{self.path} is past step {steps} (train.steps was {before}); choose another folder")
        if steps != before and (self / EXPORT).exists() and saved != before:
            raise UserError(f"train.steps cannot change: {self / CHECKPOINTS} no longer holds step {before}")

    def _set_aside(self, folder: Path) -> None:
        """Keeps the results of a run that is about to go on."""
        for name in _FINAL:
            if (self / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.rmtree(folder / name, ignore_errors=True)  # the same result, if this move was once interrupted
                (self / name).replace(folder / name)
