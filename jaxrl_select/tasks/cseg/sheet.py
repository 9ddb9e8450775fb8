"""What the classifier reads: the pool, then the documents that the answer cites, the answer, and a word for each node.

Each part depends on more than the one before, so answers share their pool, and those that cite alike share that too.
Stored classifiers were trained on this wording: changing it needs a new version of their format.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from jaxrl_select.chat.literal import LiteralEncoder
from jaxrl_select.tasks.cseg.citations import Citations
from jaxrl_select.tasks.cseg.hierarchy import CELLS, NODES, path_of
from jaxrl_select.tasks.cseg.lines import document_line, one_line
from jaxrl_select.tasks.cseg.trajectory import Document, Trajectory

CLASSES = tuple(step for node, verdict in CELLS for step in path_of({node: verdict}))
"""The names of the 15 logits."""

_NODE_WORDS = dict(zip(NODES, ("cited", "two", "independent", "conflict", "scope", "sides", "sound"), strict=True))
_EXCERPT_CHARS = 300  # of a cited document, since the whole of it has been read already


@dataclass(frozen=True)
class Sheet:
    """Token ids, and the positions at which something has just been read.

    Attributes:
        pool: Each document's number, and where its line ends.
        cited: The same for the excerpts.
        nodes: Where each node's head reads.
    """

    tokens: list[int]
    pool: list[tuple[int, int]]
    cited: list[tuple[int, int]]
    nodes: dict[str, int]


class SheetWriter:
    """Needs no chat template. A control token that a text spells out stays text."""

    def __init__(self, tokenizer: Any, citations: Citations | None = None):
        literal, self._citations = LiteralEncoder(tokenizer, ()), citations or Citations()
        self._encode: Callable[[str], list[int]] = functools.lru_cache(maxsize=4096)(
            lambda text: literal.encode(literal.shield(text))
        )

    def write(self, trajectory: Trajectory) -> Sheet:
        tokens: list[int] = []

        def add(text: str) -> int:
            tokens.extend(self._encode(text))
            return len(tokens) - 1

        def listed(documents: Sequence[tuple[int, Document]]) -> list[tuple[int, int]]:
            return [(number, add("\n" + document_line(number, document))) for number, document in documents]

        numbers = set(self._citations.numbers(trajectory.answer))
        add(f"Question: {one_line(trajectory.question)}")
        pool = listed(trajectory.numbered)
        add("\n\nCited:")
        cited = listed([(number, _excerpt(document)) for number, document in trajectory.numbered if number in numbers])
        if numbers - {number for number, _ in pool}:
            add("\nA document that does not exist.")
        add(f"\n\nAnswer: {self._plain_answer(trajectory.answer)}")
        add("\nChecks:")
        return Sheet(tokens, pool, cited, {node: add(f" {word}") for node, word in _NODE_WORDS.items()})

    def _plain_answer(self, answer: str) -> str:
        """Citations in any pattern become `[3]`, and no other text can look like one."""
        parts, done = [], 0
        for match, numbers in self._citations.markers(answer):
            parts += [answer[done : match.start()].replace("[", "("), *(f" [{number}]" for number in numbers)]
            done = match.end()
        return one_line("".join([*parts, answer[done:].replace("[", "(")]))


def _excerpt(document: Document) -> Document:
    return document.model_copy(update={"content": document.content[:_EXCERPT_CHARS]})
