"""Keeps text literal: a control token spelled out in a message is tokenized as ordinary characters.

Such spellings are swapped for placeholders before the chat template runs, so the template cannot branch on them,
and every control token in its output is its own. The placeholders turn back into characters during tokenization.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from tokenizers import Tokenizer

from jaxrl_select.errors import UserError

# A placeholder is this private-use character and one of those after it. Templates neither trim nor escape them.
_MARK = "\U000f0000"
_PLACEHOLDER = re.compile(f"{_MARK}.")
_SURROGATE = re.compile("[\ud800-\udfff]")


def _any_of(words: Iterable[str]) -> re.Pattern[str]:
    longest_first = sorted(words, key=len, reverse=True)
    return re.compile("(" + "|".join(map(re.escape, longest_first)) + ")")


class LiteralEncoder:
    """Shields message text from a template, and tokenizes what the template makes of it.

    Attributes:
        control_ids: The id of every added token, special or not.
    """

    def __init__(self, tokenizer: Any, tags: Iterable[str]):
        """`tags` are strings that a template may look for even where they are not tokens."""
        self._tokenizer = tokenizer
        # Some vocabularies add runs of whitespace as tokens. Those control nothing.
        self.control_ids = {text: id_ for text, id_ in tokenizer.get_added_vocab().items() if text.strip()}
        if not self.control_ids:
            raise UserError(f"The tokenizer of {tokenizer.name_or_path} has no special token that could end a turn.")
        self._control = _any_of(self.control_ids)

        shielded = sorted({*self.control_ids, *tags, _MARK})
        self._shielded = _any_of(shielded)
        self._placeholders = {text: _MARK + chr(ord(_MARK) + 1 + i) for i, text in enumerate(shielded)}
        self._spellings = {placeholder: text for text, placeholder in self._placeholders.items()}

        # `split_special_tokens` would not do: it leaves tokens that are added but not special, such as </think>.
        backend = tokenizer.backend_tokenizer
        self._plain = Tokenizer(backend.model)
        self._plain.normalizer = backend.normalizer
        self._plain.pre_tokenizer = backend.pre_tokenizer

    def shield(self, value: Any) -> Any:
        """A copy of a JSON-like value, with placeholders for the control tokens in its strings."""
        if isinstance(value, str):
            # JSON files can hold half a surrogate pair, which no tokenizer accepts.
            return self._shielded.sub(lambda match: self._placeholders[match[0]], _SURROGATE.sub("\ufffd", value))
        if isinstance(value, Mapping):
            return {self.shield(key): self.shield(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.shield(item) for item in value]
        return value

    def first_control(self, rendered: str) -> str | None:
        match = self._control.search(rendered)
        return match[0] if match else None

    def encode(self, rendered: str) -> list[int]:
        if _MARK not in rendered:
            return self._tokenizer.encode(rendered, add_special_tokens=False, verbose=False)
        ids = []
        for part in self._control.split(rendered):
            if part in self.control_ids:
                ids.append(self.control_ids[part])
            else:
                text = _PLACEHOLDER.sub(lambda match: self._spellings[match[0]], part)
                ids += self._plain.encode(text).ids
        return ids
