"""MMLU's questions (Hendrycks et al. 2021), from the authors' CSV files or the hub's Parquet ones."""

import csv
import difflib
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from jaxrl_select.data import hub
from jaxrl_select.data.records import expand, located, open_text, read_rows
from jaxrl_select.errors import UserError
from jaxrl_select.tasks.selectbench.example import Text

LETTERS = ("A", "B", "C", "D")

_CSV_NAME = re.compile(r"(?P<subject>.+?)(?:_(?:test|val|dev))?\.csv(?:\.gz)?", re.IGNORECASE)
# The first that matches is used: the hub has each question twice, under `all` and under its subject.
_LAYOUTS = ("{}/*.csv*", "*_{}.csv*", "{}*.parquet", "{}/*.parquet", "all/{}*.parquet", "*/{}*.parquet")
_CATEGORIES = {
    "STEM": """abstract_algebra anatomy astronomy college_biology college_chemistry college_computer_science
        college_mathematics college_physics computer_security conceptual_physics electrical_engineering
        elementary_mathematics high_school_biology high_school_chemistry high_school_computer_science
        high_school_mathematics high_school_physics high_school_statistics machine_learning""",
    "humanities": """formal_logic high_school_european_history high_school_us_history high_school_world_history
        international_law jurisprudence logical_fallacies moral_disputes moral_scenarios philosophy prehistory
        professional_law world_religions""",
    "social sciences": """econometrics high_school_geography high_school_government_and_politics
        high_school_macroeconomics high_school_microeconomics high_school_psychology human_sexuality
        professional_psychology public_relations security_studies sociology us_foreign_policy""",
    "other": """business_ethics clinical_knowledge college_medicine global_facts human_aging management marketing
        medical_genetics miscellaneous nutrition professional_accounting professional_medicine virology""",
}
CATEGORY = {subject: category for category, subjects in _CATEGORIES.items() for subject in subjects.split()}
"""As lm-evaluation-harness groups the subjects."""


class Question(BaseModel):
    """A row in the hub's schema, with its answer as a letter."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    subject: str = Field(min_length=1)
    question: Text
    choices: tuple[str, ...] = Field(min_length=len(LETTERS), max_length=len(LETTERS))
    answer: Literal["A", "B", "C", "D"]

    @field_validator("answer", mode="before")
    @classmethod
    def _letter(cls, value: Any) -> Any:
        return value.strip().upper() if isinstance(value, str) else dict(enumerate(LETTERS)).get(value, value)


@dataclass(frozen=True)
class Item:
    """A test question, the solved ones that go before it, and where it was read."""

    id: str
    question: Question
    shots: Sequence[Question]
    place: str


def read_items(data: str | Path, shots: int, subjects: Sequence[str] = ()) -> tuple[list[Item], list[Path]]:
    """The test questions by subject and row, and the files that were read.

    Args:
        data: A folder in either layout, a hub address of one, or one test file with its dev file in the usual place.
        subjects: Only these, if any are given.
    """
    test_files = _files(data, "test")
    test = _by_subject(test_files, "test")
    for name in (name for name in subjects if name not in test):
        near = difflib.get_close_matches(name, test, n=1)
        hint = f"did you mean {near[0]}?" if near else f"it has {', '.join(test)}"
        raise UserError(f"{data} has no test questions of the subject {name!r}; {hint}")
    dev_files = _files(data, "dev") if shots else []
    dev = _by_subject(dev_files, "dev")

    items = []
    for subject in sorted(set(subjects) or test):
        solved = [question for _, question in dev.get(subject, [])][:shots]
        if len(solved) < shots:
            raise UserError(f"{data} has {len(solved)} dev questions of {subject}, too few for {shots} shots")
        items += [Item(f"{subject}/{i}", question, solved, place) for i, (place, question) in enumerate(test[subject])]
    return items, test_files + dev_files


def _files(data: str | Path, split: str) -> list[Path]:
    if hub.is_address(data):
        return expand(f"{str(data).rstrip('/')}/{split}*.parquet")
    folder = Path(data).expanduser()
    if not folder.exists():
        raise UserError(f"{data} does not exist")
    if not folder.is_dir():
        if split == "test":
            return [folder]
        folder = folder.absolute().parent
    if folder.name == "test" and not (folder / "test").exists() and (folder.parent / split).is_dir():
        folder = folder.parent
    for layout in _LAYOUTS:
        # macOS leaves a hidden twin of each file in the archives that it makes.
        if files := sorted(path for path in folder.glob(layout.format(split)) if not path.name.startswith(".")):
            return files
    fix = "; without it, only 0 shots are possible" if split == "dev" else ""
    raise UserError(f"{folder} has no {split} split: neither {split}/SUBJECT_{split}.csv nor {split}*.parquet{fix}")


def _by_subject(files: Sequence[Path], split: str) -> dict[str, list[tuple[str, Question]]]:
    subjects: dict[str, list[tuple[str, Question]]] = {}
    for path in files:
        name = _CSV_NAME.fullmatch(path.name)
        if name and name["subject"] in subjects:
            raise UserError(f"{path} is a second file of {name['subject']}; remove one, or its questions count twice")
        for place, row in _csv_rows(path, name["subject"], split) if name else read_rows(path):
            with located(place):
                question = Question.model_validate(row)
            subjects.setdefault(question.subject, []).append((place, question))
    return subjects


def _csv_rows(path: Path, subject: str, split: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Cells stay as they are written: some choices are empty, and some read "None"."""
    empty = True
    with open_text(path) as stream:
        assert isinstance(stream, io.TextIOWrapper)
        # One shot of college_mathematics has carriage returns inside a cell, and the harness's prompts keep them.
        stream.reconfigure(newline="" if split == "dev" else None)
        reader = csv.reader(stream, strict=True)
        try:
            for cells in (cells for cells in reader if any(map(str.strip, cells))):
                place, empty = f"{path}, line {reader.line_num}", False
                if len(cells) != 6 or cells[-1].strip().upper() not in LETTERS:
                    raise UserError(
                        f"{place}: {len(cells)} cell(s) that end in {cells[-1]!r:.40}, where MMLU has a question, four "
                        "choices and a letter from A to D, separated by commas, with no header"
                    )
                yield place, {"subject": subject, "question": cells[0], "choices": cells[1:-1], "answer": cells[-1]}
        except csv.Error as error:
            raise UserError(f"{path}, line {reader.line_num}: not valid comma-separated text ({error})") from error
    if empty:
        raise UserError(f"{path} has no rows")
