"""Wrong answers of the right answer's type: a year for a year, a city for a city, no for yes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from random import Random

from jaxrl_select.data_prep.question import Question, words

# An answer that is, or holds, a member of one of these sets is given another member.
_CLOSED_SETS = [
    [member.strip() for member in members.split(",")]
    for members in (
        "three, four, five, six, seven, eight, nine, ten, eleven, twelve",
        "third, fourth, fifth, sixth, seventh, eighth, ninth, tenth",
        """American, Australian, Austrian, Belgian, Brazilian, British, Canadian, Chinese, Danish, Dutch, English,
        French, German, Greek, Indian, Irish, Italian, Japanese, Korean, Mexican, Norwegian, Polish, Russian,
        Scottish, Spanish, Swedish, Swiss, Welsh""",
        """Argentina, Australia, Austria, Belgium, Brazil, Canada, China, Denmark, Egypt, England, Finland, France,
        Germany, Greece, India, Ireland, Israel, Italy, Japan, Mexico, New Zealand, Norway, Pakistan, Poland, Russia,
        Scotland, South Africa, Spain, Sweden, Switzerland, Turkey, United Kingdom, United States, Wales""",
        """Alabama, Alaska, Arizona, California, Colorado, Connecticut, Florida, Georgia, Hawaii, Illinois, Indiana,
        Iowa, Kansas, Kentucky, Louisiana, Maine, Maryland, Massachusetts, Michigan, Minnesota, Missouri, Montana,
        Nevada, New Jersey, North Carolina, Ohio, Oklahoma, Oregon, Pennsylvania, Tennessee, Texas, Utah, Virginia""",
        """actor, architect, composer, director, engineer, film director, journalist, lawyer, musician, novelist,
        painter, photographer, poet, politician, producer, screenwriter, singer, songwriter, writer""",
        "baseball, basketball, boxing, cricket, football, golf, ice hockey, rugby, tennis, wrestling",
    )
]
_SET_OF = {member.casefold(): members for members in _CLOSED_SETS for member in members}
# "one" and "two" are too common to forbid, so they are replaced but never replace.
_SET_OF |= dict.fromkeys(("one", "two"), _SET_OF["three"]) | dict.fromkeys(("first", "second"), _SET_OF["third"])

_TYPE_NOUNS = {
    "person": """actor actress artist author businessman ceo coach comedian composer director drummer filmmaker
        footballer founder guitarist journalist king man musician novelist person player poet politician president
        producer professor quarterback rapper screenwriter singer songwriter woman wrestler writer""",
    "character": "character",
    "city": "borough capital city hamlet municipality neighborhood suburb town village",
    "county": "county",
    "region": "country district island province region state territory",
    "river": "river",
    "film": "documentary film movie",
    "series": "series show sitcom",
    "book": "book novel",
    "album": "album",
    "song": "single song",
    "band": "band duo",
    "game": "game",
    "team": "club team",
    "company": "airline brand chain company corporation firm label manufacturer network studio",
    "school": "college school university",
    "periodical": "magazine newspaper",
    "venue": "arena building casino hotel stadium",
    "conflict": "battle conflict war",
    "award": "award prize",
}
_TYPE_OF = {noun: kind for kind, nouns in _TYPE_NOUNS.items() for noun in nouns.split()}
_CLAUSE_END = r"\b(?:by|of|in|on|at|for|from|to|with|that|who|which|is|was|are|were|did|does|do|has|had)\b|[.?]\s"
_PERSONAL_NAME = re.compile(r"(?!The )[A-Z][\w.'-]*(?: [A-Z\"][\w.'\"-]*){1,3}")
_TRIES = 12


class WrongAnswers:
    """Proposes wrong answers, borrowing names from the answers to the other questions of one split."""

    def __init__(self, questions: Iterable[Question]) -> None:
        self._by_type: dict[str, list[str]] = defaultdict(list)
        for question in questions:
            if not question.is_closed and not _alter(question.answer, Random(0)):
                self._by_type[answer_type(question)].append(question.answer)

    def propose(self, question: Question, rng: Random) -> Iterator[str]:
        """Candidates, the best first. The caller takes the first that contradicts no other label."""
        yield from question.wrong_answers
        if question.is_yes_no:
            yield "no" if question.answer.lower() == "yes" else "yes"
        yield from filter(None, (_alter(question.answer, rng) for _ in range(_TRIES)))
        kind = answer_type(question)
        peers = self._by_type.get(kind, [])
        yield from rng.sample(peers, min(len(peers), _TRIES))
        if kind != "phrase":
            yield from question.nearby_titles


def answer_type(question: Question) -> str:
    """A key of `_TYPE_NOUNS`; failing that, "name" for a capitalised answer and "phrase" for any other."""
    answer = question.answer
    if not answer.removeprefix("the ")[:1].isupper():
        return "phrase"
    evidence = " ".join(passage.sentence for passage in question.evidence)
    is_name = bool(_PERSONAL_NAME.fullmatch(answer))
    if is_name and re.search(rf"{re.escape(answer)},? \((?:[^()]*\bborn\b|[^()]*\w \d{{4}} ?[–-])", evidence):
        return "person"
    own_noun = _TYPE_OF.get("".join(words(answer)[-1:]))
    defined = re.search(rf"(?:^|\. ){re.escape(answer)}(?: \([^()]*\))?,? (?:is|was) (?:an?|the) (.*)", evidence)
    # "which" after a comma opens a relative clause, and asks nothing.
    asked = re.search(r"(?i)^(?:\w+ )?(?:what|which) (.*)|.*[^,] (?:what|which) (.*)", question.text)
    clues = [
        own_noun if own_noun in ("county", "river", "school", "venue", "conflict", "award", "company") else None,
        _head_type(defined[1]) if defined else None,
        _head_type(asked[1] or asked[2] or "") if asked else None,
        "person" if re.search(r"(?i)^who\b|\bwhom?\W*$|, who\b[^,]*$", question.text) else None,
        "city" if re.search(r"(?i)^where\b|\bwhere\W*$", question.text) else None,
    ]
    return next((kind for kind in clues if kind and (kind != "person" or is_name)), "name")


def _head_type(phrase: str) -> str | None:
    """The type of the noun phrase that opens `phrase`. Its last known noun is its head: "film director"."""
    phrase = re.sub(r"^(?:is|was) the (?:name of )?", "", phrase)
    nouns = words(re.split(_CLAUSE_END, phrase)[0])[:7]
    return next((_TYPE_OF[noun] for noun in reversed(nouns) if noun in _TYPE_OF), None)


def _alter(answer: str, rng: Random) -> str | None:
    """The answer with another value in the same form, if it is a date, a quantity or a member of a closed set."""
    first, _, rest = answer.partition(" ")
    if members := _SET_OF.get(answer.casefold().removeprefix("the ")):
        return rng.choice(members)
    if (members := _SET_OF.get(first.casefold())) and rest.islower():  # "three seasons", "Irish descent"
        return f"{rng.choice(members)} {rest}"
    if year := re.search(r"\b(1\d{3}|20[0-2]\d)(s?)\b", answer):
        shift = 10 * rng.randint(1, 3) if year[2] else rng.choice([-9, -7, -5, -4, -3, -2, 2, 3])
        shift = -shift if year[2] else shift
        # Every year moves alike, so that a range stays in order; so does the short end of "1995-96".
        return re.sub(
            r"\b(?:1\d{3}|20[0-2]\d)(?=s?\b)|(?<=\d{4}[–/-])\d\d\b",
            lambda found: f"{(int(found[0]) + shift) % 10 ** len(found[0]):0{len(found[0])}}",
            answer,
        )
    if number := re.search(r"\b(\d+(?:,\d{3})*)(st|nd|rd|th)?\b", answer):
        return answer[: number.start()] + _other_number(number[1], bool(number[2]), rng) + answer[number.end() :]
    return None


def _other_number(digits: str, ordinal: bool, rng: Random) -> str:
    value = int(digits.replace(",", ""))
    # At least 4, because a reply may well use 1, 2 and 3 to number its steps.
    other = max(4, value + rng.choice([-1, 1]) * rng.randint(1, max(4, value // 4)))
    if ordinal:
        return f"{other}{'th' if other % 100 in (11, 12, 13) else {1: 'st', 2: 'nd', 3: 'rd'}.get(other % 10, 'th')}"
    return f"{other:,}" if "," in digits else str(other)
