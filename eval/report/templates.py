"""The templates, and how text gets into them: always escaped, with phrases marked and long text cut."""

import functools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2

MOST_CHARACTERS = 4000
"""Of one passage."""

_MOST_PHRASE_WORDS = 60
# In a script without spaces, a phrase may begin or end next to any letter.
_EDGE = r"[0-9A-Za-z\u00c0-\u052f]"
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def render(template: str, **values: Any) -> str:
    return _environment().get_template(f"{template}.html.jinja").render(values)


def pieces(text: str, marks: Mapping[str, str]) -> list[tuple[str, str]]:
    """The text in runs, each with its tone: that of the phrase that it spells, `cut` for a gap, or none.

    A phrase is found whatever its case and the punctuation between its words. Of two that start together, the longer
    counts. A long text keeps its start and its end, where the answer is.
    """
    if len(text) > MOST_CHARACTERS:
        half = MOST_CHARACTERS // 2
        gap = (f"\n[{len(text) - 2 * half:,} characters left out]\n", "cut")
        return [*pieces(text[:half], marks), gap, *pieces(text[-half:], marks)]
    spelt = {tuple(re.findall(r"\w+", phrase)): tone for phrase, tone in marks.items()}
    phrases = sorted((words for words in spelt if 0 < len(words) <= _MOST_PHRASE_WORDS), key=len, reverse=True)
    runs, done = [], 0
    for found in _pattern(tuple(phrases)).finditer(text) if phrases else ():
        assert found.lastindex is not None
        runs += [(text[done : found.start()], ""), (found[0], spelt[phrases[found.lastindex - 1]])]
        done = found.end()
    return [run for run in (*runs, (text[done:], "")) if run[0]]


@functools.lru_cache(maxsize=16)
def _pattern(phrases: tuple[tuple[str, ...], ...]) -> re.Pattern[str]:
    # Only the phrases ignore case: folding the whole class of letters would take far longer to compile.
    options = "|".join("(" + r"\W+".join(words) + ")" for words in phrases)
    return re.compile(rf"(?<!{_EDGE})(?i:{options})(?!{_EDGE})")


def _visible(value: object) -> object:
    """Control characters cannot stand in HTML, and those that reverse text could disguise what follows them."""
    return _CONTROL.sub("\ufffd", value) if type(value) is str else value


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=_visible,
    )
    environment.globals["pieces"] = pieces
    return environment
