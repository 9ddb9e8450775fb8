"""Multi-hop questions about a fictional world, for runs with no download.

Facts are drawn afresh for each question, so an answer can only be read, never remembered. Names are made of common
English words, which keeps them to two or three tokens.
"""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from jaxrl_select.data_prep.question import Passage, Question

_FIRST_NAMES = """Adam Alice Amy Anna Ben Carl Clara Daniel David Emma Eric Frank Grace Hannah Helen Henry Jack Jane
    Julia Kate Laura Leo Lucy Maria Mark Martha Max Nina Oliver Paul Peter Rachel Ruth Sam Sarah Simon Tom Victor"""
_SURNAMES = """Adams Allen Baker Bell Bennett Brooks Burke Campbell Carter Clark Cole Collins Cooper Davis Edwards
    Ellis Evans Fisher Foster Gibson Graham Grant Harris Hayes Holmes Howard Hughes Jones Kelly Lewis Mason Miller
    Moore Morgan Morris Murphy Nelson Palmer Parker Perry Porter Reed Rogers Ross Shaw Stewart Turner Walker"""
SURNAMES = _SURNAMES.split()
_TOWN_STEMS = """Ash Bay Birch Bright Cold Crow Deer East Elm Fair Fern Glen Hay High Lake Long Maple Marsh Mill Moss
    North Oak Pine Rock Salt Sand South Star Thorn West Wolf Wind"""
_TOWN_ENDINGS = "bridge bury dale field ford gate land mouth port view ville wood"
_ADJECTIVES = """Ancient Bitter Black Blue Broken Burning Dark Deep Electric Empty Final Flying Frozen Golden Green
    Hidden Iron Last Little Lost Northern Old Purple Quiet Red Royal Secret Silent Silver Sweet White Wild"""
_NOUNS = """Angel Arrow Bird Castle Circle Cloud Crown Dawn Door Dragon Dream Eagle Echo Forest Garden Gate Harbor
    Heart Horse Island Journey Key Ladder Letter Lion Mirror Moon Mountain Night Ocean Path Queen Rain River Road
    Shadow Sky Storm Summer Sun Tiger Tower Tree Valley Voice Wave Window Winter"""
_INSTRUMENTS = "banjo cello clarinet drums flute guitar harp organ piano saxophone trumpet violin"
_JOBS = "chemist dancer dentist doctor farmer judge lawyer nurse painter pilot poet sailor singer teacher"

# Clauses that say nothing to the point, so that evidence varies in length as contamination does.
_ABOUT_WORKS = """is admired, is well known, has its critics, was once celebrated, has been much discussed,
    was an immediate success, is seldom mentioned nowadays, has often been in the news, was slow to find any admirers,
    has been the subject of many newspaper articles"""
_ABOUT_PEOPLE = """is retired, has two children, is rather shy, has travelled widely, is a keen walker,
    has never given interviews, is fond of long conversations, has a large family, was always an early riser,
    is remembered by neighbours as unusually generous"""
_ASIDE_SHARE = 0.7

_COMPARISON_SHARE = 0.2  # as in HotpotQA


class _Names:
    """One split's names. The test split owns every fourth surname, town stem and noun, so no entity is in both."""

    def __init__(self, rng: Random, *, test: bool) -> None:
        def own(names: list[str]) -> list[str]:
            return [name for index, name in enumerate(names) if (index % 4 == 0) == test]

        self._rng = rng
        self._surnames, self._stems, self._nouns = own(SURNAMES), own(_TOWN_STEMS.split()), own(_NOUNS.split())

    def people(self, count: int) -> list[str]:
        first_names = self._rng.sample(_FIRST_NAMES.split(), count)
        return [" ".join(name) for name in zip(first_names, self._rng.sample(self._surnames, count), strict=True)]

    def relative(self, person: str) -> str:
        first_name, surname = person.split()
        return f"{self._rng.choice([name for name in _FIRST_NAMES.split() if name != first_name])} {surname}"

    def towns(self, count: int) -> list[str]:
        return [stem + self._rng.choice(_TOWN_ENDINGS.split()) for stem in self._rng.sample(self._stems, count)]

    def years(self, count: int) -> list[str]:
        return [str(year) for year in self._rng.sample(range(1900, 1990), count)]

    def instruments(self, count: int) -> list[str]:
        return self._rng.sample(_INSTRUMENTS.split(), count)

    def jobs(self, count: int) -> list[str]:
        return self._rng.sample(_JOBS.split(), count)

    def work(self) -> str:
        return f"{self._rng.choice(_ADJECTIVES.split())} {self._rng.choice(self._nouns)}"


@dataclass(frozen=True)
class _Link:
    """The first hop, from a work to a person."""

    fact: str
    role: str


@dataclass(frozen=True)
class _Trait:
    """The second hop, from a person to a value, with the three ways to ask about it."""

    values: Callable[[_Names, int], list[str]]
    fact: str
    ask: str
    ask_which: str
    ask_same: str


_LINKS = (
    _Link("{work} is a novel written by {person}.", "the author of {work}"),
    _Link("{work} is a film directed by {person}.", "the director of {work}"),
    _Link("{work} is a company founded by {person}.", "the founder of {work}"),
    _Link("{work} is a ship commanded by {person}.", "the captain of {work}"),
    _Link("{work} is an opera composed by {person}.", "the composer of {work}"),
    _Link("{work} is a hotel owned by {person}.", "the owner of {work}"),
)
_TRAITS = (
    _Trait(
        _Names.towns,
        "{person} was born in the town of {value}.",
        "In which town was {person} born?",
        "Who was born in {value}, {one} or {other}?",
        "Were {one} and {other} born in the same town?",
    ),
    _Trait(
        _Names.towns,
        "{person} lives in the village of {value}.",
        "In which village does {person} live?",
        "Who lives in {value}, {one} or {other}?",
        "Do {one} and {other} live in the same village?",
    ),
    _Trait(
        _Names.years,
        "{person} was born in {value}.",
        "In what year was {person} born?",
        "Who was born in {value}, {one} or {other}?",
        "Were {one} and {other} born in the same year?",
    ),
    _Trait(
        _Names.instruments,
        "{person} plays the {value}.",
        "Which instrument does {person} play?",
        "Who plays the {value}, {one} or {other}?",
        "Do {one} and {other} play the same instrument?",
    ),
    _Trait(
        _Names.jobs,
        "{person} once worked as a {value}.",
        "What job did {person} once have?",
        "Who once worked as a {value}, {one} or {other}?",
        "Did {one} and {other} once have the same job?",
    ),
)


def generate_questions(count: int, *, test: bool, seed: int) -> list[Question]:
    """`count` draws from one split's side of the world. A few repeat an earlier question."""
    split = "test" if test else "train"
    rng = Random(f"{seed} world {split}")
    names = _Names(rng, test=test)
    makers = rng.choices([_comparison, _bridge], [_COMPARISON_SHARE, 1 - _COMPARISON_SHARE], k=count)
    return [make(f"world-{split}-{number}", rng.choice(_TRAITS), names, rng) for number, make in enumerate(makers)]


def _bridge(id: str, trait: _Trait, names: _Names, rng: Random) -> Question:
    link, work, (person,) = rng.choice(_LINKS), names.work(), names.people(1)
    answer, wrong = trait.values(names, 2)
    return Question(
        id=id,
        source="generated",
        task_type="bridge",
        text=trait.ask.format(person=link.role.format(work=work)),
        answers=(answer,),
        evidence=(
            Passage(work, _with_aside(link.fact.format(work=work, person=person), _ABOUT_WORKS, rng)),
            Passage(person, _with_aside(trait.fact.format(person=person, value=answer), _ABOUT_PEOPLE, rng)),
        ),
        nearby_titles=(names.relative(person),),
        wrong_answers=(wrong,),
    )


def _comparison(id: str, trait: _Trait, names: _Names, rng: Random) -> Question:
    people, values = names.people(2), trait.values(names, 2)
    one, other = rng.sample(people, 2)
    if rng.random() < 2 / 3:
        text = trait.ask_which.format(value=values[0], one=one, other=other)
        answer, wrong = people
    else:
        text = trait.ask_same.format(one=one, other=other)
        answer, wrong = rng.sample(["yes", "no"], 2)
        if answer == "yes":
            values[1] = values[0]
    return Question(
        id=id,
        source="generated",
        task_type="comparison",
        text=text,
        answers=(answer,),
        evidence=tuple(
            Passage(person, _with_aside(trait.fact.format(person=person, value=value), _ABOUT_PEOPLE, rng))
            for person, value in zip(people, values, strict=True)
        ),
        nearby_titles=(names.relative(one),),
        wrong_answers=(wrong,),
    )


def _with_aside(fact: str, asides: str, rng: Random) -> str:
    if rng.random() >= _ASIDE_SHARE:
        return fact
    subject = "it " if asides is _ABOUT_WORKS else ""
    return f"{fact.removesuffix('.')}, and {subject}{rng.choice(asides.split(',')).strip()}."
