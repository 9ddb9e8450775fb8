"""A generative CSEG grader as an experiment: SFT on traces, GRPO on verdicts, or one after the other."""

import dataclasses
import functools
import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import PositiveInt, model_validator

from jaxrl_select.chat.asking import Respondent
from jaxrl_select.chat.settings import RespondentSettings
from jaxrl_select.chat.types import Message
from jaxrl_select.data.folders import new_folder
from jaxrl_select.data.manifest import read_manifest, verify_files
from jaxrl_select.data.prepared import list_skips
from jaxrl_select.data.records import expand, located, sha256, write_json
from jaxrl_select.data.stream import clustered
from jaxrl_select.data_prep.cseg import cases
from jaxrl_select.errors import UserError
from jaxrl_select.eval import cseg, cseg_nodes
from jaxrl_select.experiment import node_evaluation, teaching, wording
from jaxrl_select.experiment.models import Runtime, Setup
from jaxrl_select.experiment.respondents import connect
from jaxrl_select.experiment.settings import SCRATCH, Experiment
from jaxrl_select.experiment.studies.cseg_data import prepared_folder, routing_of
from jaxrl_select.experiment.studies.study import Examples, TaskStudy
from jaxrl_select.experiment.workdir import CONFIG, Workdir
from jaxrl_select.handle import Model
from jaxrl_select.model import huggingface
from jaxrl_select.model.heads import Sampling
from jaxrl_select.tasks.cseg import traces
from jaxrl_select.tasks.cseg.generative import GenerativeGrader
from jaxrl_select.tasks.cseg.node_task import RECALL, Case, NodeTask
from jaxrl_select.tasks.cseg.prompts import Terse
from jaxrl_select.train.display import say
from jaxrl_select.train.objective import Figures, Objective, Row
from jaxrl_select.train.rollouts import Group, describe
from jaxrl_select.train.settings import Settings
from jaxrl_select.train.supervised import Supervised

TRACES, COUNTS = "traces.jsonl", "examples"
_TEACHER, _FACTS, _FORMAT = "teacher", "facts", "format"


class NodeSettings(Settings):
    """The config's `task` keys, which `configs/cseg_rm_base.py` explains."""

    prompts: str = ""
    examples: Literal["constructed", "released", "natural"] = "constructed"
    files: str = ""
    validation_files: str = ""
    traces: str = ""
    order: Literal["pools", "shuffled"] = "pools"
    max_sft_tokens: PositiveInt = 24_576
    test_reply_tokens: PositiveInt = 4096

    @model_validator(mode="after")
    def _has_its_files(self) -> Self:
        if self.examples == "constructed" and self.files:
            raise ValueError("task.files is read only if task.examples is released or natural")
        if self.examples != "constructed" and not self.files:
            raise ValueError(f"name the files of {self.examples} examples with --config.task.files=FILES")
        return self


class GraderStudy(TaskStudy):
    task: NodeTask

    def __init__(self, experiment: Experiment, work: Workdir, runtime: Runtime):
        with located("the config's task keys"):
            self.settings = NodeSettings.model_validate(experiment.task.model_extra or {})
        _refuse_idle_keys(experiment, self.settings)
        named = self.settings.prompts or ("full" if experiment.model == SCRATCH else "")
        prompts = wording.prompts_for(RespondentSettings(model=experiment.model, revision=experiment.revision), named)
        super().__init__(experiment, work, runtime, NodeTask(prompts))
        self.skipped: Counter[str] = Counter()
        self._train: list[Case] = []
        self._validation: list[Case] = []

    def gather(self, folder: Path) -> None:
        settings, first = self.settings, not self._train
        files, held_out = (
            expand(pattern) if pattern else [] for pattern in (settings.files, settings.validation_files)
        )
        self.folder = folder = prepared_folder(self.experiment, folder)
        if not first:
            return
        manifest = read_manifest(folder)
        verify_files(folder, manifest["files"])
        self._train = cases.released(files) if settings.examples == "released" else cases.constructed(folder, "train")
        if settings.examples == "natural":
            wanted, seed = len(self._train), self.experiment.data.seed
            self._train = cases.natural(files, self._train, routing_of(folder), seed, self.skipped)
            if len(self._train) < wanted:
                say(f"the rollouts give {len(self._train)} node examples, where the constructed data has {wanted}")
        if held_out or "validation" in manifest["counts"]:
            self._validation = cases.released(held_out) if held_out else cases.constructed(folder, "validation")
        splits = [folder / f"{split}.jsonl" for split in manifest["counts"] if not split.startswith("policy")]
        self.examples = Examples([], [], [*files, *held_out, *splits])

    def texts(self) -> Iterator[str]:
        for case in self._train:
            yield from (message["content"] for message in self.task.opening(case))
            yield json.dumps({"verdict": case.verdict, "reason": case.reason})

    def check(self, source: Path) -> Mapping[str, Any]:
        experiment, settings = self.experiment, self.settings
        self.setup = Setup(source, self.task, experiment.episode, self.runtime)
        self._sft_tokens = min(settings.max_sft_tokens, huggingface.read_config(source).max_positions)
        self._train = self._fitting(self._train, "training")
        chosen = cases.across_cells(self._validation, experiment.logging.validation_examples)
        self._validation = self._fitting(chosen, "validation")
        self.examples = dataclasses.replace(self.examples, train=_rows(self._train), validation=_rows(self._validation))
        if settings.examples == "released" and not settings.prompts:
            say("task.prompts is not set, so the test split will be asked in other words than the released examples")
        if settings.traces == _TEACHER:
            self._check_teacher()
        elif settings.traces:
            self._traces(self._writer(), Counter())
        stored = settings.traces not in ("", _TEACHER, _FACTS, _FORMAT) and sha256(Path(settings.traces).expanduser())
        return {"data": self.examples.digests(), "prompts": self.task.prompts.sha256, "traces": stored}

    def order(self, rows: Sequence[Row], seed: int) -> Any:
        if self.settings.order == "shuffled":
            return super().order(rows, seed)
        return clustered(rows, [row["case"].lineage for row in rows], seed)

    def supervised(self, size: int) -> Objective:
        if self.settings.traces == _TEACHER and not (self.work / TRACES).exists():
            sampling = self.experiment.teacher.model_dump(include={"max_tokens", "temperature"})
            teacher, seed = self._teacher(), self.experiment.seed
            teaching.teach(teacher, self.task.prompts, self._train, self.work / TRACES, seed=seed, **sampling)
        skipped, write = self.skipped.copy(), self._writer()
        found = self._traces(write, skipped)
        kept = [case for case in self._train if case.id in found]
        if self.settings.traces == _FORMAT:  # the copies that balance gold verdicts would unbalance these
            kept = list({case.id: case for case in kept}.values())
        self._account("sft", kept, skipped)
        task = dataclasses.replace(self.task, traces={**teaching.written(self._validation, write, Counter()), **found})
        seed = ~self.experiment.seed  # another order than GRPO's
        imitation = Supervised(
            task, self.setup.chat, _rows(kept), self.held_out, size=size, seed=seed, order=self.order
        )
        return _Balanced(imitation, self._play)

    def policy_gradient(self, start: Path) -> Objective:
        self._account("grpo", self._train, self.skipped)
        return _Balanced(super().policy_gradient(start))

    def export(self, model: Model, out: Path) -> None:
        with new_folder(out) as draft:
            model.export(draft)
            self._record_prompts(draft)

    def evaluate(self, model: Path, out: Path) -> None:
        experiment = self.experiment
        thinking = experiment.episode.thinking
        settings = RespondentSettings(model=str(model), dtype=experiment.dtype, thinking=thinking, hold="none")
        grader = GenerativeGrader(
            connect(settings, self.runtime), routing_of(self.folder), self.task.prompts, self.settings.test_reply_tokens
        )
        found = node_evaluation.evaluate(grader, cseg.load_benchmark(self.folder), out)
        low, high = found["balanced_accuracy_interval"]
        say(
            f"{out.relative_to(self.work.path)}: balanced node accuracy {found['balanced_accuracy']:.3f} "
            f"(95% interval {low:.3f} to {high:.3f}) on {found['n']} nodes, {found['unreadable']} unreadable; "
            f"each node's commonest verdict gives {found['commonest_verdict_accuracy']:.3f}"
        )

    def _teacher(self) -> Respondent:
        """A local one shares the student's devices, and is gone before the student is loaded."""
        settings = self.experiment.teacher
        return connect(settings, dataclasses.replace(self.runtime, dtype=settings.dtype))

    def _check_teacher(self) -> None:
        """Until it has finished, a teacher may move: the traces' provenance says which model it is."""
        named = self.experiment.teacher.model
        if not (self.work / TRACES).exists():
            say(f"teacher: {self._teacher().identity.get('served_model', named)}")
        elif not (self.work / CONFIG).exists() or self.work.experiment().teacher.model != named:
            raise UserError(
                f"{self.work / TRACES} is not from the teacher {named}. To go on, name the teacher as it was, "
                "which is not asked again; or else choose another folder"
            )

    def _writer(self) -> teaching.Writer:
        kind, terse, seed = self.settings.traces, isinstance(self.task.prompts, Terse), self.experiment.seed
        if kind == _FACTS:
            return functools.partial(traces.from_facts, terse=terse)
        if kind == _FORMAT:
            replies = traces.format_only(self._validation, seed, terse=terse)
            replies |= traces.format_only(self._train, seed, terse=terse)
            return lambda case: replies[case.id]
        return teaching.recorded(self.work / TRACES if kind == _TEACHER else Path(kind).expanduser())

    def _traces(self, write: teaching.Writer, skipped: Counter[str]) -> Mapping[str, Message]:
        def fitting(case: Case) -> Message:
            trace = write(case)
            if len(self.setup.chat.encode([*self.task.opening(case), trace])[0]) > self._sft_tokens:
                raise ValueError(f"the prompt and its trace have over {self._sft_tokens} tokens")
            return trace

        if not (found := teaching.written(self._train, fitting, skipped)):
            raise UserError(f"no example has a trace to imitate (skipped: {list_skips(skipped)})")
        return found

    def _fitting(self, some: Sequence[Case], split: str) -> list[Case]:
        """Those within the limits. A few long pools do not stop a run, but they are counted."""
        faults = {}
        for id_, case in {case.id: case for case in some}.items():
            try:
                self.setup.check_length(case)
            except ValueError as error:
                faults[id_] = error
        kept = [case for case in some if case.id not in faults]
        if not kept and split == "training":
            id_, fault = next(iter(faults.items()))
            raise UserError(f"no {split} example fits: of {id_}, {fault}")
        self.skipped += Counter({f"{split} prompts that are too long": len(some) - len(kept)})
        return kept

    def _account(self, stage: str, kept: Sequence[Case], skipped: Counter[str]) -> None:
        """Writes down what a stage trains on."""
        cells = dict(sorted(Counter(case.cell for case in kept).items()))
        write_json(self.work / COUNTS / f"{stage}.json", {"examples": len(kept), "cells": cells, "skipped": skipped})
        self._record_prompts(self.work.path)
        say(f"{stage}: {len(kept)} node examples (skipped: {list_skips(skipped)})")

    def _record_prompts(self, folder: Path) -> None:
        if self.settings.examples != "released" or self.settings.prompts:  # or else their wording is unknown
            wording.record(self.task.prompts, folder)

    def _play(self, model: Model) -> Figures:
        if not (held := self._validation):
            return {}
        played = self.setup.player.play(model.sampler(), held, [()] * len(held), Sampling(0.0))
        rewards = [self.task.reward(case, group[0].turns) for case, group in zip(held, played, strict=True)]
        return describe([Group({}, group, [reward]) for group, reward in zip(played, rewards, strict=True)])


class _Balanced:
    """An objective whose validation also gives balanced node accuracy. One that plays no episodes needs `play`."""

    def __init__(self, objective: Objective, play: Callable[[Model], Figures] = lambda model: {}):
        self._objective, self._play, self.batch = objective, play, objective.batch
        self.examples = getattr(objective, "examples", None)

    def validate(self, model: Model) -> Figures:
        figures, prefix = self._objective.validate(model) | self._play(model), f"reward/{RECALL}"
        recalls = {name.removeprefix(prefix): value for name, value in figures.items() if name.startswith(prefix)}
        return figures | cseg_nodes.balanced(recalls) if recalls else figures


def _rows(some: Sequence[Case]) -> list[Row]:
    return [case.row() for case in some]


def _refuse_idle_keys(experiment: Experiment, settings: NodeSettings) -> None:
    imitates = experiment.warm_start.steps or experiment.train.objective == "sft"
    if experiment.judge.model or not experiment.rewards.is_outcome_alone:
        raise UserError("judge and rewards have no use here: a node's reward compares its verdict with the gold one")
    if imitates and not settings.traces:
        raise UserError(f"SFT needs task.traces: {_TEACHER}, {_FACTS}, {_FORMAT}, or a file from `teach`")
    if settings.traces and not imitates:
        raise UserError("task.traces is set, but no stage imitates them; clear it with --config.task.traces=")
    if settings.traces == _TEACHER and not experiment.teacher.model:
        raise UserError("name the teacher with --config.teacher.model=MODEL_OR_URL, or give --config.task.traces=FILE")
