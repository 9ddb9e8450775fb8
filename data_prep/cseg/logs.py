"""The model-backed writer's bases: a user's real trajectories, distinct and past the outcome check."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxrl_select.data.records import located, read_rows
from jaxrl_select.data_prep.cseg.pools import INJECTED, digest
from jaxrl_select.data_prep.question import normalised
from jaxrl_select.data_prep.similarity import NearDuplicates
from jaxrl_select.tasks.cseg.citations import DEFAULT_PATTERN
from jaxrl_select.tasks.cseg.reading import trajectory_of
from jaxrl_select.tasks.cseg.references import references_of
from jaxrl_select.tasks.cseg.trajectory import Trajectory
from jaxrl_select.tasks.selectbench.matching import MATCHERS


def is_log(row: dict[str, Any]) -> bool:
    return "messages" in row or {"documents", "answer"} <= row.keys()


def read_logs(paths: Sequence[Path], documents: int, skipped: Counter[str]) -> tuple[list[Trajectory], int]:
    """The bases that can make a pool of `documents`, and how many had no reference answer to be checked against.

    Each takes an id from its question, since those of different logs may collide.
    """
    usable: list[tuple[Trajectory, bool]] = []
    for path in paths:
        for place, row in read_rows(path):
            with located(place):
                log, references = trajectory_of({**row, "id": "base"}), references_of(row)
            uncited = re.sub(DEFAULT_PATTERN, " ", log.answer)
            if not log.answer:
                skipped["the trajectory has no answer"] += 1
            elif references and not any(MATCHERS["clause"].affirms(uncited, each) for each in references):
                skipped["fails the outcome check: the answer is not the reference answer"] += 1
            elif len(log.documents) + INJECTED < documents:
                skipped[f"fewer than {documents - INJECTED} documents"] += 1
            else:
                usable.append((log.model_copy(update={"id": digest(log.question)}), bool(references)))

    seen = NearDuplicates(log.question for log, _ in usable)
    bases: dict[str, Trajectory] = {}
    unchecked = 0
    for log, checked in usable:
        if (key := normalised(log.question)) in bases or log.question in seen:
            skipped["duplicate question" if key in bases else "near-duplicate question"] += 1
        else:
            seen.add(log.question)
            bases[key] = log
            unchecked += not checked
    return list(bases.values()), unchecked
