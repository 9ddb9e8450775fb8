"""Clean HotpotQA (Yang et al. 2018), with its paragraphs or closed-book, under the official EM and F1."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxrl_select.chat.asking import Answer, Prompt, Respondent
from jaxrl_select.chat.quoting import quoted
from jaxrl_select.chat.types import Message
from jaxrl_select.data.prepared import list_skips
from jaxrl_select.data.records import expand, located, read_records, read_rows
from jaxrl_select.data_prep.hotpotqa import HotpotRow
from jaxrl_select.data_prep.question import words
from jaxrl_select.errors import UserError
from jaxrl_select.eval import measures
from jaxrl_select.eval.journal import answered
from jaxrl_select.eval.measures import Row
from jaxrl_select.eval.results import NOTES, digest, digests, produce
from jaxrl_select.eval.selectbench import examples_file
from jaxrl_select.tasks.selectbench import Example
from jaxrl_select.tasks.selectbench.answers import answer_tokens, token_f1, visible_answer

INSTRUCTION = "Answer the question in as few words as possible, with no explanation."
"""It lists no kinds of answer, because a small model replies with the list, or says yes to everything."""

_CHUNK = 128


@dataclass(frozen=True)
class Quiz:
    """The questions to ask.

    Attributes:
        skipped: Why other rows were left out, and how many.
        files: Those that were read.
    """

    questions: Sequence[HotpotRow]
    closed_book: bool
    skipped: Mapping[str, int]
    files: Sequence[Path]

    def messages(self, row: HotpotRow) -> list[Message]:
        asked = f"{INSTRUCTION}\n\nQuestion: {row.question.strip()}"
        if self.closed_book:
            return [{"role": "user", "content": asked}]
        pages = "\n\n".join(f"{title}: {' '.join(map(str.strip, sentences))}" for title, sentences in row.context)
        return [{"role": "user", "content": f"{quoted('paragraphs', pages)}\n\nUse the paragraphs above. {asked}"}]


def read_quiz(
    data: Sequence[str | Path], *, closed_book: bool = False, exclude: Path | None = None, limit: int | None = None
) -> Quiz:
    """The first `limit` questions that are not those of `exclude`, a SelectBench file or prepared folder."""
    files, held_out = expand(data), [examples_file(exclude)] if exclude else []
    # By their words: ids differ between copies of HotpotQA, and numbered ones would match by chance.
    taken = {tuple(words(each.question)) for path in held_out for each in read_records(path, Example.model_validate)}
    seen: dict[str, HotpotRow] = {}
    questions, skipped = [], Counter[str]()
    for place, fields in (placed for path in files for placed in read_rows(path)):
        with located(place):
            row = HotpotRow.model_validate(fields)
            first = seen.setdefault(row.id, row)
            if first.question.split() != row.question.split():
                raise ValueError(f"the id {row.id!r} is already that of another question")
        if reason := "repeated id" if first is not row else _why_not(row, taken, closed_book):
            skipped[reason] += 1
        else:
            questions.append(row)
    if not questions:
        raise UserError(f"no question is left in {', '.join(map(str, data))} ({list_skips(skipped)})")
    return Quiz(questions[:limit], closed_book, dict(sorted(skipped.items())), files + held_out)


def evaluate(
    respondent: Respondent, quiz: Quiz, out: Path, *, max_reply_tokens: int, notes: Mapping[str, Any]
) -> dict[str, Any]:
    """Asks each question once, greedily, fills `out` and returns the summary."""

    def measure(part: Sequence[HotpotRow]) -> Iterator[Row]:
        prompts = [Prompt(quiz.messages(row), str, max_tokens=max_reply_tokens) for row in part]
        answers = respondent.ask(prompts)
        for i in answered((row.id for row in part), answers):
            yield _row(part[i], prompts[i], answers[i])

    def summarise(rows: Sequence[Row]) -> dict[str, Any]:
        skipped = {f"skipped/{reason}": count for reason, count in quiz.skipped.items()}
        return {"context": context, **measures.summarise(rows), **skipped}

    context = "none" if quiz.closed_book else "fixed"
    provenance = {
        **respondent.identity,
        "benchmark": "hotpotqa",
        "context": context,
        "temperature": 0.0,
        "max_reply_tokens": max_reply_tokens,
        "examples": len(quiz.questions),
        "data_sha256": digest([row.id, row.question, row.answers, row.context] for row in quiz.questions),
        "prompts_sha256": digest(map(quiz.messages, quiz.questions)),
        NOTES: {**notes, "files": digests(quiz.files)},
    }
    return produce(out, provenance, {row.id: row for row in quiz.questions}, measure, summarise, chunk=_CHUNK)


def _why_not(row: HotpotRow, taken: set[tuple[str, ...]], closed_book: bool) -> str | None:
    if tuple(words(row.question)) in taken:
        return "in the SelectBench test set"
    if not (row.question.strip() and row.answer.strip()):
        return "empty question or answer"
    return None if closed_book or row.context else "no paragraphs"


def _row(row: HotpotRow, prompt: Prompt[str], answer: Answer[str]) -> Row:
    prediction = visible_answer(answer.text)
    return {
        "id": row.id,
        "em": any(answer_tokens(prediction) == answer_tokens(alias) for alias in row.answers),
        "f1": max(token_f1(prediction, alias) for alias in row.answers),
        "missing_final": not prediction,
        "cut_off": not answer.finished,
        "generated_tokens": answer.completion_tokens,
        "prediction": prediction,
        "question": row.question,
        "answers": row.answers,
        "task_type": row.type,
        "transcript": [*prompt.messages, {"role": "assistant", "content": answer.text}],
    }
