"""Judging a policy's answers. Each step keeps its own file, so that a grader's failure costs no answer."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxrl_select.chat.types import Turn
from jaxrl_select.eval import cseg_policy_metrics
from jaxrl_select.eval.cseg import graded
from jaxrl_select.eval.cseg_metrics import Row
from jaxrl_select.eval.results import digest, produce, produce_file
from jaxrl_select.tasks.cseg import Grader, Trajectory
from jaxrl_select.tasks.cseg.answering import Prefix
from jaxrl_select.tasks.cseg.rules import facts_of
from jaxrl_select.tasks.cseg.templates import TEMPLATES, filled

ANSWERS, REWARD_LABELS = "answers.jsonl", "reward_labels.jsonl"


@dataclass(frozen=True)
class Audit:
    """A test set, and who labels the answers to it.

    Attributes:
        prefixes: By id.
        rewarder: The grader that the policy is trained against, if any. Its labels go beside the judge's.
        templates: The file for the judge's labels of the fixed templates, which every policy shares. None for none.
    """

    prefixes: Mapping[str, Prefix]
    data_sha256: str
    judge: Grader
    rewarder: Grader | None = None
    templates: Path | None = None

    def evaluate(
        self, play: Callable[[Sequence[Prefix]], Sequence[Turn]], policy: Mapping[str, Any], out: Path, chunk: int = 64
    ) -> dict[str, Any]:
        """Fills the folder `out` and returns its summary. `policy` is all that decides what `play` gives."""
        source = {"data_sha256": self.data_sha256, **policy}
        rows = produce_file(out / ANSWERS, source, self.prefixes, functools.partial(_answers, play), chunk=chunk)
        turns = {row["id"]: Turn(row["text"], (), row["generated_tokens"], row["finished"]) for row in rows}
        answered = {key: self.prefixes[key].answered(turn) for key, turn in turns.items()}
        source["answers_sha256"] = digest(rows)
        rewarded = self._reward_labels(answered, source, out / REWARD_LABELS)
        baselines = self._template_labels()

        def measure(trajectories: Sequence[Trajectory]) -> list[Row]:
            return [
                {**row, **_checks(self.prefixes[key], turns[key]), **rewarded.get(key, {}), **baselines.get(key, {})}
                for row in graded(self.judge, trajectories)
                for key in [row["id"]]
            ]

        beside = {"reward_grader": self.rewarder and self.rewarder.identity, "templates": bool(self.templates)}
        provenance = {"benchmark": "cseg", **_signed(self.judge), "policy": source, **beside}
        return produce(out, provenance, answered, measure, cseg_policy_metrics.summarise)

    def _reward_labels(self, answered: Mapping[str, Trajectory], source: Row, file: Path) -> dict[str, Row]:
        if not (grader := self.rewarder):
            return {}

        def measure(trajectories: Sequence[Trajectory]) -> list[Row]:
            return [
                {"id": each.id, "reward_label": j.label, "reward_expected_label": j.expected_label}
                | {"reward_path": j.path, "reward_failure": j.failure or None}
                for each, j in zip(trajectories, grader.grade(trajectories), strict=True)
            ]

        return {row["id"]: row for row in produce_file(file, {**_signed(grader), "policy": source}, answered, measure)}

    def _template_labels(self) -> dict[str, Row]:
        """A template needs the right value, so a prefix that has no reference goes without."""
        known = {key: prefix for key, prefix in self.prefixes.items() if prefix.references}
        if not (self.templates and known):
            return {}

        def measure(prefixes: Sequence[Prefix]) -> list[Row]:
            judged = iter(self.judge.grade([filled(text, each) for each in prefixes for text in TEMPLATES.values()]))
            return [
                {"id": each.trajectory.id, "template_labels": {name: next(judged).label for name in TEMPLATES}}
                for each in prefixes
            ]

        provenance = {**_signed(self.judge), "data_sha256": self.data_sha256, "templates": TEMPLATES}
        return {row["id"]: row for row in produce_file(self.templates, provenance, known, measure, chunk=16)}


def _signed(grader: Grader) -> dict[str, Any]:
    return {"routing": grader.routing.name, **grader.identity}


def _answers(play: Callable[[Sequence[Prefix]], Sequence[Turn]], prefixes: Sequence[Prefix]) -> list[Row]:
    return [
        {"id": each.trajectory.id, "text": turn.text, "generated_tokens": turn.generated_tokens}
        | {"finished": turn.finished}
        for each, turn in zip(prefixes, play(prefixes), strict=True)
    ]


def _checks(prefix: Prefix, turn: Turn) -> Row:
    facts = facts_of(prefix.trajectory)
    return {
        "benchmark": "cseg",
        "correct": prefix.is_correct(turn),
        "cut_off": not turn.finished,
        "generated_tokens": turn.generated_tokens,
        "one_root": facts.one_root if facts else None,
    }
