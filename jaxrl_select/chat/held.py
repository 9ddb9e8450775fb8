"""Holding a local model's reply to a form: we write the JSON's keys and punctuation, and the model its values.

A reply is a generator that yields what it wants sampled and is sent the ids, so that many advance in one batch.
"""

import functools
import json
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from jaxrl_select.chat.template import ChatFormat


@dataclass(frozen=True)
class Draw:
    """Up to `limit` more ids, to the first of `stop_ids`, and among `allowed` if there are any."""

    limit: int
    stop_ids: tuple[int, ...]
    allowed: tuple[int, ...] = ()


@dataclass
class Draft:
    """A reply of at most `limit` ids. It is not `finished` if that limit cut any part of it."""

    limit: int
    ids: list[int] = field(default_factory=list)
    finished: bool = True


Writing = Generator[Draw, list[int], None]

_ROOM_FOR_A_STRING = 64  # tokens that reasoning must leave to each


class Scribe:
    """Writes replies under one chat format, into a `Draft`."""

    def __init__(self, chat: ChatFormat, vocab_size: int):
        self._chat, self._vocab_size = chat, vocab_size
        self._write = functools.lru_cache(maxsize=1024)(chat.write)

    def free(self, draft: Draft) -> Writing:
        draft.ids += yield Draw(draft.limit, self._chat.stop_ids)
        draft.finished = draft.ids[-1] in self._chat.stop_ids

    def held(self, draft: Draft, form: Mapping[str, Any]) -> Writing:
        """Any reasoning, then the whole object. Raises `ValueError` if the limit cannot hold even its keys."""
        fields = [
            (f"{' ' if i else '{'}{json.dumps(name)}: ", schema, "," if i + 1 < len(form["properties"]) else "}")
            for i, (name, schema) in enumerate(form["properties"].items())
        ]
        needs = [self._least(*each) for each in fields]
        strings = [not _options(schema) for _, schema, _ in fields]
        spare = draft.limit - sum(needs) - 1
        if spare < 0:
            raise ValueError(f"the form's keys alone need {sum(needs) + 1} tokens, and there is room for {draft.limit}")
        yield from self._reason(draft, spare - min(_ROOM_FOR_A_STRING * sum(strings), spare // 2))
        for i, (key, schema, end) in enumerate(fields):
            if strings[i]:
                room = (draft.limit - len(draft.ids) - sum(needs[i:]) - 1) // sum(strings[i:])
                yield from self._string(draft, key, end, room, schema.get("maxLength"))
            else:
                yield from self._choose(draft, [self._write(key + option + end) for option in _options(schema)])
        draft.ids.append(self._chat.stop_ids[0])

    def _least(self, key: str, schema: Mapping[str, Any], end: str) -> int:
        if options := _options(schema):
            return max(len(self._write(key + option + end)) for option in options)
        return len(self._write(key + '"')) + len(self._write('"' + end))

    def _reason(self, draft: Draft, room: int) -> Writing:
        if not self._chat.reasoning:
            return
        opening, closer = self._chat.reasoning
        closing, stops = [closer, *self._write("\n\n")], (closer, *self._chat.stop_ids)
        draft.ids += opening
        room -= len(opening) + len(closing)
        drawn = (yield Draw(room, stops)) if room > 0 else []
        draft.finished = bool(drawn) and drawn[-1] in stops
        draft.ids += [*(drawn[:-1] if draft.finished else drawn), *closing]

    def _choose(self, draft: Draft, options: Sequence[Sequence[int]]) -> Writing:
        """Follows the options' ids, and asks the model only where they part."""
        while options[0]:
            firsts = tuple(sorted({option[0] for option in options}))
            (chosen,) = (yield Draw(1, self._chat.stop_ids, firsts)) if len(firsts) > 1 else firsts
            draft.ids.append(chosen)
            options = [option[1:] for option in options if option[0] == chosen]

    def _string(self, draft: Draft, key: str, end: str, room: int, characters: int | None) -> Writing:
        draft.ids += self._write(key + '"')
        # Few tokens have under two characters, so little past the schema's length is sampled only to be cut.
        first, stop = len(draft.ids), len(draft.ids) + min(room, -(-characters // 2) if characters else room)
        ended = False
        while not ended and len(draft.ids) < stop:
            draft.ids += yield Draw(stop - len(draft.ids), self._string_ends)
            ended = draft.ids[-1] in self._string_ends and not self._is_escaped(draft.ids[first:])
        draft.finished &= ended or stop < first + room
        value = draft.ids[first:]
        if ended:  # The last token may begin with text, as `."` does.
            last = "" if value[-1] in self._controls else self._chat.spell(value[-1:])
            value = value[:-1] + self._write(last.partition('"')[0].partition("\n")[0])
        while value and ((text := self._chat.spell(value)).endswith("\\") or len(text) > (characters or len(text))):
            value.pop()
        draft.ids[first:] = [*value, *self._write('"' + end)]

    def _is_escaped(self, ids: Sequence[int]) -> bool:
        """Whether the string goes on after these ids, since every quotation mark in them has a backslash."""
        bare = self._chat.spell(ids).replace("\\\\", "").replace('\\"', "")
        return ids[-1] not in self._controls and not {'"', "\n"} & set(bare)

    @functools.cached_property
    def _controls(self) -> frozenset[int]:
        return frozenset((*self._chat.stop_ids, *self._chat.control_ids))

    @functools.cached_property
    def _string_ends(self) -> tuple[int, ...]:
        marked = (i for i in range(self._vocab_size) if {'"', "\n"} & set(self._chat.spell([i])))
        return tuple(sorted({*marked, *self._controls}))


def _options(schema: Mapping[str, Any]) -> list[str]:
    """The JSON of each value that a property may take, or none for a string."""
    values = [schema["const"]] if "const" in schema else schema.get("enum")
    if values is None and schema.get("type") not in ("boolean", "string"):
        raise TypeError(f"a reply can be held to strings, booleans and enums, but not to {schema}")
    values = values or ([True, False] if schema["type"] == "boolean" else [])
    return [json.dumps(value, ensure_ascii=False) for value in values]
