"""Evaluating a generative grader twice over: at each node of the gold paths, and on its own way down the tree."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from jaxrl_select.chat.asking import Answer, Prompt, Respondent
from jaxrl_select.chat.local_respondent import ATTEMPTS
from jaxrl_select.data.records import read_records
from jaxrl_select.data_prep.cseg.cases import along_gold_paths
from jaxrl_select.eval import cseg, cseg_nodes
from jaxrl_select.eval.results import RECORDS, digest, produce
from jaxrl_select.experiment.teaching import ask_once
from jaxrl_select.tasks.cseg.generative import GenerativeGrader
from jaxrl_select.tasks.cseg.node_task import Case, verdict_in

T = TypeVar("T")

NODES = "nodes"
"""The folder, inside an evaluation's, with the gold paths' nodes."""


def evaluate(grader: GenerativeGrader, benchmark: cseg.Data, out: Path) -> dict[str, Any]:
    """Fills `out` as `eval cseg` does, and `out/nodes`, whose summary it returns. No prompt is asked twice."""
    cases = {case.id: case for case in along_gold_paths(benchmark.trajectories.values(), grader.routing)}
    pools = {pool: place for place, pool in enumerate(dict.fromkeys(case.pool for case in cases.values()))}

    def measure(some: Sequence[Case]) -> Iterator[dict[str, Any]]:
        rows = ask_once(grader.respondent, grader.prompts, some, grader.max_reply_tokens)
        for case, row in zip(some, rows, strict=True):
            yield row | {"pool": pools[case.pool], "verdict": verdict_in(case.node, row["reply"], row["finished"])}

    provenance = {**benchmark.provenance(grader.routing), **grader.identity, "benchmark": "cseg nodes"}
    summary = produce(
        out / NODES, provenance, cases, measure, cseg_nodes.summarise, chunk=128, together=lambda case: case.pool
    )
    replies: dict[str, Answer[Any]] = {
        digest(cases[row["id"]].question(grader.prompts).messages): Answer(
            None, row["reply"], row["completion_tokens"], row["finished"], failure=row["failure"] or ""
        )
        for row in read_records(out / NODES / RECORDS, dict)
    }
    cseg.evaluate(dataclasses.replace(grader, respondent=_Recalling(grader.respondent, replies)), benchmark, out)
    return summary


class _Recalling:
    """Answers as the local `model` would, but reuses the replies that it has given, by their messages' digest."""

    def __init__(self, model: Respondent, replies: Mapping[str, Answer[Any]]):
        self._model, self._replies = model, replies
        self.identity, self.usage, self.cache_share = model.identity, model.usage, model.cache_share

    def start(self, prompts: Sequence[Prompt[T]]) -> Callable[[], list[Answer[T]]]:
        return lambda: self.ask(prompts)

    def ask(self, prompts: Sequence[Prompt[T]]) -> list[Answer[T]]:
        answers: list[Answer[T]] = [Answer(None)] * len(prompts)
        for attempt in range(ATTEMPTS):
            pending = {i: prompts[i].after(attempt) for i, answer in enumerate(answers) if answer.value is None}
            said = {i: self._replies[key] for i in pending if (key := digest(pending[i])) in self._replies}
            new: dict[int, Any] = {i: prompts[i] for i in pending if i not in said}
            plain = [dataclasses.replace(new[i], messages=pending[i], parse=str, form=None) for i in new]
            said |= zip(new, self._model.ask(plain) if plain else [], strict=True)
            for i, reply in said.items():
                if not reply.failure:
                    answers[i] = prompts[i].read(reply.text, reply.completion_tokens, reply.finished, reply.model)
                elif not attempt:
                    answers[i] = Answer(None, failure=reply.failure)
        return answers
