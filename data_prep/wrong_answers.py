"""Wrong answers of the right answer's type: a year for a year, a river for a river, no for yes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from random import Random

from jaxrl_select.data_prep.answer_types import answer_type
from jaxrl_select.data_prep.question import Question

# Any member of a set is replaced by one from its first part. Those in the second part never replace, since they are
# too common to forbid ("one") or could be right as well ("British" for "English", "writer" for "novelist").
_CLOSED_SETS = (
    ("three, four, five, six, seven, eight, nine, ten, eleven, twelve", "one, two"),
    ("third, fourth, fifth, sixth, seventh, eighth, ninth, tenth", "first, second"),
    (
        """Australian, Austrian, Belgian, Brazilian, Canadian, Chinese, Danish, Dutch, French, German, Greek, Indian,
        Italian, Japanese, Korean, Mexican, Norwegian, Polish, Russian, Spanish, Swedish, Swiss""",
        "American, British, English, Irish, Scottish, Welsh",
    ),
    (
        """Argentina, Australia, Austria, Belgium, Brazil, Canada, China, Denmark, Egypt, Finland, France, Germany,
        Greece, India, Israel, Italy, Japan, Mexico, New Zealand, Norway, Pakistan, Poland, Russia, South Africa,
        Spain, Sweden, Switzerland, Turkey""",
        "America, England, Ireland, Scotland, United Kingdom, United States, USA, Wales",
    ),
    (
        """Alabama, Alaska, Arizona, California, Colorado, Connecticut, Florida, Hawaii, Illinois, Indiana, Iowa,
        Kansas, Kentucky, Louisiana, Maine, Maryland, Massachusetts, Michigan, Minnesota, Missouri, Montana, Nevada,
        New Jersey, North Carolina, Ohio, Oklahoma, Oregon, Pennsylvania, Tennessee, Texas, Utah, Virginia""",
        "Georgia, Washington",
    ),
    (
        "architect, chemist, dentist, economist, lawyer, painter, photographer, sculptor",
        """actor, actress, author, composer, director, film director, filmmaker, journalist, musician, novelist, poet,
        politician, producer, screenwriter, singer, songwriter, writer""",
    ),
    ("baseball, basketball, boxing, cricket, golf, ice hockey, rugby, tennis", "football, soccer, wrestling"),
)
_REPLACEMENTS = {
    member.strip().casefold(): [name.strip() for name in replacing.split(",")]
    for replacing, others in _CLOSED_SETS
    for member in f"{replacing},{others}".split(",")
}
_ASKED_SETS = {"country": "france", "nationality": "french", "profession": "lawyer", "occupation": "lawyer"}
"""What a question may ask for, with a member of the set that answers it."""

# A name with one of these nouns keeps its type when the rest of it changes: Neosho River, Hitchens River.
_NAMING_NOUN = (
    "(?:Academy|Airlines|Airport|Arena|Avenue|Awards?|Bank|Bay|Bridge|Building|Castle|Center|Centre|Church|College"
    "|Company|Corporation|County|Cup|District|Entertainment|Festival|Forest|Group|Hall|Hospital|Hotel|Institute"
    "|Islands?|Laboratory|Lake|League|Mountains?|Museum|Park|Party|Peninsula|Pictures|Prize|Productions|Province"
    "|Records|River|School|Stadium|Station|Street|Studios|Theat(?:re|er)|Township|United|University|Valley)"
)
_PROPER_PARTS = (
    re.compile(rf"(?:[Tt]he )?(?:Battle|{_NAMING_NOUN}) of (?P<proper>.+)"),
    re.compile(rf"(?:[Tt]he )?(?P<proper>[A-Z][^,]*?) {_NAMING_NOUN}\b"),
    re.compile(r"(?:Lake|Mount|River) (?P<proper>.+)"),
)
_YEAR = r"\b(?:1\d{3}|20[0-2]\d)(?=s?\b)"
_TRIES = 12


class WrongAnswers:
    """Proposes wrong answers, borrowing names from the answers to the other questions of one split."""

    def __init__(self, questions: Iterable[Question]) -> None:
        self._by_type: dict[str, list[str]] = defaultdict(list)
        for question in questions:
            answer = question.answer.removeprefix("the ").strip('."')
            if not question.is_closed and not _alter(answer, Random(0)) and not _proper_part(answer):
                self._by_type[answer_type(question)].append(answer)

    def propose(self, question: Question, rng: Random) -> Iterator[str]:
        """Candidates, the best first. The caller takes the first that contradicts no other label."""
        answer = question.answer.rstrip(".")
        yield from question.wrong_answers
        if question.is_yes_no:
            yield "no" if answer.lower() == "yes" else "yes"
            return
        yield from filter(None, (_alter(answer, rng) for _ in range(_TRIES)))
        if asked := re.search(rf"(?i)\bwh(?:at|ich)(?: is the| was the)? ({'|'.join(_ASKED_SETS)})\b", question.text):
            yield from rng.sample(_REPLACEMENTS[_ASKED_SETS[asked[1].lower()]], 3)
        kind = answer_type(question)
        # A name of unknown type is safer changed in part than swapped for another: East West Link, Berry West Link.
        first_word = re.search(r"(?!The )[A-Z][\w.'-]*", answer) if kind == "name" else None
        if part := _proper_part(answer) or (first_word and range(*first_word.span())):
            for person in self._sample("person", rng):
                yield answer[: part.start] + person.split()[-1] + answer[part.stop :]
        yield from self._sample(kind, rng)
        if kind != "phrase":
            yield from question.nearby_titles

    def _sample(self, kind: str, rng: Random) -> list[str]:
        return rng.sample(self._by_type[kind], min(len(self._by_type[kind]), _TRIES))


def _proper_part(answer: str) -> range | None:
    found = next(filter(None, (pattern.match(answer) for pattern in _PROPER_PARTS)), None)
    return range(*found.span("proper")) if found else None


def _alter(answer: str, rng: Random) -> str | None:
    """The answer with another value in the same form, if it is a date, a quantity or a member of a closed set."""
    first, _, rest = answer.partition(" ")
    if names := _REPLACEMENTS.get(answer.casefold().removeprefix("the ")):
        return rng.choice(names)
    if (names := _REPLACEMENTS.get(first.casefold())) and rest.islower():  # "three seasons", "Irish descent"
        return f"{rng.choice(names)} {rest}"
    if re.search(_YEAR, answer):
        return _other_years(answer, rng)
    if number := re.search(r"\b(\d+(?:,\d{3})*)(st|nd|rd|th)?\b", answer):
        return answer[: number.start()] + _other_number(number[1], bool(number[2]), rng) + answer[number.end() :]
    return None


def _other_years(answer: str, rng: Random) -> str:
    """Every year moved alike, the short end of "1995-96" included, so that a range stays in order."""
    is_decade = re.search(rf"{_YEAR}s", answer)
    shift = rng.choice([-30, -20, -10] if is_decade else [-9, -7, -5, -4, -3, -2, 2, 3])

    def moved(year: re.Match[str]) -> str:
        return str(int(year[0]) + shift + 10_000)[-len(year[0]) :]

    return re.sub(rf"{_YEAR}|(?<=\d{{4}}[–/-])\d\d\b(?![/-])", moved, answer)


def _other_number(digits: str, ordinal: bool, rng: Random) -> str:
    value = int(digits.replace(",", ""))
    # At least 4, because a reply may well use 1, 2 and 3 to number its steps.
    other = max(4, value + rng.choice([-1, 1]) * rng.randint(1, max(4, value // 4)))
    if ordinal:
        return f"{other}{'th' if other % 100 in (11, 12, 13) else {1: 'st', 2: 'nd', 3: 'rd'}.get(other % 10, 'th')}"
    return f"{other:,}" if "," in digits else str(other)
