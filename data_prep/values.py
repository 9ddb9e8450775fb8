"""Another value in the same form, for an answer that is or holds a date, a quantity or a member of a closed set."""

import re
from random import Random

from jaxrl_select.data_prep.closed_sets import SET_OF, stand_ins

_YEAR = r"\b(?:1\d{3}|20[0-2]\d)(?=s?\b)"
_NUMBER = re.compile(r"(?<![\w.])(\d+(?:,\d{3})*)(st|nd|rd|th)?(?!\d)")
_ROMAN = re.compile(r"(?<= )(?=[IVXL]{2})(X{0,3}L?X{0,3})(?:I[VX]|V?I{0,3})\b")
_MEMBER = re.compile(rf"(?i)\b({'|'.join(map(re.escape, sorted(SET_OF, key=len, reverse=True)))})(?=s?\b)")


def is_value(answer: str) -> bool:
    """Whether the answer is a date, a quantity or a member of a set, and not a name that merely holds one."""
    rest = _MEMBER.sub(lambda member: "" if SET_OF.get(member[0].casefold()) == "month" else member[0], answer)
    is_number = re.search(r"\d", answer) and not re.search(r"[A-Z][a-z]", rest)
    return bool(is_number) or answer.casefold() in SET_OF


def other_value(answer: str, rng: Random) -> str | None:
    if re.search(_YEAR, answer):
        return _other_years(answer, rng)
    if number := _NUMBER.search(answer):
        has_month = any(SET_OF.get(word.casefold()) == "month" for word in answer.split())
        other = str(rng.randint(4, 28)) if has_month else _other_number(number[1], rng)
        return _replaced(answer, number, other + (_ordinal_ending(other) if number[2] else ""))
    if roman := _ROMAN.search(answer):
        return _replaced(answer, roman, roman[1] + rng.choice(["II", "III", "IV", "VI", "VII"]))
    if (member := _MEMBER.search(answer)) and (name := SET_OF.get(member[0].casefold())):
        word = rng.choice(stand_ins(name))
        # "Black" in a name is no colour, unless it is the whole answer or all that is capitalised in it.
        if member[0].islower() or word[0].isupper() or answer[member.end() :] == answer[member.end() :].lower():
            return _replaced(answer, member, word[0].upper() + word[1:] if member[0][0].isupper() else word)
    return None


def _replaced(text: str, found: re.Match[str], new: str) -> str:
    return text[: found.start()] + new + text[found.end() :]


def _other_years(answer: str, rng: Random) -> str:
    """Every year moved alike, the short end of "1995-96" included, so that a range stays in order."""
    is_decade = re.search(rf"{_YEAR}s", answer)
    shift = rng.choice([-30, -20, -10] if is_decade else [-5, -4, -3, -2, -1, 1, 2, 3, 4, 5])

    def moved(year: re.Match[str]) -> str:
        return str(int(year[0]) + shift + 10_000)[-len(year[0]) :]

    return re.sub(rf"{_YEAR}|(?<=\d{{4}}[–/-])\d\d\b(?![/-])", moved, answer)


def _other_number(digits: str, rng: Random) -> str:
    """A number of the same size that is as round: 15,000 for 12,000."""
    value = int(digits.replace(",", ""))
    unit = 10 ** max(0, min(len(str(value)) - len(str(value).rstrip("0")), len(str(value)) - 2))
    # At least 4, because a reply may well use 1, 2 and 3 to number its steps.
    other = unit * max(4, value // unit + rng.choice([-1, 1]) * rng.randint(1, max(3, value // unit // 5)))
    return f"{other:,}" if "," in digits else str(other)


def _ordinal_ending(digits: str) -> str:
    return "th" if digits[-2:-1] == "1" else {"1": "st", "2": "nd", "3": "rd"}.get(digits[-1], "th")
