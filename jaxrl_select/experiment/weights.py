"""What `--model` names on this machine: a hub model, a Hugging Face folder, or a step of a training work folder."""

import hashlib
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from jaxrl_select import handle
from jaxrl_select.data.records import sha256
from jaxrl_select.errors import UserError
from jaxrl_select.eval.results import read_object
from jaxrl_select.experiment import workdir as names
from jaxrl_select.experiment.models import Runtime, descriptions, inventory
from jaxrl_select.experiment.settings import SCRATCH
from jaxrl_select.experiment.workdir import Workdir
from jaxrl_select.model import huggingface, params


@dataclass(frozen=True)
class Weights:
    """A model that has been found, and not yet read.

    Attributes:
        folder: The Hugging Face folder with its config and tokenizer.
        step: How far it was trained, if it is from a work folder.
        checkpoints: Where its weights are, if not in `folder`. They are read in place, with no export.
    """

    folder: Path
    step: int | None = None
    checkpoints: Path | None = None

    def inventory(self) -> dict[str, str]:
        """The SHA-256 of each file that decides what it says. A checkpoint's files have random names, so share one."""
        if self.checkpoints is None:
            return inventory(self.folder)
        files = sorted(path for path in (self.checkpoints / str(self.step) / "params").rglob("*") if path.is_file())
        digest = hashlib.sha256("".join(map(sha256, files)).encode()).hexdigest()
        return {"checkpoint": digest, **{path.name: sha256(path) for path in descriptions(self.folder)}}

    def load(self, runtime: Runtime) -> handle.Model:
        if self.checkpoints is None:
            return runtime.load(self.folder)
        from jaxrl_select.train.checkpoints import Checkpoints  # orbax is slow to import

        config = huggingface.read_config(self.folder, runtime.dtype)
        with closing(Checkpoints(self.checkpoints)) as saved:
            weights = saved.read_params(params.abstract(config, runtime.mesh), self.step)
        return handle.Model(config, weights, self.folder, runtime.engine)


def find_weights(model: str, revision: str = "", step: int | None = None) -> Weights:
    """`step` chooses among a work folder's checkpoints: None is the latest, and 0 the model before training."""
    if step is None and work_folder(model) is None:
        return Weights(huggingface.locate(model, revision or None))
    kept = all_weights(model, revision)
    if step is None and not any(kept):
        raise UserError(f"{model} has no checkpoint yet; step 0 is the model that its training begins with")
    if step is not None and step not in kept:
        steps = ", ".join(map(str, kept))
        raise UserError(f"{model} has no checkpoint of step {step}, only of {steps}; see logging.keep_checkpoints")
    return kept[max(kept) if step is None else step]


def all_weights(model: str, revision: str = "") -> dict[int, Weights]:
    """Each step that a work folder still has, from 0 up. It may be in use by a running job."""
    from jaxrl_select.train.checkpoints import Checkpoints

    if (work := work_folder(model)) is None:
        raise UserError(f"{model} is not the work folder of `run` or `train`, so it has no checkpoints to choose from")
    if revision:
        raise UserError(f"{model} is a work folder, so it has no revision {revision!r}")
    export, last = work / names.EXPORT, work.last_step()
    kept = {last: Weights(export, last)} if export.exists() else {}
    try:
        folder = _start(work)
        kept[0] = Weights(folder, 0)
    except UserError:
        # Any stage's folder has the config and tokenizer, so a run can be read on a machine that lacks the others.
        if not kept and not (work / names.CHECKPOINTS).exists():
            raise
        folder = export if kept else _source(work)
    calibrated = {last: kept[last]} if export.exists() and _classifies(work) else {}
    # A checkpoint wins over its export, so that a step keeps one inventory while its run ends or is extended.
    with closing(Checkpoints(work / names.CHECKPOINTS)) as saved:
        kept |= {step: Weights(folder, step, work / names.CHECKPOINTS) for step in saved.steps if step}
    return dict(sorted((kept | calibrated).items()))


def work_folder(model: str) -> Workdir | None:
    """Both kinds of folder have a config.json, and only a work folder's says where its starting model was."""
    config = Path(model) / names.CONFIG
    return Workdir(Path(model)) if config.is_file() and "model_folder" in read_object(config) else None


def _classifies(work: Workdir) -> bool:
    """Then it starts from a folder with heads, and its export differs from its last checkpoint by the calibration."""
    return work.experiment().train.objective == "classifier"


def _start(work: Workdir) -> Path:
    if not (work.experiment().warm_start.steps or _classifies(work)):
        return _source(work)
    if not (warm := work / names.WARM_START / names.EXPORT).exists():
        raise UserError(f"{work.path} has no checkpoint yet: its warm start has not finished")
    return warm


def _source(work: Workdir) -> Path:
    experiment, last_seen = work.experiment(), work.model_folder()
    if experiment.model == SCRATCH:
        return work / names.SCRATCH_MODEL
    return last_seen if last_seen.exists() else huggingface.locate(experiment.model, experiment.revision or None)
