"""What sort of thing a page or an answer names, read by rule from a definition or from the question."""

import re
from typing import NamedTuple

from jaxrl_select.data_prep.question import Passage, Question, words

_NOUNS = {
    "person": """actor actress architect artist astronaut athlete attorney author aviator bassist boxer businessman
        businesswoman ceo chef coach comedian composer conductor dancer daughter designer director driver drummer
        economist editor emperor engineer father filmmaker footballer founder frontman governor guitarist historian
        host husband journalist king lawyer leader man manager mathematician mayor minister model mother musician
        novelist officer painter performer person personality philosopher physicist pianist player playwright poet
        politician presenter president producer professor quarterback queen rapper scientist screenwriter senator
        singer son songwriter spouse vocalist wife woman wrestler writer""",
    "character": "character superhero",
    "city": "borough capital city commune hamlet municipality neighborhood neighbourhood suburb town village",
    "country": "country nation",
    "film": "documentary film movie",
    "series": "miniseries show sitcom tvseries",
    "book": "book memoir novel novella",
    "album": "album ep",
    "song": "single song",
    "play": "musical opera play",
    "band": "band duo",
    "game": "videogame",
    "team": "club franchise team",
    "company": "airline brand chain company conglomerate corporation firm label manufacturer retailer studio",
    "broadcaster": "channel network",
    "periodical": "journal magazine newspaper",
    "school": "college school university",
    "venue": "arena stadium",
    "hotel": "casino hotel resort",
    "profession": "occupation profession",
}
_KINDS_OF_THEIR_OWN = """airport award continent county festival genus instrument island lake language mall mountain
    museum nationality province religion river sport state"""
_KIND_OF = {noun: kind for kind, nouns in _NOUNS.items() for noun in nouns.split()}
_KIND_OF |= {noun: noun for noun in _KINDS_OF_THEIR_OWN.split()}
WORKS = frozenset({"film", "series", "book", "album", "song", "play", "game"})
"""The kinds that have titles, in which any word may stand."""

# Alone, "series" and "game" may be anything from a motor race to a final.
_COMPOUNDS = {r"(?:television|tv|drama|comedy|animated|web) (?:\w+ )?series": "tvseries", "video game": "videogame"}
_PARTICIPLE = re.compile(r"\w{2,}(?:ed|ly)|\w{4,}ing|written|made|built|set|held|best|most")
_PHRASE_END = re.compile(
    r"\b(?:about|as|at|between|by|did|do|does|for|from|had|has|have|in|is|are|near|of|on|that|to|was|were|when|where"
    r"|which|who|whose|with(?:in)?|located|starring|featuring|born|known)(?![\w-])|[?;]|(?<=[a-z]{2})\.|['’]s\b"
)
_DEFINITION = re.compile(r"(.{1,90}?),? (?:is|was|are|were) (?:an?|the) (.*)")
_LIFE_DATES = re.compile(r"[\w\"' ,.-]{0,40}?\( ?(?:[^()]*\bborn\b|[^()]*\w,? \d{4} ?[–-])")
# "which" after a comma opens a relative clause, and asks nothing.
_ASKED = re.compile(
    r"(?i)(?:^(?:\w+ )?|.*[^,] |.*, (?=what))(?:what|which) (?!the |an? |s?he |it )"
    r"(?:(?:is|was) the (?:name of )?)?(.*)"
)
_ASKS_WHO = re.compile(r"(?i)^who\b|\bwhom?\W*$|, who\b[^,]*\?$")
_ASKS_WHERE = re.compile(r"(?i)^where\b.*\b(?:born|die|based|from|headquarter)|place of (?:birth|death)|birthplace\W*$")
_PERSONAL_NAME = re.compile(r"(?!The )[^\Wa-z\d][\w.'’-]*(?: [\w.'’\"-]+){0,5}(?:, .*)?")


class Sort(NamedTuple):
    """A noun such as "actress", and its kind, such as "person". Both are empty where nothing says."""

    kind: str = ""
    noun: str = ""


def page_sort(page: Passage) -> Sort:
    """What a page is about, if this sentence defines it: "X is a 1990 American comedy film"."""
    found = _DEFINITION.match(re.sub(r" ?\([^()]*\)", "", page.sentence))
    if not found or not {*words(page.title)[:1], *words(page.title)[-1:]} <= set(words(found[1])):
        return Sort()
    heads = []
    for part in re.split(r",| and |/", _PHRASE_END.split(found[2])[0]):
        heads += [word for word in _nouns(part) if not _PARTICIPLE.fullmatch(word)][-1:]
    sorts = [Sort(_KIND_OF[noun], noun) for noun in heads if noun in _KIND_OF]
    # "A stage, film and television actor" is no film.
    unknown = Sort("person") if re.match(re.escape(page.title) + _LIFE_DATES.pattern, page.sentence) else Sort()
    return next((sort for sort in sorts if sort.kind == "person"), sorts[-1] if sorts else unknown)


def answer_sort(question: Question) -> Sort:
    """The answer's own page is the best witness, then the question, then the words around the answer."""
    answer = question.answer.strip('."')
    evidence = " ".join(passage.sentence for passage in question.evidence)
    pages = (*question.evidence, *question.distractors)
    asked = _ASKED.search(question.text)
    lives = re.search(re.escape(answer) + _LIFE_DATES.pattern, evidence)
    introduced = re.search(rf'\b([a-z]+),? (?:of )?"?{re.escape(answer)}(?!\w)', evidence)
    clues = [
        *(page_sort(page) for page in pages if is_about(page, answer)),
        _head(asked[1]) if asked and not question.text.startswith("Who ") else Sort(),
        _head(question.relation) if question.facts and question.facts[-1].subject else Sort(),
        Sort("person") if _ASKS_WHO.search(question.text) or lives else Sort(),
        _head(introduced[1]) if introduced else Sort(),
        Sort("city") if _ASKS_WHERE.search(question.text) else Sort(),
        Sort("film") if answer[:1].isupper() and re.search(rf'"{re.escape(answer)}[.,]?"', evidence) else Sort(),
    ]
    fitting = (sort for sort in clues if sort.kind and (sort.kind != "person" or _PERSONAL_NAME.fullmatch(answer)))
    return next(fitting, Sort())


def is_about(page: Passage, name: str) -> bool:
    """Whether the page goes by the name, in its title or in its opening words."""
    return words(page.title) == words(name) or page.sentence.lstrip('"').startswith(name)


def _head(phrase: str) -> Sort:
    """The sort of the noun phrase that opens `phrase`: the last of its first run of known nouns, "film director"."""
    noun = ""
    for word in _nouns(_PHRASE_END.split(phrase)[0])[:9]:
        if word in _KIND_OF:
            noun = word
        elif noun and (_KIND_OF[noun] == "person" or word.endswith(("ed", "s"))):
            break
    return Sort(_KIND_OF.get(noun, ""), noun)


def _nouns(phrase: str) -> list[str]:
    phrase = phrase.casefold()
    for pattern, noun in _COMPOUNDS.items():
        phrase = re.sub(pattern, noun, phrase)
    return words(phrase)
