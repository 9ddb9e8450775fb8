"""What sort of thing an answer names, guessed from the question and the evidence by rule."""

import re

from jaxrl_select.data_prep.question import Question, words

_TYPE_NOUNS = {
    "person": """actor actress artist author businessman ceo coach comedian composer director drummer filmmaker
        footballer founder guitarist journalist king man member musician novelist person player poet politician
        president producer professor quarterback rapper screenwriter singer songwriter woman wrestler writer""",
    "character": "character",
    "city": "borough capital city hamlet municipality neighborhood suburb town village",
    "region": "country county district island province region state territory",
    "film": "documentary film movie",
    "series": "series show sitcom",
    "book": "book novel",
    "album": "album",
    "song": "single song",
    "band": "band duo",
    "game": "game",
    "team": "club team",
    "company": "airline brand chain company corporation firm label manufacturer network studio",
    "periodical": "magazine newspaper",
}
_TYPE_OF = {noun: kind for kind, nouns in _TYPE_NOUNS.items() for noun in nouns.split()}
_PHRASE_END = r"\b(?:by|of|in|on|at|for|from|to|with|that|who|which|is|was|are|were|did|does|do|has|had)\b|[.?]\s"
_PERSONAL_NAME = re.compile(r"(?!The )[A-Z][\w.'-]*(?: [A-Z\"][\w.'\"-]*){1,3}")
_LIFE_DATES = r"[ ,A-Z]* \((?:[^()]*\bborn\b|[^()]*\w,? \d{4} ?[–-])"


def answer_type(question: Question) -> str:
    """A key of `_TYPE_NOUNS`, or failing that the answer's shape: "title" (quoted), "name", "word" or "phrase"."""
    answer = question.answer
    if answer.islower():
        return "phrase"
    evidence = " ".join(passage.sentence for passage in question.evidence)
    name = re.escape(answer)
    defined = re.search(rf"(?:^|\. )\"?{name}\"?(?: \([^()]*\))?,? (?:is|was) (?:an?|the) (.*)", evidence)
    # "which" after a comma opens a relative clause, and asks nothing.
    asked = re.search(r"(?i)(?:^(?:\w+ )?|.*[^,] )(?:what|which) (.*)", question.text)
    clues = [
        "person" if re.search(name + _LIFE_DATES, evidence) else None,
        _head_type(defined[1]) if defined else None,
        _head_type(asked[1]) if asked else None,
        "title" if re.search(rf'"{name}[.,]?"', evidence) else None,
        "person" if re.search(r"(?i)^who\b|\bwhom?\W*$|, who\b[^,]*$", question.text) else None,
        "city" if re.search(r"(?i)^where\b|\bwhere\W*$", question.text) else None,
    ]
    fitting = (kind for kind in clues if kind and (kind != "person" or _PERSONAL_NAME.fullmatch(answer)))
    return next(fitting, "name" if " " in answer else "word")


def _head_type(phrase: str) -> str | None:
    """The type of the noun phrase that opens `phrase`. Its last known noun is its head: "film director"."""
    phrase = re.sub(r"^(?:is|was) the (?:name of )?", "", phrase)
    nouns = words(re.split(_PHRASE_END, phrase)[0])[:7]
    return next((_TYPE_OF[noun] for noun in reversed(nouns) if noun in _TYPE_OF), None)
