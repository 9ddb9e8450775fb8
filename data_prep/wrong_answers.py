"""Wrong answers of the right answer's type: a year for a year, a river for a river, no for yes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from random import Random

from jaxrl_select.data_prep.answer_types import WORKS, Sort, answer_sort, page_sort
from jaxrl_select.data_prep.closed_sets import SET_OF, stand_ins
from jaxrl_select.data_prep.question import Question, mentions
from jaxrl_select.data_prep.values import is_value, other_value
from jaxrl_select.data_prep.world import SURNAMES

# A name with one of these nouns is of the sort that the noun says: Neosho River, University of Toronto.
_NAMING_NOUN = (
    "(?:Academy|Airlines|Animation|Airport|Arena|Avenue|Awards?|Bank|Bay|Bridge|Building|Castle|Cathedral|Cemetery|Center|Centre"
    "|Church|College|Company|Corporation|County|Creek|Cup|District|Entertainment|Festival|Forest|Group|Hall"
    "|Harbou?r|Highway|Hospital|Hotel|Institute|Islands?|Laboratory|Lake|League|Mountains?|Municipality|Museum|Palace"
    "|Park|Party|Peninsula|Pictures|Prize|Productions|Province|Records|Region|River|School|Sea|Stadium|Station|Street"
    "|Studios|Theat(?:re|er)|Township|Trail|University|Valley|Falls|Field|Library|Range)"
)
_NAMED = (
    re.compile(rf"(?P<noun>(?:Battle|Gulf|Kingdom|Treaty|{_NAMING_NOUN}) of) (?P<proper>[A-Z].*)"),
    re.compile(rf"(?P<proper>[A-Z][^,]*?) (?P<noun>(?:High |National |International )?{_NAMING_NOUN})\b"),
    re.compile(r"(?P<noun>Cape|Lake|Mount|River) (?P<proper>[A-Z].*)"),
)
_OF_A_PLACE = re.compile(r".* of (?P<proper>(?:the )?[A-Z].*)")
_SURNAME = re.compile(r"[^,]* (?P<proper>(?!Jr|Sr)[^\Wa-z\d][\w'’-]*[^\WA-Z\d])(?:,.*| Jr| Sr| [IVX]+)?$")
_FIRST_WORD = re.compile(r"(?:.*? )??(?P<proper>(?!The |An? |Sir |Dr\. )[A-Z][\w.'’-]+)")
_PLAIN_NAME = re.compile(r"[A-Z][a-z]+(?: [A-Z][a-z]+){1,2}")
_TRIES = 8


class WrongAnswers:
    """Proposes wrong answers, borrowing names from the pages and answers of the other questions of one split."""

    def __init__(self, questions: Iterable[Question]) -> None:
        names: dict[Sort, dict[str, None]] = defaultdict(dict)
        for question in questions:
            for page in question.evidence:
                sort = page_sort(page)
                for key in (sort, Sort(sort.kind)):
                    names[key][page.title] = None
            for page in (*question.evidence, *question.distractors):
                named = _PLAIN_NAME.fullmatch(page.title.replace(" of ", " ")) and _named(page.title)
                # "Swan Lake" is a ballet: its own page must call it by the noun in its name.
                if named and named["noun"].lower() in page.sentence:
                    names[Sort("named", named["noun"])][page.title] = None
        self._names = {sort: list(found) for sort, found in names.items() if sort.kind}

    def propose(self, question: Question, rng: Random) -> Iterator[str]:
        """Candidates, the best first. The caller takes the first that contradicts no other label."""
        if rivals := rivals_of(question):
            yield from rivals
            return
        answer, sort = bare(question.answer), answer_sort(question)
        altered = filter(None, (other_value(answer, rng) for _ in range(_TRIES)))
        if is_value(answer) or answer.islower():
            yield from altered
            yield from _some(stand_ins(sort.kind), rng) if answer.islower() and sort.kind != "city" else ()
        elif sort.kind == "person" and not _named(answer):
            yield from self._people(answer, rng)
        else:
            yield from self._namesakes(answer, sort, rng)
            if sort.kind not in WORKS:
                yield from altered
            # A name of no known sort is safer changed in part than swapped: East West Link, Porter West Link.
            if " " in answer:
                yield from _with_other(_OF_A_PLACE.match(answer), stand_ins("city"), rng)
                yield from _with_other(_FIRST_WORD.match(answer), SURNAMES, rng)
            elif answer.isupper() and answer.isalpha() and len(answer) > 2:
                yield from (answer[:-1] + letter for letter in rng.sample("BCDLMRST", 3))
            else:
                yield from _some(SURNAMES, rng)

    def _people(self, answer: str, rng: Random) -> Iterator[str]:
        """The first name stays, and with it the sex and the rank that the question or the sentence may imply."""
        yield from _with_other(_OF_A_PLACE.match(answer), stand_ins("duchy"), rng)
        people = _some(self._names.get(Sort("person"), []), rng)
        peers = map(_SURNAME.match, people)
        surnames = [peer["proper"] for peer in peers if peer and _PLAIN_NAME.fullmatch(peer[0])]
        yield from _with_other(_SURNAME.match(answer), surnames or SURNAMES, rng)
        yield from filter(None, [other_value(answer, rng)])
        yield from people if " " in answer else surnames

    def _namesakes(self, answer: str, sort: Sort, rng: Random) -> Iterator[str]:
        """Real names of the same sort."""
        first, _, last = (SET_OF.get(part.casefold()) for part in answer.rpartition(", "))
        named = None if sort.kind in WORKS else _named(answer)
        if sort.kind in ("", "city") and ", " in answer and (first == "city" or last in ("country", "state")):
            yield from _some(stand_ins("city"), rng)
        elif named:
            if named["noun"] != "County":  # which are of many countries, and mostly called after somebody
                yield from _some(self._names.get(Sort("named", named["noun"]), []), rng)
            yield from _with_other(named, stand_ins("city") if named["noun"].endswith(" of") else SURNAMES, rng)
        elif sort.kind in ("team", "company") and " " in answer:  # the rest of the name tells the sport or the trade
            yield from _with_other(
                _FIRST_WORD.match(answer), stand_ins("city") if sort.kind == "team" else SURNAMES, rng
            )
        else:
            yield from _some(stand_ins(sort.kind), rng)
            yield from _some(self._names.get(sort, []), rng)
            yield from _some(self._names.get(Sort(sort.kind), []), rng)


def rivals_of(question: Question) -> Sequence[str]:
    """The wrong answers that the question or its source offers: no for yes, or the other side of an "or"."""
    if question.is_yes_no:
        return ["no" if question.answer.lower() == "yes" else "yes"]
    if not question.is_closed:
        return question.wrong_answers
    titles = [page.title for page in question.evidence if " or " in question.text]
    named = [title for title in titles if mentions(question.text, title) and not mentions(question.answer, title)]
    # In "Hole, the band of Courtney Love, or The Wolfhounds?", the pages are not the two candidates.
    kinds = {page.title: kind for page in question.evidence if (kind := page_sort(page).kind)}
    is_person = {title: kind == "person" for title, kind in kinds.items()}
    own = is_person.get(question.answer)
    return [rival for rival in question.wrong_answers or named if own is None or is_person.get(rival, own) == own]


def bare(answer: str) -> str:
    """The answer without the quotes, full stop and leading words that a sentence around it would supply."""
    return re.sub(
        r"^(?:(?:in|on|at) )?(?:the |an? )?", "", re.sub(r"^(?:``|\")(.*?) ?(?:''|\")$", r"\1", answer.rstrip("."))
    )


def _named(name: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.match(name.removeprefix("The ")) for pattern in _NAMED)), None)


def _with_other(found: re.Match[str] | None, parts: Sequence[str], rng: Random) -> Iterator[str]:
    """The name that was matched, with its `proper` part replaced."""
    if found:
        start, stop = found.span("proper")
        yield from (found.string[:start] + part + found.string[stop:] for part in _some(parts, rng))


def _some(names: Sequence[str], rng: Random) -> list[str]:
    return rng.sample(names, min(len(names), _TRIES))
