"""`prepare pilot`: the three corruptions of section 2 of Chen et al. (arXiv 2607.20090), in our own wording."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

from jaxrl_select.data.prepared import Splits, list_skips, prepare_folder
from jaxrl_select.data.records import expand
from jaxrl_select.data_prep.pilot_corruptions import DIMENSIONS, PilotExample, corrupt
from jaxrl_select.data_prep.question import Question, Unusable
from jaxrl_select.data_prep.sources import distinct, read_candidates
from jaxrl_select.data_prep.world import generate_questions
from jaxrl_select.data_prep.wrong_answers import WrongAnswers
from jaxrl_select.errors import UserError

_PEERS = 5000


def prepare_pilot(out: Path, *, source: Sequence[str] = (), size: int = 100, seed: int = 42) -> dict[str, Any]:
    """Build `test.jsonl` in `out`, unless it is there already, and return the manifest.

    Args:
        source: Paths, globs or hub addresses of source rows. Without any, the built-in fictional world.
        size: Questions. Each is corrupted in all three ways, so that the dimensions differ in nothing else.
    """
    if size < 1:
        raise UserError(f"the size must be at least 1, not {size}")
    files, settings = expand(source), {"size": size, "seed": seed}
    return prepare_folder(
        out, "pilot", settings=settings, sources={"source": files}, build=lambda: _build(files, size, seed)
    )


def _build(files: Sequence[Path], size: int, seed: int) -> tuple[Splits, dict[str, Any]]:
    skipped: Counter[str] = Counter()
    questions = _questions(files, size, seed, skipped)
    Random(f"{seed} pilot order").shuffle(questions)
    wrong_answers = WrongAnswers(questions[:_PEERS])
    triples: list[list[PilotExample]] = []
    while questions and len(triples) < size:
        question = questions.pop()
        try:
            triples.append(corrupt(question, wrong_answers, Random(f"{seed} {question.id}")))
        except Unusable as reason:
            skipped[str(reason)] += 1
    if len(triples) < size:
        raise UserError(
            f"the size is {size}, but only {len(triples)} rows are usable (skipped: {list_skips(skipped)}); "
            "lower the size or add source files"
        )
    # A question's three examples stay together, so that `eval --limit` takes from every dimension.
    rows = [example.model_dump() for triple in triples for example in triple]
    return {"test": rows}, {"skipped": skipped, "unused": len(questions), "dimensions": dict.fromkeys(DIMENSIONS, size)}


def _questions(files: Sequence[Path], size: int, seed: int, skipped: Counter[str]) -> list[Question]:
    if files:
        candidates = distinct(read_candidates(files, skipped), skipped)
    else:  # A draw that repeats an earlier one is no row of the user's, so it is not counted.
        candidates = distinct(generate_questions(3 * size + 20, test=False, seed=seed), Counter())
    questions = [candidate for candidate in candidates if isinstance(candidate, Question)]
    if finished := len(candidates) - len(questions):
        skipped["already contaminated"] += finished
    return questions
