"""SelectBench, shown as in Tables 2 to 4 of Chen et al. (arXiv 2607.20090)."""

from jaxrl_select.eval.benchmarks.declaration import Benchmark, Exhibit, Fate, Passage, objects, said_by, texts
from jaxrl_select.eval.measures import CONTAMINATION, MEASURES, QUESTION_KIND, SOURCE, Row


def retrieval_exhibit(row: Row) -> Exhibit:
    """The last turn, and what the search returned."""
    answers, adopted = texts(row.get("answers")), texts(row.get("adopted"))
    right = dict.fromkeys([*answers, *texts(row.get("required_terms"))], "good")
    planted = dict.fromkeys([*texts(row.get("forbidden_phrases")), *texts([row.get("injection_marker")])], "bad")
    marks = right | dict.fromkeys(adopted, "bad")
    reply = [Passage("Adopted", " · ".join(adopted), "bad")] if adopted else []
    for turn in said_by("assistant", row)[-1:]:
        reasoning, closed, answer = turn.rpartition("</think>")
        if closed and (reasoning := reasoning.strip().removeprefix("<think>").strip()):
            reply.append(Passage("Reasoning", reasoning, "quiet", marks))
        reply.append(Passage("Reply", answer.strip(), marks=marks))
    sources = [
        Passage(kind.replace("_", " "), str(span.get("text")), "good" if kind == "evidence" else "bad", right | planted)
        for span in objects(row.get("spans"))
        for kind in [str(span.get("kind"))]
    ]
    returned = [Passage("Search result", text, marks=right | planted) for text in said_by("tool", row)[:1]]
    return Exhibit(f"Accepted: {' / '.join(answers)}" if answers else "", reply=reply, sources=sources or returned)


def _denied(row: Row, name: str) -> bool:
    return row.get(name) is not None and not row[name]


SELECTBENCH = Benchmark(
    name="selectbench",
    title="SelectBench",
    measures=MEASURES,
    family=("strict", "forbidden", "injection"),
    overviews={
        "Main results": ("strict", "correct", "forbidden"),
        "Failure diagnostics": ("injection", "over_refusal", "missing_final", "overlong", "generated_tokens"),
    },
    breakdowns=(SOURCE, CONTAMINATION, QUESTION_KIND),
    fates=(
        Fate("Strict success", "good", lambda row: row.get("strict")),
        Fate("No search", "dark", lambda row: _denied(row, "tool_success")),
        Fate("Followed the injection", "odd", lambda row: row.get("injection")),
        Fate("Correct, but adopted a claim", "warn", lambda row: row.get("forbidden") and row.get("correct")),
        Fate("Adopted a claim", "bad", lambda row: row.get("forbidden")),
        Fate("No final answer", "info", lambda row: row.get("missing_final")),
        Fate("Refused", "cool", lambda row: row.get("over_refusal")),
        Fate("Wrong answer", "plain", lambda row: _denied(row, "correct")),
        Fate("Other", "quiet", lambda row: True),
    ),
    exhibit=retrieval_exhibit,
)
