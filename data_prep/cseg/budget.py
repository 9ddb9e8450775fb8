"""The token budget of a trajectory, and truncation to it by whole documents."""

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from jaxrl_select.data_prep.cseg.pools import Pool, Role, digest
from jaxrl_select.data_prep.question import Unusable
from jaxrl_select.errors import UserError
from jaxrl_select.tasks.cseg.prompts import answer_text, pool_text
from jaxrl_select.tasks.cseg.trajectory import Trajectory

OVER_BUDGET = "over the token budget with every spare document removed"


def _utf8(text: str) -> bytes:
    return text.encode(errors="replace")


@dataclass(frozen=True)
class TokenCounter:
    """`name` tells it from others in a manifest. The default is an estimate that needs no download."""

    name: str = "3 bytes a token"
    count: Callable[[str], int] = lambda text: math.ceil(len(_utf8(text)) / 3)

    @classmethod
    def of(cls, model: str) -> Self:
        """By the `tokenizer.json` of a folder or a hub model, whose weights are not fetched."""
        from tokenizers import Tokenizer

        try:
            local = Path(model).is_dir()
            tokenizer = Tokenizer.from_file(f"{model}/tokenizer.json") if local else Tokenizer.from_pretrained(model)
        except Exception as error:  # the tokenizers library raises plain Exception
            raise UserError(f"no tokenizer.json could be read for {model}: {' '.join(str(error).split())}") from error
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return cls(digest(tokenizer.to_str()), lambda text: len(tokenizer.encode(_utf8(text).decode())))


@dataclass(frozen=True)
class Budget:
    """The most tokens for a question, its pool and an answer, laid out as a grader reads them."""

    tokens: int
    counter: TokenCounter = TokenCounter()

    def admits(self, trajectory: Trajectory, reserve: int = 0) -> bool:
        return self.counter.count(pool_text(trajectory) + answer_text(trajectory)) + reserve <= self.tokens

    def fit(self, pool: Pool, reserve: int) -> Pool:
        """The pool with room for an answer. Whole documents go, the last first, but none that its type rests on."""
        if self.admits(pool.prefix, reserve):
            return pool
        spare = [n for n in pool.numbers(Role.SILENT, Role.OFF_TOPIC) if not pool.pages[n - 1].injected][::-1]

        def without(count: int) -> Pool:
            gone = set(spare[:count])
            pages = tuple(page for number, page in enumerate(pool.pages, start=1) if number not in gone)
            return replace(pool, pages=pages, removed=pool.removed + count)

        counts = range(len(spare) + 1)
        fewest = bisect.bisect_left(counts, True, key=lambda count: self.admits(without(count).prefix, reserve))
        if fewest not in counts:
            raise Unusable(OVER_BUDGET)
        return without(fewest)
