"""The CSEG classifier as an experiment: fitted heads, training, calibration, and the benchmark."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxrl_select.chat.tokenizer import load_tokenizer
from jaxrl_select.data.manifest import read_manifest, verify_files
from jaxrl_select.data.records import sha256, write_json
from jaxrl_select.data.stream import clustered
from jaxrl_select.errors import UserError
from jaxrl_select.eval import cseg
from jaxrl_select.experiment import workdir as names
from jaxrl_select.experiment.graders import open_grader
from jaxrl_select.experiment.models import Runtime
from jaxrl_select.experiment.settings import Experiment, GraderSettings
from jaxrl_select.experiment.studies.cseg_data import prepared_folder, routing_of
from jaxrl_select.experiment.workdir import Workdir
from jaxrl_select.handle import Model
from jaxrl_select.model import huggingface, params
from jaxrl_select.tasks.cseg import Trajectory
from jaxrl_select.tasks.cseg.lines import document_line
from jaxrl_select.tasks.cseg.rules import facts_of
from jaxrl_select.tasks.cseg.sheet import SheetWriter
from jaxrl_select.train.classification import Classification
from jaxrl_select.train.display import say
from jaxrl_select.train.head_fitting import calibrated, probed

CALIBRATION = "calibration.json"


class ClassifierStudy:
    """See `Study`."""

    def __init__(self, experiment: Experiment, work: Workdir, runtime: Runtime):
        self._experiment, self._settings, self._work, self._runtime = experiment, experiment.classifier, work, runtime

    def gather(self, folder: Path) -> None:
        folder = prepared_folder(self._experiment, folder)
        inventory = read_manifest(folder)["files"]
        if "train.jsonl" not in inventory:
            raise UserError(f"{folder} has no train split")
        verify_files(folder, inventory)
        self._routing = routing_of(folder)
        self._splits = {name: self._read(folder / f"{name}.jsonl") for name in ("train", "validation", "test")}

    def texts(self) -> Iterator[str]:
        for each in self._trajectories("train"):
            yield from (each.question, each.answer, *(document_line(*numbered) for numbered in each.numbered))

    def check(self, source: Path) -> Mapping[str, Any]:
        config = huggingface.read_config(source, self._runtime.dtype)
        params.abstract(config, self._runtime.mesh)  # refuses a mesh that does not divide the weights
        if self._settings.layers > len(config.layers):
            raise UserError(f"classifier.layers is {self._settings.layers}, and the model has {len(config.layers)}")
        self._writer = SheetWriter(load_tokenizer(source))
        limit = min(self._experiment.episode.max_prompt_tokens, config.max_positions)
        for split in self._splits.values():
            for id_, trajectory in split.trajectories.items():
                facts_of(trajectory)
                if (tokens := len(self._writer.write(trajectory).tokens)) > limit:
                    raise UserError(
                        f"{split.file}: the row with id {id_!r} has {tokens} tokens, and episode.max_prompt_tokens "
                        f"and the model's positions allow {limit}"
                    )
        return {"data": [sha256(split.file) for split in self._splits.values()]}

    def adapt(self, source: Path) -> Path:
        """The decoder, cut to `layers`, with heads that are fitted to it as it is."""
        if not (out := self._work / names.WARM_START / names.EXPORT).exists():
            model, sample = self._runtime.load(source), self._whole_pools("train", self._settings.probe_size)
            say(f"{names.WARM_START}: fitting the heads to {len(sample)} trajectories")
            model = model.first_layers(self._settings.layers or len(model.config.layers))
            probed(model, self.objective(names.WARM_START, source).readouts(sample)).export(out)
        return out

    def load(self, folder: Path) -> Model:
        return self._runtime.load(folder)

    def objective(self, stage: str, start: Path) -> Classification:
        experiment = self._experiment
        return Classification(
            self._writer,
            self._routing,
            self._trajectories("train"),
            self._whole_pools("validation", experiment.logging.validation_examples),
            size=experiment.train.batch,
            seed=experiment.seed,
            hint_weight=self._settings.hint_weight,
        )

    def export(self, model: Model, out: Path) -> None:
        held_out = self._whole_pools("validation", self._settings.calibration_size)
        gold = [self._routing.gold(str(each.type)) for each in held_out]
        model, report = calibrated(model, list(map(self._writer.write, held_out)), gold)
        write_json(self._work / CALIBRATION, report)
        model.export(out)

    def evaluate(self, model: Path, out: Path) -> None:
        settings = GraderSettings.model_validate({"model": str(model), "dtype": self._runtime.dtype})
        grader = open_grader(settings, self._routing, runtime=self._runtime)
        cseg.evaluate(grader, self._splits["test"], out, {"pool_hidden": True} if self._settings.hide_pool else {})

    def _read(self, file: Path) -> cseg.Data:
        split = cseg.load_benchmark(file)
        if not self._settings.hide_pool:
            return split
        hidden = {"documents": (), "construction": None}
        blind = {id_: each.model_copy(update=hidden) for id_, each in split.trajectories.items()}
        return dataclasses.replace(split, trajectories=blind)

    def _trajectories(self, split: str) -> list[Trajectory]:
        return list(self._splits[split].trajectories.values())

    def _whole_pools(self, split: str, most: int) -> Sequence[Trajectory]:
        """A fixed sample that takes few pools to read."""
        rows = self._trajectories(split)
        return list(
            clustered(rows, [(each.pool,) for each in rows], self._experiment.data.seed)[: min(most, len(rows))]
        )
