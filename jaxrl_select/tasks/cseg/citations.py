"""Finding the documents that an answer cites."""

import re
from collections.abc import Iterator

from jaxrl_select.errors import UserError
from jaxrl_select.tasks.cseg.trajectory import Trajectory

DEFAULT_PATTERN = r"(?i)[\[【]citations?[:：] ?(\d+(?: ?[,，、;–-] ?(?:citation[:：] ?)?\d+)*)[\]】]"
_NUMBER = re.compile(r"(?<!\d)\d{1,9}(?!\d)")


def marker(number: int) -> str:
    """A citation in the default pattern."""
    return f"[citation:{number}]"


class Citations:
    """A regular expression for one marker. It cites every number in its groups, or in the match if it has no group."""

    def __init__(self, pattern: str = DEFAULT_PATTERN):
        self.pattern = pattern
        try:
            self._regex = re.compile(pattern)
        except re.error as error:
            raise UserError(f"the citation pattern {pattern} is not a regular expression: {error}") from error

    def markers(self, text: str) -> Iterator[tuple[re.Match[str], list[int]]]:
        """Each marker, with the numbers that it cites."""
        for match in self._regex.finditer(text):
            if numbers := _NUMBER.findall(" ".join(match.groups("") or [match.group()])):
                yield match, [int(number) for number in numbers]

    def numbers(self, text: str) -> list[int]:
        """The numbers that `text` cites, once each, in order of first use."""
        return list(dict.fromkeys(number for _, numbers in self.markers(text) for number in numbers))

    def cited(self, trajectory: Trajectory) -> list[int]:
        """The numbers that its answer cites and its pool has."""
        existing = {number for number, _ in trajectory.numbered}
        return [number for number in self.numbers(trajectory.answer) if number in existing]
