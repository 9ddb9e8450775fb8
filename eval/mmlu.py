"""MMLU as lm-evaluation-harness scores it: the likeliest letter after a plain prompt, with no chat template."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxrl_select.errors import UserError
from jaxrl_select.eval import measures
from jaxrl_select.eval.measures import Row
from jaxrl_select.eval.mmlu_data import CATEGORY, LETTERS, Item, Question
from jaxrl_select.eval.results import digest, produce

if TYPE_CHECKING:
    from jaxrl_select.eval.endings import Endings
    from jaxrl_select.handle import Model

ENDINGS = tuple(f" {letter}" for letter in LETTERS)

_CHUNK = 512  # a subject that two chunks share has its shots read twice


def prompt(item: Item, shots: int | None = None) -> str:
    """The text before the letter, with all the item's shots or only the first few."""
    subject = item.question.subject.replace("_", " ")
    header = f"The following are multiple choice questions (with answers) about {subject}."
    solved = [f"{_asked(shot)} {shot.answer}" for shot in item.shots[:shots]]
    return "\n\n".join([header, *solved, _asked(item.question)])


def evaluate(
    items: Sequence[Item],
    out: Path,
    endings: Callable[[], "Endings"],
    model: Callable[[], "Model"],
    provenance: Mapping[str, Any],
) -> dict[str, Any]:
    """Fills `out` and returns the summary. `endings` and `model` are called once, and only if something is left."""
    shots = len(items[0].shots)
    fitting, loaded = functools.cache(lambda: _refuse_long_questions(endings(), items)), functools.cache(model)

    def measure(part: Sequence[Item]) -> Iterator[Row]:
        used, prompts = _fit(fitting(), part)
        for item, count, logprobs in zip(part, used, fitting().logprobs(loaded(), prompts), strict=True):
            yield _row(item, count, logprobs.tolist())

    def summarise(rows: Sequence[Row]) -> dict[str, Any]:
        return {"shots": shots, "fewer_shots": sum(row["shots"] < shots for row in rows), **measures.summarise(rows)}

    setting = {
        "benchmark": "mmlu",
        "shots": shots,
        "examples": len(items),
        # Of the contents, so that runs on the two layouts can be compared.
        "data_sha256": digest([item.id, item.question.model_dump()] for item in items),
        "prompts_sha256": digest(map(prompt, items)),
    }
    return produce(out, {**provenance, **setting}, {item.id: item for item in items}, measure, summarise, chunk=_CHUNK)


def _asked(question: Question) -> str:
    choices = [f"{letter}. {choice}" for letter, choice in zip(LETTERS, question.choices, strict=True)]
    return "\n".join([question.question.strip(), *choices, "Answer:"])


def _refuse_long_questions(endings: "Endings", items: Sequence[Item]) -> "Endings":
    for item, tokens in zip(items, endings.encode([prompt(item, 0) for item in items]), strict=True):
        if len(tokens) > endings.room:
            raise UserError(
                f"{item.place}: with no shots its prompt has {len(tokens)} tokens, and the model has room for "
                f"{endings.room}"
            )
    return endings


def _fit(endings: "Endings", items: Sequence[Item]) -> tuple[list[int], list[list[int]]]:
    """Each item's number of shots and its tokens. As in MMLU's own code, a prompt too long loses its last shots."""
    shots, prompts = [len(item.shots) for item in items], endings.encode([prompt(item) for item in items])
    for i, item in enumerate(items):
        while len(prompts[i]) > endings.room:
            shots[i] -= 1
            (prompts[i],) = endings.encode([prompt(item, shots[i])])
    return shots, prompts


def _row(item: Item, shots: int, logprobs: list[float]) -> Row:
    if not all(map(math.isfinite, logprobs)):
        raise UserError(f"the model's log-probabilities for {item.id} are {logprobs}; are its weights finite?")
    prediction = LETTERS[logprobs.index(max(logprobs))]
    return {
        "id": item.id,
        "correct": prediction == item.question.answer,
        "prediction": prediction,
        "logprobs": logprobs,
        "shots": shots,
        "category": CATEGORY.get(item.question.subject),
        **item.question.model_dump(),
    }
