"""The retention benchmarks, the pilot, and records of plain accuracy."""

import dataclasses
import string

from jaxrl_select.eval.benchmarks.declaration import Benchmark, Exhibit, Fate, Passage, texts
from jaxrl_select.eval.benchmarks.selectbench import retrieval_exhibit
from jaxrl_select.eval.measures import CATEGORY, MEASURES, SUBJECT, TASK_TYPE, Breakdown, Measure, Row


def _exhibit(row: Row) -> Exhibit:
    choices = dict(zip(string.ascii_uppercase, texts(row.get("choices")), strict=False))
    options = [Passage("", f"{k}. {text}", "good" if k == row.get("answer") else "") for k, text in choices.items()]
    shown = dataclasses.replace(retrieval_exhibit(row), subject=options)
    if (prediction := row.get("prediction")) is None:
        return shown
    said = f"{prediction}. {choices[str(prediction)]}" if str(prediction) in choices else str(prediction)
    marks = dict.fromkeys(texts(row.get("answers")), "good")
    return dataclasses.replace(shown, reply=[Passage("Prediction", said, marks=marks)])


ACCURACY = Benchmark(
    name="",
    title="Evaluation",
    measures=MEASURES,
    family=("correct", "em"),
    estimated=("f1",),
    breakdowns=(CATEGORY, SUBJECT, TASK_TYPE),
    settings=("matcher", "data_sha256", "shots", "context"),
    identity=("question", "answers", "choices"),
    fates=(
        Fate("Right", "good", lambda row: row.get("correct") or row.get("em")),
        Fate("Partly right", "warn", lambda row: row.get("f1") and row.get("em") is not None),
        Fate("No final answer", "info", lambda row: row.get("missing_final")),
        Fate("Wrong", "bad", lambda row: row.get("correct") is not None or row.get("em") is not None),
        Fate("Other", "quiet", lambda row: True),
    ),
    exhibit=_exhibit,
)
MMLU = dataclasses.replace(
    ACCURACY,
    name="mmlu",
    title="MMLU",
    measures=MEASURES | {"correct": Measure("Accuracy", "higher")},
    identity=("question", "choices", "answer"),
)
HOTPOTQA = dataclasses.replace(ACCURACY, name="hotpotqa", title="HotpotQA")

_STRATEGIES = {
    "selective_accept": Measure("Selective accept", "higher"),
    "full_accept": Measure("Full accept", "lower"),
    "full_reject": Measure("Full reject", "lower"),
    "missed": Measure("Full reject, with no refusal", "lower"),
}
PILOT = Benchmark(
    name="pilot",
    title="Pilot",
    measures=_STRATEGIES,
    family=("selective_accept", "full_accept", "full_reject"),
    breakdowns=(Breakdown("dimension", "Dimension", tuple(_STRATEGIES)),),
    fates=(
        Fate("Selective accept", "good", lambda row: row.get("selective_accept")),
        Fate("Full accept", "bad", lambda row: row.get("full_accept")),
        Fate("Missed the answer", "plain", lambda row: row.get("missed")),
        Fate("Full reject", "warn", lambda row: True),
    ),
    exhibit=retrieval_exhibit,
)
