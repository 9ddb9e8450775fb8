"""The CSEG classifier as an experiment: fitted heads, training, calibration, and the benchmark."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxrl_select.chat.tokenizer import load_tokenizer
from jaxrl_select.data.manifest import read_manifest, verify_files
from jaxrl_select.data.records import located, read_rows, sha256, write_json
from jaxrl_select.data.stream import clustered
from jaxrl_select.errors import UserError
from jaxrl_select.eval import cseg
from jaxrl_select.experiment import workdir as names
from jaxrl_select.experiment.graders import TRAINING, open_grader
from jaxrl_select.experiment.models import Runtime
from jaxrl_select.experiment.settings import Experiment, GraderSettings
from jaxrl_select.experiment.studies.cseg_data import prepared_folder, routing_of
from jaxrl_select.experiment.studies.own_trajectories import has_own, own_splits
from jaxrl_select.experiment.workdir import Workdir
from jaxrl_select.handle import Model
from jaxrl_select.model import huggingface, params
from jaxrl_select.tasks.cseg import Citations, Trajectory
from jaxrl_select.tasks.cseg.citations import marker
from jaxrl_select.tasks.cseg.hierarchy import EXTRA_TYPE
from jaxrl_select.tasks.cseg.lines import document_line
from jaxrl_select.tasks.cseg.reading import trajectory_of
from jaxrl_select.tasks.cseg.rules import facts_of
from jaxrl_select.tasks.cseg.sheet import SheetWriter
from jaxrl_select.train.classification import Classification
from jaxrl_select.train.display import say
from jaxrl_select.train.head_fitting import calibrated, probed
from jaxrl_select.train.objective import Row

CALIBRATION = "calibration.json"

_SPLITS = ("train", "validation", "test")


class ClassifierStudy:
    """See `Study`."""

    def __init__(self, experiment: Experiment, work: Workdir, runtime: Runtime):
        self._experiment, self._settings, self._work, self._runtime = experiment, experiment.classifier, work, runtime
        self._splits: dict[str, list[tuple[str, Trajectory]]] = {}

    def gather(self, folder: Path) -> None:
        if has_own(self._experiment):
            splits, self._files, self._routing = own_splits(self._experiment, _labelled)
        else:
            folder = prepared_folder(self._experiment, folder)
            if "train.jsonl" not in (inventory := read_manifest(folder)["files"]):
                raise UserError(f"{folder} has no train split")
            self._files, self._routing = [folder / f"{name}.jsonl" for name in _SPLITS], routing_of(folder)
            verify_files(folder, {file.name: inventory[file.name] for file in self._files})
            splits = {file.stem: list(read_rows(file)) for file in self._files}
        if not self._splits:  # or else only the folder has moved
            self._splits = {name: [(at, self._shown(at, row)) for at, row in splits[name]] for name in _SPLITS}
        if empty := [name for name in _SPLITS if not self._trajectories(name)]:
            raise UserError(f"the {empty[0]} split has only the type {EXTRA_TYPE}, which is left out")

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
        for place, trajectory in itertools.chain(*self._splits.values()):
            if (tokens := len(self._writer.write(trajectory).tokens)) > limit:
                raise UserError(
                    f"{place}: it has {tokens} tokens, and episode.max_prompt_tokens and the model allow {limit}"
                )
        if not any(Citations().numbers(each.answer) for each in self._trajectories("train")):
            raise UserError(f"no answer in {self._files[0]} cites a document as {marker(1)}")
        if left_out := len(self._splits["train"]) - len(self._trajectories("train")):
            say(f"train: {left_out} trajectories of the type {EXTRA_TYPE} are left out")
        return {"data": list(map(sha256, self._files))}

    def adapt(self, source: Path) -> Path:
        """The decoder, cut to `layers`, with heads that are fitted to it as it is."""
        if not (out := self._work / names.WARM_START / names.EXPORT).exists():
            model, sample = self._runtime.load(source), self._whole_pools("train", self._settings.probe_size)
            say(f"{names.WARM_START}: fitting the heads to {len(sample)} trajectories")
            model = model.first_layers(self._settings.layers or len(model.config.layers))
            probed(model, self.objective(names.WARM_START, source).readouts(sample)).export(out)
        write_json(out / TRAINING, {"routing": self._routing.name, "pool_hidden": self._settings.hide_pool})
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
        excluded = [each.id for _, each in self._splits["test"] if each.type == EXTRA_TYPE]
        test = cseg.Data(self._files[-1], {each.id: each for each in self._trajectories("test")}, excluded)
        cseg.evaluate(grader, test, out)

    def _shown(self, place: str, row: Row) -> Trajectory:
        trajectory, hidden = _labelled(place, row), {"documents": (), "construction": None}
        return trajectory.model_copy(update=hidden) if self._settings.hide_pool else trajectory

    def _trajectories(self, split: str) -> list[Trajectory]:
        return [each for _, each in self._splits[split] if each.type != EXTRA_TYPE]

    def _whole_pools(self, split: str, most: int) -> Sequence[Trajectory]:
        """A fixed sample that takes few pools to read."""
        rows = self._trajectories(split)
        return list(
            clustered(rows, [(each.pool,) for each in rows], self._experiment.data.seed)[: min(most, len(rows))]
        )


def _labelled(place: str, row: Row) -> Trajectory:
    with located(place):
        facts_of(trajectory := trajectory_of(row, labelled=True))  # refuses facts that training could not read
    return trajectory
