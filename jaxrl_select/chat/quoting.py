"""Untrusted text inside a prompt of ours."""

import re

_TAG_START = re.compile(r"<(?=\s*/|[^\W\d])")


def quoted(tag: str, text: str) -> str:
    """`text` as an element. Whatever in it begins like a tag is escaped, so it can neither close nor forge one."""
    return f"<{tag}>\n{_TAG_START.sub('&lt;', text)}\n</{tag}>"
