"""The released data's text for search results: a `[web_doc N begin]` block for each document."""

import re
from collections.abc import Iterable

from jaxrl_select.tasks.cseg.trajectory import Document

_TAGS = {
    "title": "web_doc_title",
    "site": "web_doc_site",
    "url": "web_doc_url",
    "authority": "web_doc_authority_level",
    "published": "web_doc_publish_time",
}
_CONTENT_BEGIN, _CONTENT_END = "[web_doc_content begin]", "[web_doc_content end]"
_BOUNDARY = re.compile(r"\[web_doc (\d{1,9}) (begin|end)\]")
# A field runs to the next, known or not. A title may itself begin with brackets, as in "[PDF] Annual report".
_FIELD = re.compile(r"\[(web_doc_\w{1,60}|search query)\]|^\[([a-z_ ]{1,60})\]", re.MULTILINE)


def parse(text: str) -> list[Document]:
    """The documents in one tool result. A block that was cut off runs to the next one, or to the end."""
    marks = list(_BOUNDARY.finditer(text))
    stops, next_begin = [0] * len(marks), len(text)
    next_of_number: dict[str, re.Match[str]] = {}
    for index, mark in reversed(list(enumerate(marks))):
        later = next_of_number.get(mark[1])
        stops[index] = later.start() if later and later[2] == "end" else next_begin
        next_of_number[mark[1]] = mark
        if mark[2] == "begin":
            next_begin = mark.start()

    documents, reached = [], 0
    for mark, stop in zip(marks, stops, strict=True):
        if mark[2] == "begin" and mark.start() >= reached:  # one inside another block is that page's own text
            documents.append(_document(int(mark[1]), text[mark.end() : stop]))
            reached = stop
    return documents


def render(numbered: Iterable[tuple[int, Document]]) -> str:
    """Blocks for documents. A tag inside a document is spoiled with a space, so that it begins and ends nothing."""
    lines = []
    for number, document in numbered:
        fields = [f"[{tag}] {_inert(' '.join(getattr(document, name).split()))}" for name, tag in _TAGS.items()]
        content = [_CONTENT_BEGIN, _inert(document.content), _CONTENT_END]
        lines += [f"[web_doc {number} begin]", *fields, *content, f"[web_doc {number} end]"]
    return "\n".join(lines)


def _document(number: int, block: str) -> Document:
    head, _, rest = block.partition(_CONTENT_BEGIN)
    content, _, tail = rest.rpartition(_CONTENT_END) if _CONTENT_END in rest else (rest, "", "")
    _, *pieces = _FIELD.split(f"{head}\n{tail}")
    values = dict(zip(pieces[0::3], pieces[2::3], strict=True))
    fields = {name: values.get(tag, "").strip() for name, tag in _TAGS.items()}
    return Document(number=number, content=content.strip(), **fields)


def _inert(text: str) -> str:
    return text.replace("[web_doc", "[ web_doc").replace("[search query]", "[ search query]")
