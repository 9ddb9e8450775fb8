"""The two ways to cut text into words."""

import functools
import re
import unicodedata
from typing import NamedTuple

from jaxrl_select.tasks.selectbench.phrases import CLAUSE_MARKS, CLAUSE_OPENERS

_BREAK = "."
_ACCENTS = re.compile("[\u0300-\u036f]")  # Other combining marks, such as Devanagari's vowels, spell the word.
_UNDECOMPOSED = str.maketrans(
    {"ł": "l", "ø": "o", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th", "ʼ": " ", "ʻ": " "}
)
# Korean has spaces, but writes its particles onto the name.
_UNSPACED_SCRIPTS = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR")
_INSIDE_A_NUMBER = re.compile(r"(?<=\d)[.,:](?=\d)")
_SPACED_DASH = re.compile(r"(?<=\s)(?:--?|–)(?=\s)")


class Passage(NamedTuple):
    """Words, and for each the number of the clause that it stands in."""

    words: tuple[str, ...]
    clauses: tuple[int, ...]


def ascii_words(text: str) -> Passage:
    """Runs of lower-cased ASCII letters and digits, all in one clause."""
    words = tuple(re.findall("[a-z0-9]+", text.lower()))
    return Passage(words, (0,) * len(words))


def clause_words(text: str) -> Passage:
    """Words of any script, without case or accents. In a script without spaces, each character is a word."""
    text = _SPACED_DASH.sub(_BREAK, _INSIDE_A_NUMBER.sub(" ", unicodedata.normalize("NFC", text)))
    words, clauses, clause = [], [], 0
    for word in "".join(map(_fold, text)).split():
        if word == _BREAK or word in CLAUSE_OPENERS:
            clause += 1
        if word != _BREAK:
            words.append(word)
            clauses.append(clause)
    return Passage(tuple(words), tuple(clauses))


@functools.cache
def _fold(character: str) -> str:
    """What stands for a character in a text that is about to be split on spaces."""
    if character in CLAUSE_MARKS:
        return f" {_BREAK} "
    category = unicodedata.category(character)
    if category == "Cf":  # Invisible, like a soft hyphen: the reader sees one word.
        return ""
    if category[0] not in "LMN":
        return " "
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    folded = _ACCENTS.sub("", folded).translate(_UNDECOMPOSED)
    return f" {folded} " if unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS) else folded
