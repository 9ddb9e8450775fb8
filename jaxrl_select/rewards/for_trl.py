"""For TRL's `GRPOTrainer`: rows, reward functions and the search tool."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from jaxrl_select.errors import UserError
from jaxrl_select.rewards.benchmarks import (
    Benchmark,
    CsegGrading,
    Row,
    SelectBenchRules,
    example_of,
    read_split,
    search,
)
from jaxrl_select.rewards.episodes import EpisodeReader
from jaxrl_select.tasks.protocol import Reward

_log = logging.getLogger(__name__)


def trl_rows(benchmark: str, files: str | Path, **options: Any) -> list[Row]:
    """Rows for `Dataset.from_list`, from a split of "selectbench" or "cseg". `options` are the task's."""
    rows = [{"prompt": prompt, **fields} for prompt, fields in read_split(benchmark, files, options)]
    # `from_list` would keep only the columns that the first row has.
    blank = dict.fromkeys(name for row in rows for name in row)
    return [blank | row for row in rows]


class TrlSearch:
    """The `environment_factory` for SelectBench. TRL makes the tool from the public method and its docstring."""

    def reset(self, context: str, **_: Any) -> None:
        self._context, self._queries = context, list[str]()

    def selectbench_search(self, query: str) -> str:
        """Search for evidence.

        Args:
            query: What to search for.
        """
        self._queries.append(query)
        return search(self._context, self._queries)


class _TrlReward:
    def __init__(self, benchmark: Benchmark, tokenizer: Any, thinking: bool):
        self._benchmark, self._reader = benchmark, EpisodeReader(benchmark.task, tokenizer, thinking)
        self.__name__ = benchmark.name  # under which TRL logs it

    def __call__(
        self,
        prompts: Sequence[Any] = (),
        completions: Sequence[Any] = (),
        *,
        completion_ids: Sequence[Sequence[int]],
        log_metric: Callable[[str, float], None] | None = None,
        **columns: Any,
    ) -> list[float | None]:
        """A reward for each completion. None for one that could not be computed, or for another task's row.

        It reads the ids. The text has lost the token counts, the ends of turns, and whether a reply was cut off.
        """
        _refuse_further_turns(completions)
        rows = self._rows(columns, len(completion_ids))
        examples = {index: example_of(self._benchmark, row) for index, row in rows.items()}
        episodes = [(each, self._reader.from_ids(each, completion_ids[index])) for index, each in examples.items()]
        rewards = self._benchmark.rewards(episodes)
        if failures := [reward for reward in rewards if isinstance(reward, str)]:
            _log.warning("%s: %d of %d rewards are missing (%s)", self.__name__, len(failures), len(rows), failures[0])
        if log_metric:
            for name, mean in _means(rewards).items():
                log_metric(f"{self.__name__}/{name}", mean)
        values = {index: each.value for index, each in zip(rows, rewards, strict=True) if isinstance(each, Reward)}
        return [values.get(index) for index in range(len(completion_ids))]

    def _rows(self, given: Mapping[str, Any], count: int) -> dict[int, Row]:
        """This benchmark's rows, by their place in the batch. TRL's own arguments come among the columns."""
        columns = {name: values for name, values in given.items() if isinstance(values, list)}
        columns.pop("environments", None)
        if not (marks := [name for name in self._benchmark.columns if name in columns]):
            raise UserError(
                f"the {self.__name__} reward got no {self._benchmark.columns[0]} column: "
                f"build the data set with trl_rows({self.__name__!r}, ...), and leave remove_unused_columns off"
            )
        ours = (index for index in range(count) if any(columns[name][index] is not None for name in marks))
        return {index: {name: values[index] for name, values in columns.items()} for index in ours}


class TrlSelectBench(_TrlReward):
    """The rule reward, length penalty included.

    Args:
        tokenizer: The policy's, or its hub name or folder.
        thinking: The `enable_thinking` in the trainer's `chat_template_kwargs`.
        options: `matcher`, `length_free` and `length_limit`.
    """

    def __init__(self, tokenizer: Any, *, thinking: bool = True, **options: Any):
        super().__init__(SelectBenchRules(**options), tokenizer, thinking)


class TrlCseg(_TrlReward):
    """(label - 1) / 6 from any grader, behind the citation gate.

    Args:
        tokenizer: The policy's, or its hub name or folder.
        thinking: The `enable_thinking` in the trainer's `chat_template_kwargs`.
        options: `grader`, `routing` and `dense`, as `CsegGrading` describes them.
    """

    def __init__(self, tokenizer: Any, *, thinking: bool = True, **options: Any):
        super().__init__(CsegGrading(**options), tokenizer, thinking)


def _refuse_further_turns(completions: Sequence[Any]) -> None:
    for messages in (completion for completion in completions if not isinstance(completion, str)):
        if sum(message.get("role") == "assistant" for message in messages) > 2:
            raise UserError("an episode has more than one round of tool calls; set max_tool_calling_iterations=1")


def _means(rewards: Sequence[Reward | str]) -> dict[str, float]:
    columns = defaultdict(list)
    for reward in rewards:
        figures = {**reward.parts, "missing": 0.0} if isinstance(reward, Reward) else {"missing": 1.0}
        for name, value in figures.items():
            columns[name].append(value)
    return {name: fmean(values) for name, values in columns.items()}
