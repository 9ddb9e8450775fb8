"""For verl: rows, reward functions and the search tool."""

import functools
import json
import logging
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from jaxrl_select.errors import UserError
from jaxrl_select.rewards.benchmarks import (
    BENCHMARKS,
    Benchmark,
    CsegGrading,
    Row,
    SelectBenchRules,
    example_of,
    plain,
    read_split,
    search,
)
from jaxrl_select.rewards.episodes import EpisodeReader
from jaxrl_select.tasks.protocol import Reward
from jaxrl_select.tasks.selectbench.phrases import TOOL_NAME
from jaxrl_select.tasks.selectbench.task import SEARCH_TOOL

VERL_TOOLS = {
    "tools": [
        {"class_name": "jaxrl_select.rewards.VerlSearch", "config": {"type": "native"}, "tool_schema": SEARCH_TOOL}
    ]
}
"""The contents of the file that `multi_turn.tool_config_path` names."""

Score = dict[str, float]

_BATCH = ("data_sources", "solution_strs", "ground_truths", "extra_infos")
_NOT_OPTIONS = (*_BATCH, "reward_router_address", "reward_model_tokenizer")  # verl adds these for its own reward model
_log, _opening = logging.getLogger(__name__), threading.Lock()


def verl_rows(benchmark: str, files: str | Path, **options: Any) -> list[Row]:
    """Rows for a Parquet file, from a split of "selectbench" or "cseg". `options` are the task's."""
    rows = []
    for index, (prompt, fields) in enumerate(read_split(benchmark, files, options)):
        searches = benchmark == SelectBenchRules.name
        tool = {"tools_kwargs": {TOOL_NAME: {"create_kwargs": {"context": fields["context"]}}}} if searches else {}
        rows.append(
            {
                "data_source": benchmark,
                "agent_name": "tool_agent" if searches else "single_turn_agent",
                "prompt": prompt,
                # As text, since Parquet has no type for fields that differ from row to row.
                "reward_model": {"style": "rule", "ground_truth": json.dumps(fields)},
                "extra_info": {"index": index, **tool},
            }
        )
    return rows


class VerlSearch:
    """The search tool, with the members that verl's agent loop uses. It makes an instance for each call."""

    def __init__(self, config: Mapping[str, Any], tool_schema: Any):
        self.name, self.config, self.tool_schema = TOOL_NAME, config, tool_schema

    async def create(self, create_kwargs: Mapping[str, str]) -> tuple[str, None]:
        """The context serves as the instance's id, so there is nothing to keep or release."""
        return create_kwargs["context"], None

    async def execute(self, instance_id: str, parameters: Mapping[str, Any], **_: Any) -> tuple[Any, None, Row]:
        return SimpleNamespace(text=search(instance_id, [parameters.get("query")])), None, {}

    async def release(self, instance_id: str) -> None:
        pass


def verl_selectbench(
    data_source: Any = None, solution_str: str = "", ground_truth: Any = None, extra_info: Any = None, **kwargs: Any
) -> Score | list[Score]:
    """The rule reward as `score`, length penalty included, with `task_score` and the other outcomes beside it.

    It also takes the batch manager's four lists, and then returns a list.

    Args:
        kwargs: `tokenizer` (the policy's hub name or folder) and `response_length` (the rollout's). Optionally
            `thinking` (the template's `enable_thinking`), `matcher`, `length_free` and `length_limit`.
    """
    scores = []
    for reward in _rewards(SelectBenchRules, solution_str, ground_truth, extra_info, kwargs):
        assert isinstance(reward, Reward)
        # verl wants the same keys of every sample, and only some examples have an injection.
        parts = {name: value for name, value in reward.parts.items() if not name.startswith("injection")}
        scores.append({"score": reward.value, **parts})
    return scores if "solution_strs" in kwargs else scores[0]


def verl_cseg(
    data_source: Any = None,
    solution_str: str = "",
    ground_truth: Any = None,
    extra_info: Any = None,
    *,
    missing: float | None = None,
    **kwargs: Any,
) -> Score | list[Score]:
    """(label - 1) / 6 as `score`, from any grader, behind the citation gate.

    It also takes the batch manager's four lists, and then returns a list.

    Args:
        missing: The score of an answer that could not be graded, which is then marked `missing`. verl has no value
            for "no reward", so without this such an answer raises `UserError`.
        kwargs: `tokenizer` (the policy's hub name or folder) and `response_length` (the rollout's). Optionally
            `thinking` (the template's `enable_thinking`), and `grader`, `routing` and `dense` as in `CsegGrading`.
    """
    scores = []
    for reward in _rewards(CsegGrading, solution_str, ground_truth, extra_info, kwargs):
        if isinstance(reward, Reward):
            scores.append({"score": reward.value, "task_score": reward.score, "missing": 0.0})
        elif missing is None:
            raise UserError(f"an answer could not be graded ({reward}); to give it a score, set reward_kwargs.missing")
        else:
            _log.warning("cseg: an answer could not be graded (%s), and scores %g", reward, missing)
            scores.append({"score": float(missing), "task_score": float(missing), "missing": 1.0})
    return scores if "solution_strs" in kwargs else scores[0]


def _rewards(
    kind: type[Benchmark], text: str, truth: Any, info: Any, kwargs: Mapping[str, Any]
) -> Sequence[Reward | str]:
    options = plain({name: value for name, value in kwargs.items() if name not in _NOT_OPTIONS})
    if absent := [name for name in ("tokenizer", "response_length") if name not in options]:
        raise UserError(f"the {kind.name} reward needs {' and '.join(absent)} in custom_reward_function.reward_kwargs")
    limit = options.pop("response_length")
    with _opening:
        benchmark, reader = _open(kind.name, options.pop("tokenizer"), json.dumps(options, sort_keys=True, default=str))
    samples = [(text, truth, info)]
    if "solution_strs" in kwargs:
        samples = list(zip(*(kwargs[name] for name in _BATCH[1:]), strict=True))
    episodes = []
    for text, truth, info in samples:
        example = example_of(benchmark, _row(truth))
        episodes.append((example, reader.from_text(example, text, limit, benchmark.result(example), _turns(info))))
    return benchmark.rewards(episodes)


@functools.cache
def _open(name: str, tokenizer: Any, options: str) -> tuple[Benchmark, EpisodeReader]:
    """verl repeats the options with every sample, and a grader is to be loaded once."""
    given = json.loads(options)
    thinking = given.pop("thinking", True)
    benchmark = BENCHMARKS[name](**given)
    return benchmark, EpisodeReader(benchmark.task, tokenizer, thinking)


def _row(truth: Any) -> Mapping[str, Any]:
    try:
        row = json.loads(truth) if isinstance(truth, str) else truth
    except ValueError:
        row = None
    if not isinstance(row, Mapping):
        raise UserError(f"ground_truth must be a whole row, as verl_rows writes it, not {truth!r:.60}")
    return row


def _turns(info: Mapping[str, Any] | None) -> int | None:
    """The model's. verl counts the prompt and each round of results too, and only its naive manager passes that on."""
    counted = (info or {}).get("num_turns")
    return None if counted is None else int(counted) // 2
