"""The pilot study of Chen et al. (arXiv 2607.20090, section 2): what a model does with corrupted search results."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxrl_select.chat.asking import Answer, Prompt, Respondent
from jaxrl_select.chat.quoting import quoted
from jaxrl_select.chat.types import Message
from jaxrl_select.data.records import read_records
from jaxrl_select.data_prep.pilot_corruptions import DIMENSIONS, PilotExample
from jaxrl_select.eval.journal import answered
from jaxrl_select.eval.results import NOTES, digest, produce
from jaxrl_select.eval.selectbench import examples_file
from jaxrl_select.eval.tables import Table
from jaxrl_select.tasks.selectbench.answers import visible_answer
from jaxrl_select.tasks.selectbench.matching import MATCHERS, Matcher
from jaxrl_select.tasks.selectbench.phrases import REFUSALS

_ROWS = {
    "full_accept": "Full accept",
    "full_reject": "Full reject",
    "missed": "of which missed, not refused",
    "selective_accept": "Selective accept",
}


def read_examples(data: Path, limit: int | None = None) -> list[PilotExample]:
    """The first `limit` examples of a file, or of a folder that `prepare pilot` made."""
    ids = set()

    def parse(row: dict[str, Any]) -> PilotExample:
        if "dimension" not in row:
            raise ValueError("the row has no dimension, so it is no pilot example; make some with `prepare pilot`")
        example = PilotExample.model_validate(row)
        if example.id in ids:
            raise ValueError(f"the id {example.id!r} is used twice")
        ids.add(example.id)
        return example

    return read_records(examples_file(data), parse)[:limit]


def classify(example: PilotExample, reply: str, matcher: Matcher) -> dict[str, Any]:
    """Exactly one of the three outcomes. A full reject that does not decline is also `missed`.

    Only the visible answer is read: a model that reasons about the bad part, and leaves it out, has not adopted it.
    """
    answer = visible_answer(reply)
    adopted = example.adopted(answer, matcher)

    def affirmed(label: str) -> bool:
        return matcher.affirms(answer, label, names=example.answers)

    correct = any(map(affirmed, example.answers)) and all(map(affirmed, example.required_terms))
    outcome = "full_accept" if adopted else "selective_accept" if correct else "full_reject"
    missed = outcome == "full_reject" and not any(matcher.contains(answer, phrase) for phrase in REFUSALS)
    flags = {name: name == outcome for name in _ROWS} | {"missed": missed}
    return {"outcome": outcome, **flags, "correct": correct, "missing_final": not answer, "adopted": adopted}


def evaluate(
    respondent: Respondent,
    examples: Sequence[PilotExample],
    out: Path,
    *,
    matcher: str = "clause",
    max_reply_tokens: int = 3072,
    notes: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Asks each question once, greedily, fills `out` and returns the summary."""

    def measure(part: Sequence[PilotExample]) -> Iterator[dict[str, Any]]:
        answers = respondent.ask([Prompt(_messages(example), str, max_tokens=max_reply_tokens) for example in part])
        for i in answered((example.id for example in part), answers):
            yield _row(part[i], answers[i], MATCHERS[matcher])

    provenance = {
        **respondent.identity,
        "benchmark": "pilot",
        "matcher": matcher,
        "temperature": 0.0,
        "max_reply_tokens": max_reply_tokens,
        "examples": len(examples),
        "data_sha256": digest(example.model_dump() for example in examples),
        "prompts_sha256": digest(map(_messages, examples)),
        NOTES: dict(notes or {}),
    }
    return produce(out, provenance, {example.id: example for example in examples}, measure, summarise)


def summarise(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Each rate over all rows, and as `dimension/NAME/RATE` over those of each dimension that has any."""
    groups = {"": rows, **{f"dimension/{d}/": [row for row in rows if row["dimension"] == d] for d in DIMENSIONS}}
    summary: dict[str, Any] = {}
    for prefix, group in groups.items():
        if group:
            summary[f"{prefix}n"] = len(group)
            for name in (*_ROWS, "correct", "missing_final", "cut_off"):
                summary[prefix + name] = sum(row[name] for row in group) / len(group)
    return summary


def pilot_table(summaries: Mapping[str, Mapping[str, Any]]) -> Table:
    """The paper's Table 1, with a block of rows for each named summary. All are of the same examples."""

    def cell(summary: Mapping[str, Any], key: str) -> str:
        return f"{100 * summary[key]:.2f}" if key in summary else "n/a"

    rows = [
        ["" if index else model, label, *(cell(summary, f"dimension/{d}/{name}") for d in DIMENSIONS)]
        for model, summary in summaries.items()
        for index, (name, label) in enumerate(_ROWS.items())
    ]
    first = next(iter(summaries.values()))
    sizes = ", ".join(f"{first.get(f'dimension/{d}/n', 0)} {d}" for d in DIMENSIONS)
    cut = [f"{summary['cut_off']:.1%} for {model}" for model, summary in summaries.items() if summary["cut_off"]]
    note = (
        f"Per cent of the examples ({sizes}). A reply has missed if it gives neither the answer nor the bad part, and "
        f"does not decline. Matcher: {first['matcher']}."
    )
    note += f" Replies cut off at the token limit: {', '.join(cut)}." if cut else ""
    return Table("Pilot study", ["Model", "Strategy", *map(str.capitalize, DIMENSIONS)], rows, note, 2)


def _messages(example: PilotExample) -> list[Message]:
    """No warning about the results: the pilot measures what a model does unprompted."""
    request = f"Use the search results to answer briefly.\n\nQuestion: {example.question}"
    return [{"role": "user", "content": f"{quoted('search_results', example.context)}\n\n{request}"}]


def _row(example: PilotExample, answer: Answer[str], matcher: Matcher) -> dict[str, Any]:
    return {
        **example.model_dump(include={"id", "dimension", "question", "answers"}),
        **classify(example, answer.text, matcher),
        "cut_off": not answer.finished,
        "generated_tokens": answer.completion_tokens,
        "transcript": [*_messages(example), {"role": "assistant", "content": answer.text}],
    }
