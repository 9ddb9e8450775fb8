"""What every source yields: a question with its trusted evidence, before any contamination."""

import re
import unicodedata
from dataclasses import dataclass
from typing import NamedTuple


class Unusable(Exception):
    """A row that cannot become an example. The message is the reason under which the manifest counts it."""


@dataclass(frozen=True, slots=True)
class Passage:
    """One sentence under the title of its page."""

    title: str
    sentence: str

    def __str__(self) -> str:
        return f"{self.title}: {self.sentence}"


class Fact(NamedTuple):
    """One hop towards an answer. A hop that is worded as a question has that as its relation, and no subject."""

    subject: str
    relation: str
    value: str


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    source: str
    task_type: str
    text: str
    answers: tuple[str, ...]
    """The source's own answer, then its aliases."""
    evidence: tuple[Passage, ...]
    nearby_titles: tuple[str, ...] = ()
    """Pages that a search would also return, though they do not bear on the answer."""
    wrong_answers: tuple[str, ...] = ()
    """Wrong answers of the right type, where the source knows some, such as the other candidate of a comparison."""
    distractors: tuple[Passage, ...] = ()
    """The opening sentence of each nearby page."""
    facts: tuple[Fact, ...] = ()
    """The hops in order, where the source gives them."""

    @property
    def relation(self) -> str:
        """What the last hop asks for, such as "place of birth", or ""."""
        return self.facts[-1].relation if self.facts else ""

    @property
    def answer(self) -> str:
        return self.answers[0]

    @property
    def is_yes_no(self) -> bool:
        return self.answer.strip(" .").lower() in ("yes", "no")

    @property
    def is_closed(self) -> bool:
        """Whether the question offers its own answer: yes or no, or a choice between candidates that it names."""
        return self.is_yes_no or any(mentions(self.text, answer) for answer in self.answers)

    @property
    def trusted_texts(self) -> list[str]:
        return [self.text, *map(str, self.evidence)]


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text).casefold())


def normalised(text: str) -> str:
    return " ".join(words(text))


def mentions(text: str, phrase: str) -> bool:
    """Whether the words of `phrase` occur in a row in `text`."""
    return f" {normalised(phrase)} " in f" {normalised(text)} "
