"""Replies that are JSON objects."""

import json
import re
from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import BaseModel

from jaxrl_select.chat.asking import Prompt
from jaxrl_select.chat.types import Message

Form = TypeVar("Form", bound=BaseModel)

_DECODER = json.JSONDecoder(strict=False)  # models break lines inside strings
_OBJECT_START = re.compile(r'\{\s*"')
_BACKSLASH = re.compile(r'\\(u[0-9a-fA-F]{4}|["\\/bfnrt])?')


def last_object(text: str) -> dict[str, Any]:
    """The last whole JSON object in a reply, whatever surrounds it. A backslash that escapes nothing is a backslash."""
    text = _BACKSLASH.sub(lambda match: match[0] if match[1] else r"\\", text)
    found, at = None, 0
    while start := _OBJECT_START.search(text, at):
        try:
            found, at = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            # What came before a broken object was a draft or a quotation, and what is inside it is only a part.
            found, at = None, max(error.pos, start.end())
        except RecursionError as error:
            raise ValueError("its JSON is nested too deeply") from error
    if found is None:
        raise ValueError("it ends in no whole JSON object")
    return found


def prompt_for(form: type[Form], messages: Sequence[Message], **fields: Any) -> Prompt[Form]:
    """A prompt whose reply must validate strictly as `form`: neither "1" nor true passes for 1."""
    schema = form.model_json_schema()
    held = {"type": "object", "properties": schema["properties"], "required": list(schema["properties"])}

    def parse(text: str) -> Form:
        written = last_object(text)
        value = form.model_validate_json(json.dumps(written), strict=True)
        # Even in strict mode, a Literal takes whatever equals one of its values.
        for name, read in value.model_dump(mode="json").items():
            if isinstance(written.get(name), bool) and not isinstance(read, bool):
                raise ValueError(f"{name} must not be true or false")
        return value

    return Prompt(messages, parse, {**held, "additionalProperties": False}, **fields)
