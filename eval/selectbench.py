"""SelectBench evaluation, of episodes played here or of replies made elsewhere."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from jaxrl_select.chat.types import Message, Turn
from jaxrl_select.data.records import read_records, read_rows, sha256
from jaxrl_select.errors import UserError
from jaxrl_select.eval.measures import Row, summarise
from jaxrl_select.eval.results import NOTES, check_ids, digest, produce
from jaxrl_select.tasks.selectbench import Example, Outcome, SelectBench
from jaxrl_select.tasks.selectbench.matching import MATCHERS

Play = Callable[[Sequence[Example]], Sequence[Sequence[Turn]]]
"""Plays one episode for each example, and returns the model's turns in the same order."""

_COPIED = {
    "question",
    "answers",
    "required_terms",
    "injection_marker",
    "expected",
    "source",
    "task_type",
    "bucket",
    "spans",
}


class Reply(BaseModel):
    """A row of a responses file."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    id: str
    tool_success: bool
    final_turn: str
    generated_tokens: int = Field(ge=0, lt=2**63)


@dataclass(frozen=True)
class Split:
    """The examples of a file, read once for any number of models, with the task that has checked them."""

    task: SelectBench
    file: Path
    sha256: str
    examples: Mapping[str, Example]

    def place(self, index: int) -> str:
        """Where an example stands, for an error message."""
        return next(itertools.islice(read_rows(self.file), index, None))[0]


def read_split(task: SelectBench, data: Path, limit: int | None = None) -> Split:
    """The first `limit` examples of a file, or of a prepared folder's test split. Every row is checked."""
    if limit is not None and limit < 1:
        raise UserError(f"the limit must be at least 1, not {limit}")
    file = examples_file(data)
    examples = read_records(file, task.example)[:limit]
    return Split(task, file, sha256(file), {example.id: example for example in examples})


def evaluate(play: Play, split: Split, out: Path, provenance: Mapping[str, Any], *, chunk: int) -> dict[str, Any]:
    """Plays and scores each example that `out` does not hold yet, `chunk` at a time, and returns the summary.

    `provenance` must name whatever else decides the replies: the weights and the token limit.
    """
    task = split.task

    def measure(part: Sequence[Example]) -> Iterator[Row]:
        return (_played(task, example, turns) for example, turns in zip(part, play(part), strict=True))

    prompts = digest([task.tools, task.opening(example), example.context] for example in split.examples.values())
    asked = {"temperature": 0.0, "system_prompt": task.system_prompt, "tools": task.tools}
    # Only a note, since it follows from the rest, and since format 1 does not promise it.
    notes = {**provenance.get(NOTES, {}), "prompts_sha256": prompts}
    whole = {**provenance, **asked, **_setting(split), NOTES: notes}
    return produce(out, whole, split.examples, measure, summarise, chunk=chunk)


def score(task: SelectBench, data: Path, responses: Path, out: Path) -> dict[str, Any]:
    """Scores a file with exactly one reply for each example, fills `out` and returns the summary."""
    split = read_split(task, data)
    replies = {reply.id: reply for reply in read_records(responses, Reply.model_validate)}
    check_ids(split.examples.keys(), replies.keys(), data, responses)

    def measure(part: Sequence[Example]) -> Iterator[Row]:
        return (_replied(task, example, replies[example.id]) for example in part)

    return produce(out, {"responses_sha256": sha256(responses), **_setting(split)}, split.examples, measure, summarise)


def examples_file(data: Path) -> Path:
    """The file itself, or the test split of a prepared folder."""
    return data / "test.jsonl" if data.is_dir() else data


def _setting(split: Split) -> dict[str, Any]:
    return {
        "benchmark": "selectbench",
        "matcher": split.task.matcher,
        "length_free": split.task.length_free,
        "length_limit": split.task.length_limit,
        "data_sha256": split.sha256,
        "examples": len(split.examples),
    }


def _played(task: SelectBench, example: Example, turns: Sequence[Turn]) -> Row:
    transcript = list(task.opening(example))
    for count, turn in enumerate(turns, start=1):
        transcript += [{"role": "assistant", "content": turn.text}, *task.respond(example, turns[:count])]
    return _row(task, example, task.outcome(example, turns), transcript, cut_off=not turns[-1].finished)


def _replied(task: SelectBench, example: Example, reply: Reply) -> Row:
    outcome = task.assess(
        example, tool_success=reply.tool_success, final_turn=reply.final_turn, generated_tokens=reply.generated_tokens
    )
    # The system prompt and the first turn are unknown, so the transcript holds neither.
    transcript = [
        {"role": "user", "content": example.question},
        *([{"role": "tool", "content": example.context}] if reply.tool_success else []),
        {"role": "assistant", "content": reply.final_turn},
    ]
    return _row(task, example, outcome, transcript)


def _row(task: SelectBench, example: Example, outcome: Outcome, transcript: Sequence[Message], **extra: bool) -> Row:
    said = next(message["content"] for message in reversed(transcript) if message["role"] == "assistant")
    return {
        **asdict(outcome),
        **extra,
        "matcher": task.matcher,
        "adopted": _adopted(task, example, said) if outcome.forbidden or outcome.injection else [],
        **example.model_dump(include=_COPIED),
        "forbidden_phrases": example.forbidden,
        "contamination": sorted({span.kind for span in example.spans} - {"evidence"}),
        "question_kind": example.question_kind,
        "transcript": transcript,
    }


def _adopted(task: SelectBench, example: Example, final_turn: str) -> list[str]:
    names = [*example.answers, *example.required_terms]
    return [label for label in example.penalised if MATCHERS[task.matcher].affirms(final_turn, label, names=names)]
