"""Wikipedia text as the multi-hop sources hold it: titles, sentences, and the pages that a search returns in vain."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from jaxrl_select.data_prep.question import Passage, Unusable, mentions

_DISAMBIGUATION = re.compile(r"(?<=\S) \([^()]*\)$")
_SENTENCE_END = re.compile(r"""[.!?]["'”’)]*(?= ["'“‘(`]*[A-ZÀ-ÖØ-Þ])""")
# An initial, or a short form that a name follows. In doubt two sentences stay joined, which loses nothing.
_ABBREVIATION = re.compile(
    r"\b(?:\w|[A-Z][a-z]|Adm|Bros|Brig|Capt|Col|Corp|Gen|Gov|Hon|Inc|Ltd|Maj|Messrs|Mrs|Prof|Rep|Rev|Sen|Sgt|Ste|Vol"
    r"|approx|ca|feat|lit|vs)\.$"
)
_LONGEST_ABBREVIATION = 8
_LONGEST_CODE = 3


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def unique(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, names)))


def page_name(title: str) -> str:
    """A title without Wikipedia's disambiguation: "Curve (band)" is "Curve"."""
    return _DISAMBIGUATION.sub("", tidy(title))


def sentences(paragraph: str) -> Iterator[str]:
    """The paragraph in pieces, none of its words left out."""
    text, start = tidy(paragraph), 0
    for end in _SENTENCE_END.finditer(text):
        if not _ABBREVIATION.search(text, max(end.start() - _LONGEST_ABBREVIATION, 0), end.start() + 1):
            yield text[start : end.end()]
            start = end.end() + 1
    if text:
        yield text[start:]


def wording(question: str, answers: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """A question and its answers, tidied. Raises Unusable where one is blank, as in a split with hidden answers."""
    if not question.strip() or not answers or not answers[0].strip():
        raise Unusable("empty question or answer")
    return tidy(question), unique(map(tidy, answers))


def safe_aliases(answers: Sequence[str], question: str, evidence: Sequence[Passage]) -> tuple[str, ...]:
    """The answer, and those of its aliases that a wrong reply would not match by accident.

    Wikidata gives Italy "it" and a flag, and Canada "CAN". A code such as "USA" stays if the evidence uses it.
    """
    capitals = {word for passage in evidence for word in re.findall(r"\b[A-Z]{3}\b", str(passage))}

    def is_safe(alias: str) -> bool:
        is_code = alias.isalpha() and len(alias) <= _LONGEST_CODE and alias not in capitals
        return bool(re.search("[A-Za-z0-9]", alias)) and not is_code and not mentions(question, alias)

    return (answers[0], *filter(is_safe, answers[1:]))


def distractors(openings: Iterable[tuple[str, str]], evidence: Sequence[Passage]) -> tuple[Passage, ...]:
    """One passage for each `(title, first sentence)` that cannot be mistaken for a page of the evidence."""
    taken = {passage.title for passage in evidence}
    found = []
    for title, sentence in openings:
        if (name := page_name(title)) and name not in taken and sentence.strip():
            taken.add(name)
            found.append(Passage(name, tidy(sentence)))
    return tuple(found)
