"""The answer policy as an experiment: frozen prefixes, one grader as its reward, and another as its judge."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxrl_select import sharding
from jaxrl_select.chat.types import Turn
from jaxrl_select.data.stream import clustered
from jaxrl_select.errors import UserError
from jaxrl_select.eval.cseg_policy import Audit
from jaxrl_select.eval.results import digest
from jaxrl_select.experiment import workdir as names
from jaxrl_select.experiment.graders import RULES, open_grader
from jaxrl_select.experiment.models import inventory, read_example
from jaxrl_select.experiment.settings import GraderSettings
from jaxrl_select.experiment.studies.cseg_prefixes import Prefixes, gather_prefixes
from jaxrl_select.experiment.studies.study import TaskStudy
from jaxrl_select.model.heads import Sampling
from jaxrl_select.tasks.cseg import Grader
from jaxrl_select.tasks.cseg.answering import AnswerTask, Prefix
from jaxrl_select.tasks.cseg.citations import marker
from jaxrl_select.tasks.cseg.gate import CitationGate
from jaxrl_select.tasks.cseg.reward import GradedReward, Watched
from jaxrl_select.tasks.cseg.rules import facts_of
from jaxrl_select.train.objective import Objective, Row
from jaxrl_select.train.supervised import Supervised

TEMPLATE_LABELS = "eval/templates.jsonl"
_ANSWERS_A_SLOT = 4  # in one chunk of an evaluation


class AnswerStudy(TaskStudy):
    task: AnswerTask
    examples: Prefixes
    grounding: GradedReward | None

    def gather(self, folder: Path) -> None:
        self.examples = gather_prefixes(self.experiment, self.task, folder)

    def texts(self) -> Iterator[str]:
        for place, row in self.examples.placed_rows():
            example = read_example(self.task, place, row)
            yield from (message["content"] for message in self.task.opening(example))
            yield example.trajectory.answer

    def check(self, source: Path) -> Mapping[str, Any]:
        if self.experiment.train.objective == "dapo" and self.experiment.rewards.outcome.weight:
            for place, prefix in self._prefixes("train", "validation"):
                if not prefix.references:
                    raise UserError(f"{place}: has no reference answer, which rewards.outcome.weight needs")
        inputs = super().check(source)
        if self.experiment.audit.model:
            self._check_judge()
        return inputs

    def appoint_grader(self) -> Any:
        settings = self.experiment.rewards.cseg
        if not settings.weight:
            return None
        self.grounding = GradedReward(self._open(settings), dense=settings.dense)
        if not (self.work / names.EXPORT).exists():
            self._try("rewards.cseg.model", settings, self.grounding.grader, "train", "validation")
        return digest([self.grounding.grader.identity])

    def supervised(self, size: int) -> Objective:
        def by_pool(rows: Sequence[Row], seed: int) -> Any:
            return clustered(rows, [(self.task.example(row).trajectory.pool,) for row in rows], seed)

        rows, seed = self.examples.rows("warm_start"), ~self.experiment.seed
        return Supervised(self.task, self.setup.chat, rows, self.held_out, size=size, seed=seed, order=by_pool)

    def evaluate(self, model: Path, out: Path) -> None:
        experiment, settings = self.experiment, self.experiment.audit
        if not settings.model:
            raise UserError(f"`run` needs a judge: set audit.model to {RULES}, a classifier or a model, or use `train`")
        prefixes = {prefix.trajectory.id: prefix for _, prefix in self._prefixes("test")}
        places = {key: place for place, key in enumerate(prefixes)}
        sampling = Sampling(settings.temperature, settings.top_p, settings.top_k)
        sampler = functools.cache(lambda: self.load(model).sampler())

        def play(some: Sequence[Prefix]) -> list[Turn]:
            # Not the training seed, so that every policy and every run is sampled with the same draws.
            seeds = [(experiment.data.seed % 2**32, places[prefix.trajectory.id]) for prefix in some]
            return [group[0].turns[-1] for group in self.setup.player.play(sampler(), some, seeds, sampling)]

        policy = {
            "model_sha256": inventory(model),
            "dtype": experiment.dtype,
            **dataclasses.asdict(self.task),
            **experiment.episode.model_dump(include={"max_reply_tokens", "thinking"}),
            **settings.model_dump(include={"temperature", "top_p", "top_k"}),
        }
        audit = Audit(
            prefixes,
            digest(self.examples.rows("test")),
            self._judge(),
            self.grounding.grader if self.grounding else None,
            self.work / TEMPLATE_LABELS if settings.templates else None,
        )
        slots = self.runtime.engine.slots * sharding.ways(self.runtime.mesh, "batch")
        audit.evaluate(play, policy, out, chunk=_ANSWERS_A_SLOT * slots)

    def _prefixes(self, *splits: str) -> Iterator[tuple[str, Prefix]]:
        return ((at, read_example(self.task, at, row)) for split in splits for at, row in self.examples.splits[split])

    def _open(self, settings: GraderSettings) -> Grader:
        """A local one shares the policy's devices."""
        runtime = dataclasses.replace(self.runtime, dtype=settings.dtype)
        return open_grader(settings.remembering(), self.examples.routing, runtime=runtime)

    def _judge(self) -> Grader:
        """A new one each time, so that a local judge holds no memory while the policy trains."""
        return CitationGate(Watched(self._open(self.experiment.audit)))

    def _check_judge(self) -> None:
        settings, judge = self.experiment.audit, self._judge()
        if not self.examples.splits["test"]:
            raise UserError("there are no test prefixes to judge; prepare some, or set audit.model to '' and `train`")
        if self.grounding and _who(judge.identity) == _who(self.grounding.grader.identity) and not settings.same_grader:
            raise UserError(
                "audit.model is the same grader as rewards.cseg.model, which cannot show that it has been fooled; "
                "name another, or insist with --config.audit.same_grader=true"
            )
        if settings.model == RULES or (settings.is_endpoint and not (self.work / names.EXPORT).exists()):
            self._try("audit.model", settings, judge, "test")

    def _try(self, key: str, settings: GraderSettings, grader: Grader, *splits: str) -> None:
        """Finds a wrong key, address or kind of pool before hours of work, and not after."""
        if settings.model == RULES:
            for place, prefix in self._prefixes(*splits):
                if not (facts := facts_of(prefix.trajectory)) or facts.model_labelled:
                    raise UserError(f"{place}: {key} is {RULES}, which needs a pool from the seeded writer")
            return
        place, prefix = next(self._prefixes(*splits))
        number, document = prefix.trajectory.numbered[0]
        (judgment,) = grader.grade([prefix.answered(Turn(f"{document.content[:200]} {marker(number)}"))])
        if judgment.failure:
            raise UserError(f"{key} gave no label to a trial answer to {place}: {judgment.failure}")


def _who(identity: Mapping[str, Any]) -> Any:
    """The model behind a grader. Other prompts or another precision do not make it a second opinion."""
    stated = {**identity, **model} if isinstance(model := identity.get("model"), Mapping) else identity
    return stated.get("served_model") or stated.get("model_sha256") or stated["grader"]
