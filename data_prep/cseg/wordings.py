"""The seeded writer's sentences, divided so that the benchmark has wordings that training never sees."""

import re
from dataclasses import dataclass
from random import Random

from jaxrl_select.data_prep.cseg.answer_wordings import ANSWERS
from jaxrl_select.data_prep.cseg.page_wordings import PAGES

_SLOTS = {slot: re.split(r"\||\n *", text) for slot, text in (PAGES | ANSWERS).items()}
EVERY_WORDING = " ".join(wording for wordings in _SLOTS.values() for wording in wordings)


@dataclass(frozen=True)
class Wordings:
    """Every third wording of a slot is the benchmark's."""

    benchmark: bool

    def of(self, slot: str) -> list[str]:
        return [wording for index, wording in enumerate(_SLOTS[slot]) if (index % 3 == 2) == self.benchmark]

    def say(self, slot: str, rng: Random, **fields: str) -> str:
        return rng.choice(self.of(slot)).format(**fields)
