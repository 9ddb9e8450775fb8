"""Another value in the same form, for an answer that is or holds a date, a quantity or a member of a closed set."""

import re
from random import Random

from jaxrl_select.data_prep.closed_sets import SET_OF, stand_ins

_YEAR = r"\b(?:1\d{3}|20[0-2]\d)(?=s?\b)"
_NUMBER = re.compile(r"(?<![\w.])(\d+(?:,\d{3})*)(st|nd|rd|th)?(?!\d)")
_ONES = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_ROMANS = [tens + ones for tens in ("", "X", "XX", "XXX", "XL", "L") for ones in _ONES]
_ROMAN = re.compile(rf"(?<=[a-z] )(?:{'|'.join(_ROMANS[1:-2])})(?![\w.'])")
# Inside a longer answer, a word of these sets seldom means what it does alone: "crime family", "Bayern Munich".
_ONLY_ALONE = ("broadcaster", "city", "duchy", "genre", "medium", "profession")
_MEMBER = re.compile(rf"(?i)\b({'|'.join(map(re.escape, sorted(SET_OF, key=len, reverse=True)))})(?=s?\b)")


def is_value(answer: str) -> bool:
    """Whether the answer is a date, a quantity or a member of a set, and not a name that merely holds one."""
    rest = _MEMBER.sub(lambda member: "" if SET_OF.get(member[0].casefold()) == "month" else member[0], answer)
    is_number = re.search(r"\d", answer) and not re.search(r"[A-Z][a-z]", rest)
    return bool(is_number) or answer.casefold() in SET_OF


def other_value(answer: str, rng: Random) -> str | None:
    has_month = any(SET_OF.get(word.casefold()) == "month" for word in answer.split())
    if re.search(_YEAR, answer):
        other = _other_years(answer, rng)
        return re.sub(r"\b\d\d?\b(?![\w–-])", str(rng.randint(4, 28)), other, count=1) if has_month else other
    if number := _NUMBER.search(answer):
        other = str(rng.randint(4, 28)) if has_month else _other_number(number[1], rng)
        return _replaced(answer, number, other + (_ordinal_ending(other) if number[2] else ""))
    if roman := _ROMAN.search(answer):
        return _replaced(answer, roman, _ROMANS[max(1, _ROMANS.index(roman[0]) + rng.choice([-1, -1, 1]))])
    for member in _MEMBER.finditer(answer):
        name, rest = SET_OF.get(member[0].casefold(), ""), _replaced(answer, member, "").removesuffix("s").strip()
        if (
            not name
            or (name == "month" and (rest[:1].isupper() or member[0].islower()))
            or (name in _ONLY_ALONE and rest not in ("", "film", "novel"))
        ):
            continue
        word = rng.choice(stand_ins(name))
        if name == "country" and answer[: member.start()].endswith(" the "):  # "in the United States", "in Spain"
            return answer[: member.start()].removesuffix("the ") + word + answer[member.end() :]
        # The "Black" of "Black Sabbath" is no colour.
        if word[0].isupper() or rest == rest.lower() or name in ("number", "ordinal"):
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
