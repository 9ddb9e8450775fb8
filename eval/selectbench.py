"""SelectBench evaluation, of episodes played here or of replies made elsewhere."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from jaxrl_select.chat.types import Message, Turn
from jaxrl_select.data.records import read_records, sha256
from jaxrl_select.errors import UserError
from jaxrl_select.eval.measures import Row, summarise
from jaxrl_select.eval.results import produce, some
from jaxrl_select.tasks.selectbench import Example, Outcome, SelectBench

Play = Callable[[Sequence[Example]], Sequence[Sequence[Turn]]]
"""Plays one episode for each example, and returns the model's turns in the same order."""


class Reply(BaseModel):
    """A row of a responses file."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    id: str
    tool_success: bool
    final_turn: str
    generated_tokens: int = Field(ge=0, lt=2**63)


def load_examples(data: Path, task: SelectBench, limit: int | None = None) -> list[Example]:
    """The first `limit` examples of a file, or of a prepared folder's test split. Every row is checked."""
    if limit is not None and limit < 1:
        raise UserError(f"the limit must be at least 1, not {limit}")
    return read_records(examples_file(data), task.example)[:limit]


def evaluate(
    play: Play, task: SelectBench, data: Path, out: Path, *, provenance: Mapping[str, Any], limit: int | None = None
) -> dict[str, Any]:
    """Plays and scores each example, fills `out` and returns the summary.

    `play` is called at most once, after the data and the folder have been checked, and not at all if `out` already
    holds this run. `provenance` must name whatever else decides the replies: the weights and the sampling settings.
    """
    examples = load_examples(data, task, limit)

    def measure(part: Sequence[Example]) -> list[Row]:
        return [_played(task, example, turns) for example, turns in zip(part, play(part), strict=True)]

    prompt = {"system_prompt": task.system_prompt, "tools": task.tools}
    return produce(
        out,
        {**provenance, **prompt, **_setting(task, data, examples)},
        _by_id(examples),
        measure,
        summarise,
        chunk=len(examples),
    )


def score(task: SelectBench, data: Path, responses: Path, out: Path) -> dict[str, Any]:
    """Scores a file with exactly one reply for each example, fills `out` and returns the summary."""
    examples = load_examples(data, task)
    replies = {reply.id: reply for reply in read_records(responses, Reply.model_validate)}
    ids = {example.id for example in examples}
    faults = []
    if missing := sorted(ids - replies.keys()):
        faults.append(f"no reply for {some(missing)}")
    if extra := sorted(replies.keys() - ids):
        faults.append(f"no example for {some(extra)}")
    if faults:
        raise UserError(f"the ids in {responses} do not match those in {data}: {'; '.join(faults)}")

    provenance = {"responses_sha256": sha256(responses), **_setting(task, data, examples)}
    return produce(
        out,
        provenance,
        _by_id(examples),
        lambda part: [_replied(task, each, replies[each.id]) for each in part],
        summarise,
    )


def examples_file(data: Path) -> Path:
    """The file itself, or the test split of a prepared folder."""
    return data / "test.jsonl" if data.is_dir() else data


def _by_id(examples: Sequence[Example]) -> dict[str, Example]:
    return {example.id: example for example in examples}


def _setting(task: SelectBench, data: Path, examples: Sequence[Example]) -> dict[str, Any]:
    return {
        "benchmark": "selectbench",
        "matcher": task.matcher,
        "length_free": task.length_free,
        "length_limit": task.length_limit,
        "data_sha256": sha256(examples_file(data)),
        "examples": len(examples),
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
    return {
        **asdict(outcome),
        **extra,
        "matcher": task.matcher,
        **example.model_dump(include={"question", "answers", "source", "task_type"}),
        "question_kind": example.question_kind,
        "transcript": transcript,
    }
