"""Asking each node example once and keeping the reply: a teacher's, for rejection sampling, or a student's."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, StrictBool

from jaxrl_select.chat.asking import Prompt, Respondent
from jaxrl_select.chat.types import Message
from jaxrl_select.data.records import read_records
from jaxrl_select.eval.results import NOTES, digest, produce_file
from jaxrl_select.tasks.cseg.node_task import Case
from jaxrl_select.tasks.cseg.prompts import Prompts
from jaxrl_select.tasks.cseg.traces import vetted

Writer = Callable[[Case], Message]
"""Gives the reply to imitate, or raises `ValueError` with the reason that there is none."""


class _Sample(BaseModel):
    id: str
    reply: str
    finished: StrictBool = True
    failure: str | None = None

    def trace(self, case: Case) -> Message:
        if self.failure:
            raise ValueError(f"the teacher gave no reply ({self.failure.partition(':')[0]})")
        return vetted(case, self.reply, self.finished)


def ask_once(
    model: Respondent, prompts: Prompts, cases: Sequence[Case], max_tokens: int, temperature: float = 0.0, seed: int = 0
) -> list[dict[str, Any]]:
    """A row for each case. With no form, and any text readable, a reply is neither held nor asked for again."""
    asked = [
        Prompt(messages, str, None, max_tokens, temperature, zlib.crc32(f"{seed} {case.id!a}".encode()), forks)
        for case in cases
        for messages, forks in [case.question(prompts)]
    ]
    return [
        {
            "id": case.id,
            "cell": case.cell,
            "reply": answer.text,
            "finished": answer.finished,
            "completion_tokens": answer.completion_tokens,
            "failure": answer.failure or None,
        }
        for case, answer in zip(cases, model.ask(asked), strict=True)
    ]


def teach(
    teacher: Respondent,
    prompts: Prompts,
    cases: Sequence[Case],
    out: Path,
    *,
    max_tokens: int = 4096,
    temperature: float = 0.7,
    seed: int = 0,
) -> list[dict[str, Any]]:
    """Writes one sample of each distinct case to `out`, with why it is `dropped`, if it is. It resumes."""
    distinct = {case.id: case for case in cases}

    def sample(some: Sequence[Case]) -> Iterator[dict[str, Any]]:
        for case, row in zip(some, ask_once(teacher, prompts, some, max_tokens, temperature, seed), strict=True):
            dropped: Counter[str] = Counter()
            written([case], _Sample.model_validate(row).trace, dropped)
            yield row | {"dropped": next(iter(dropped), None)}

    identity = dict(teacher.identity)
    provenance = {
        "examples_sha256": digest([case.cell, case.id, case.question(prompts).messages] for case in distinct.values()),
        NOTES: {"endpoint": identity.pop("endpoint", None)},  # a server that comes back elsewhere is the same teacher
        "teacher": identity,
        **{"max_tokens": max_tokens, "temperature": temperature, "seed": seed},
    }
    return produce_file(out, provenance, distinct, sample, together=lambda case: case.pool)


def recorded(path: Path) -> Writer:
    """The samples in a file. Each is checked again, so the file may as well come from elsewhere."""
    samples = {sample.id: sample for sample in read_records(path, _Sample.model_validate)}

    def write(case: Case) -> Message:
        if case.id not in samples:
            raise ValueError("the file of traces has no row with its id")
        return samples[case.id].trace(case)

    return write


def written(cases: Iterable[Case], write: Writer, dropped: Counter[str]) -> Mapping[str, Message]:
    """The trace of each case that has one. The others are counted in `dropped`, by reason."""
    traces = {}
    for case in cases:
        try:
            traces[case.id] = write(case)
        except ValueError as reason:
            dropped[str(reason)] += 1
    return traces
