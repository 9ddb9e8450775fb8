"""A trainer's state on disk, through orbax. It restores onto any mesh."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
from orbax.checkpoint import v1 as ocp

from jaxrl_select.errors import UserError
from jaxrl_select.model.params import Params
from jaxrl_select.train.trainer import Trainer

FORMAT_VERSION = 1


class Checkpoints:
    """The numbered checkpoints in a folder. Saves finish in the background; `close` waits, and raises if one failed.

    Args:
        keep: How many to keep. None opens the folder only to read, which is safe beside a running job.
    """

    def __init__(self, folder: Path, keep: int | None = None):
        self._folder, self._saving = folder, -1
        policy = ocp.training.preservation_policies.LatestN(keep)
        with self._reporting("open"):
            self._orbax = ocp.training.Checkpointer(
                folder.resolve(), preservation_policy=policy, cleanup_tmp_directories=keep is not None
            )

    @property
    def latest(self) -> int | None:
        return self._orbax.latest.step if self._orbax.latest else None

    @property
    def steps(self) -> list[int]:
        return sorted(checkpoint.step for checkpoint in self._orbax.checkpoints)

    def save(self, trainer: Trainer) -> None:
        """Does nothing if this step is saved already, or is being saved."""
        if trainer.step in (self._saving, self.latest):
            return
        self._saving = trainer.step
        progress = {
            "format_version": FORMAT_VERSION,
            "updates": trainer.optimiser.updates,
            "idle": trainer.idle,
            "cursor": dict(trainer.cursor),
        }
        with self._reporting("save to"):
            self._orbax.save_checkpointables_async(trainer.step, _arrays(trainer), custom_metadata=progress, force=True)

    def restore(self, trainer: Trainer) -> None:
        """Puts the latest checkpoint into `trainer`, whose own arrays are freed first."""
        progress, wanted = self._progress(), _abstract(_arrays(trainer))
        for array in jax.tree.leaves(_arrays(trainer)):
            array.delete()
        with self._reporting("read"):
            arrays = self._orbax.load_checkpointables(self.latest, wanted)
        optimiser = trainer.optimiser
        trainer.model.params, optimiser.mean, optimiser.variance = arrays["params"], arrays["mean"], arrays["variance"]
        optimiser.updates, trainer.idle, trainer.cursor = progress["updates"], progress["idle"], progress["cursor"]
        trainer.step = self.latest or 0

    def read_params(self, like: Params, step: int | None = None) -> Params:
        """The weights alone, of `step` or else the latest, laid out as the arrays or shapes in `like`."""
        self._progress(step)
        with self._reporting("read"):
            return self._orbax.load_checkpointables(step, {"params": _abstract(like)})["params"]

    def close(self) -> None:
        with self._reporting("save to"):
            self._orbax.close()

    def _progress(self, step: int | None = None) -> Any:
        with self._reporting("read"):
            progress: Any = self._orbax.checkpointables_metadata(step).custom_metadata
            version = progress["format_version"]
        if version != FORMAT_VERSION:
            raise UserError(f"{self._folder} has format version {version}; this release reads {FORMAT_VERSION}")
        return progress

    @contextlib.contextmanager
    def _reporting(self, action: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # orbax, tensorstore and the file system share no base class
            cause = " ".join(str(error).split())[:300] or type(error).__name__
            raise UserError(f"cannot {action} the checkpoints in {self._folder}: {cause}") from error


def _arrays(trainer: Trainer) -> dict[str, Params]:
    return {"params": trainer.model.params, "mean": trainer.optimiser.mean, "variance": trainer.optimiser.variance}


def _abstract(tree: Any) -> Any:
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding), tree)
