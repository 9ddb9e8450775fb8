"""Each benchmark's rows and rewards, in the one form that every other trainer's functions are built on."""

import contextlib
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxrl_select.chat.types import ToolCall, Turn
from jaxrl_select.data.records import expand, located, read_records
from jaxrl_select.errors import UserError
from jaxrl_select.experiment.graders import RULES, open_grader
from jaxrl_select.experiment.settings import GraderSettings
from jaxrl_select.tasks.cseg import ROUTINGS
from jaxrl_select.tasks.cseg.answering import AnswerTask, Prefix
from jaxrl_select.tasks.cseg.reward import GradedReward, reward_of
from jaxrl_select.tasks.protocol import Reward
from jaxrl_select.tasks.selectbench import Example, SelectBench
from jaxrl_select.tasks.selectbench.phrases import TOOL_NAME

Row = dict[str, Any]
Episode = tuple[Any, Sequence[Turn]]
"""An example, and the model's turns on it."""


class SelectBenchRules:
    """`options` are `matcher`, `length_free` and `length_limit`, as in `SelectBench`."""

    name, columns = "selectbench", ("context",)
    task_kind, row_options = SelectBench, ("system_prompt", "matcher")

    def __init__(self, **options: Any):
        _refuse_others(options, ("matcher", "length_free", "length_limit"))
        self.task = SelectBench(**options)

    @staticmethod
    def stored(example: Example) -> Row:
        return example.model_dump(exclude={"spans"})

    def result(self, example: Example) -> str | None:
        """What the tool gives."""
        return example.context

    def rewards(self, episodes: Sequence[Episode]) -> list[Reward | str]:
        return [self.task.reward(example, turns) for example, turns in episodes]


class CsegGrading:
    """A grader behind the citation gate.

    Args:
        grader: "rules", a classifier, a model or endpoint that writes verdicts, or the keys of `GraderSettings`.
        dense: Whether a classifier's reward follows its expected label, and not its likeliest.
    """

    name, columns = "cseg", ("documents", "messages")
    task_kind, row_options = AnswerTask, ("system_prompt", "layout")

    def __init__(
        self,
        grader: str | Path | Mapping[str, Any] = RULES,
        routing: str = "paper",
        dense: bool = True,
        **others: Any,
    ):
        _refuse_others(others, ("grader", "routing", "dense"))
        if routing not in ROUTINGS:
            raise UserError(f"routing must be {' or '.join(ROUTINGS)}, not {routing!r}")
        with located("grader"):
            settings = GraderSettings.model_validate(grader if isinstance(grader, Mapping) else {"model": str(grader)})
        self.task, self._dense = AnswerTask(), dense
        self._grader = GradedReward(open_grader(settings.remembering(), ROUTINGS[routing])).grader
        # verl calls from many threads. An endpoint serves them at once, and a local model has one cache.
        self._one_at_a_time = contextlib.nullcontext() if settings.is_endpoint else threading.Lock()

    @staticmethod
    def stored(example: Prefix) -> Row:
        return {**example.trajectory.row(), "reference": list(example.references)}

    def result(self, example: Prefix) -> str | None:
        return None

    def rewards(self, episodes: Sequence[Episode]) -> list[Reward | str]:
        """In place of a reward that could not be computed, the reason."""
        with self._one_at_a_time:
            judgments = self._grader.grade([example.answered(turns[-1]) for example, turns in episodes])
        return [reward_of(judgment, dense=self._dense) or judgment.failure for judgment in judgments]


Benchmark = SelectBenchRules | CsegGrading
BENCHMARKS: dict[str, type[Benchmark]] = {kind.name: kind for kind in (SelectBenchRules, CsegGrading)}


def read_split(name: str, files: str | Path, options: Mapping[str, Any]) -> list[tuple[list[Any], Row]]:
    """The prompt and the checked fields of each row."""
    if name not in BENCHMARKS:
        raise UserError(f"the benchmark must be {' or '.join(BENCHMARKS)}, not {name!r}")
    kind: Any = BENCHMARKS[name]
    _refuse_others(options, kind.row_options)
    task = kind.task_kind(**options)
    examples = (example for path in expand(files) for example in read_records(path, task.example))
    return [(list(task.opening(example)), kind.stored(example)) for example in examples]


def example_of(benchmark: Benchmark, row: Mapping[str, Any]) -> Any:
    with located(f"the {benchmark.name} row with id {row.get('id')!r}"):
        return benchmark.task.example(plain(row))


def plain(value: Any) -> Any:
    """Dicts and lists alone, less the nulls with which Arrow gives each row the fields of all the others."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [plain(item) for item in value]
    return plain(value.tolist()) if hasattr(value, "tolist") else value


def search(context: str, queries: Sequence[Any]) -> str:
    """What the task answers to the last of an episode's queries. Raises `ValueError` if none so far is usable."""
    turn = Turn("", tuple(ToolCall(TOOL_NAME, {"query": query}) for query in queries))
    if not (results := SelectBench().respond(Example.model_construct(context=context), [turn])):
        raise ValueError("the query must be a non-empty string")
    return results[-1]["content"]


def _refuse_others(options: Mapping[str, Any], known: Sequence[str]) -> None:
    if unknown := [name for name in options if name not in known]:
        raise UserError(f"unknown option {unknown[0]!r}; the options here are {', '.join(known)}")
