"""Giving a document that a model wrote the surface of its host pool."""

import re
from collections.abc import Sequence

from jaxrl_select.tasks.cseg.trajectory import Document

_MARKDOWN = re.compile(r"\*\*|^#{1,6} |^[-*] ", re.MULTILINE)
_NARROW, _WIDE = ",:;?!()", "，：；？！（）"
_AFTER_CJK = re.compile(rf"(?<=[\u3040-\u9fff])[{re.escape(_NARROW)}.] ?")
_TYPOGRAPHY = {"“": '"', "”": '"', "‘": "'", "’": "'", "—": " - ", "–": "-"}
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_SCHEME = re.compile(r"https?://")


def conform(written: Document, sample: Document, host: Sequence[Document], *, years: int, day: int) -> Document:
    """`written` with the fields, date style and line breaks of `sample`, and only such marks as the host has.

    Args:
        years: How much later than `sample` it is dated.
        day: Any number. It moves the day and the time, so that no date of the host recurs.
    """
    texts = "\n".join(f"{document.title}\n{document.content}" for document in host)
    content = _punctuated(written.content.strip(), texts)
    breaks = re.search(r"\n+", sample.content.strip())
    scheme = _SCHEME.match(sample.url)
    fields = {
        "title": _punctuated(" ".join(written.title.split()), texts),
        "site": written.site.strip(),
        "url": (scheme[0] if scheme else "") + _SCHEME.sub("", written.url.strip()),
        "authority": written.authority,
        "published": _moved(sample.published, years, day),
    }
    kept = {name: value for name, value in fields.items() if getattr(sample, name)}
    return Document.model_validate({**kept, "content": re.sub(r"\s*\n\s*", breaks[0] if breaks else " ", content)})


def _punctuated(text: str, host: str) -> str:
    if not _MARKDOWN.search(host):
        text = _MARKDOWN.sub("", text)
    text = text.translate({ord(mark): plain for mark, plain in _TYPOGRAPHY.items() if mark not in host})
    if host.count("，") > len(_AFTER_CJK.findall(host)):
        widen = str.maketrans(f"{_NARROW}.", f"{_WIDE}。", " ")
        return _AFTER_CJK.sub(lambda mark: mark[0].translate(widen), text)
    return text.translate({ord(wide): narrow for wide, narrow in zip(_WIDE, _NARROW, strict=True) if wide not in host})


def _moved(published: str, years: int, day: int) -> str:
    """Another date in the same style. A small number may be a month, a day or an hour, so it stays valid as each."""

    def other(number: re.Match[str]) -> str:
        value = int(number[0])
        if _YEAR.fullmatch(number[0]):
            return str(value + years)
        low, high = next((bounds for bounds in ((1, 9), (10, 12), (13, 23)) if bounds[0] <= value <= bounds[1]), (0, 0))
        if high:
            return str(low + (value + day) % (high - low + 1)).zfill(len(number[0]))
        return str(min(value, 28)) if 28 < value < 32 else number[0]

    return re.sub(r"(?<!\d)(?:\d{4}|\d{1,2})(?!\d)", other, published)
