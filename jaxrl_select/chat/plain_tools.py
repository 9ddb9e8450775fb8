"""Tool use in plain text, for chat templates that have none that we can read.

A call is one line, `search("capital of Peru")` or `convert(amount=3, unit="km")`, with JSON values. Every rollout
decodes one, so the syntax spends as few tokens as it can.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from jaxrl_select.chat.tool_calls import json_value, parameters
from jaxrl_select.chat.types import Message, Tool, ToolCall

_KEYWORD = re.compile(r"\s*(?:([\w.-]+)\s*=\s*)?")
_SEPARATOR = re.compile(r"\s*(?:,|\Z)")


def announce(messages: Sequence[Message], tools: Sequence[Tool]) -> list[Message]:
    """Describes the tools in the first message. It adds no system message, since some templates refuse one."""
    if not tools:
        return list(messages)
    lines = ["To use a tool, reply with only its call."]
    for tool, (name, schemas) in zip(tools, parameters(tools).items(), strict=True):
        example = {key: f'"{key}"' if schema.get("type") == "string" else f"<{key}>" for key, schema in schemas.items()}
        lines.append(f"{_spell(name, example, schemas)}: {tool['function'].get('description', '')}".rstrip(": "))
    first, notice = messages[0], "\n".join(lines)
    parts = (first["content"], notice) if first["role"] == "system" else (notice, first["content"])
    return [{**first, "content": "\n\n".join(parts)}, *messages[1:]]


def flatten(messages: Sequence[Message], tools: Sequence[Tool]) -> list[Message]:
    """Moves calls into the assistant's text, and each run of tool results into one user message."""
    flat: list[Message] = []
    for role, run in groupby(messages, key=lambda message: message["role"]):
        if role == "tool":
            flat.append({"role": "user", "content": "\n\n".join(f"Result:\n{result['content']}" for result in run)})
        else:
            flat += (_with_calls_as_text(message, tools) for message in run)
    return flat


def plain_calls(text: str, tools: Sequence[Tool]) -> Iterator[ToolCall]:
    """The lines that are calls. With no tag to mark one, only the name of a known tool tells it from prose."""
    known = parameters(tools)
    for line in text.split("\n"):
        name, _, rest = line.strip().partition("(")
        if name in known and rest.endswith(")"):
            try:
                yield ToolCall(name, _arguments(rest[:-1].strip(), known[name]))
            except ValueError:
                continue


def _with_calls_as_text(message: Message, tools: Sequence[Tool]) -> Message:
    lines = [message["content"]] if message["content"] else []
    for call in message.get("tool_calls") or ():
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        values = {key: json.dumps(value, ensure_ascii=False) for key, value in arguments.items()}
        lines.append(_spell(name, values, parameters(tools).get(name, {})))
    return {**{key: value for key, value in message.items() if key != "tool_calls"}, "content": "\n".join(lines)}


def _spell(name: str, values: Mapping[str, str], schemas: Mapping[str, Any]) -> str:
    needs_no_keyword = len(schemas) == 1 and values.keys() == schemas.keys()
    items = values.values() if needs_no_keyword else (f"{key}={value}" for key, value in values.items())
    return f"{name}({', '.join(items)})"


def _arguments(text: str, schemas: Mapping[str, Any]) -> dict[str, Any]:
    """Values without a keyword take the schema's parameters in order."""
    arguments: dict[str, Any] = {}
    positional, position = iter(schemas), 0
    while position < len(text) and (keyword := _KEYWORD.match(text, position)):
        key = keyword[1] or next(positional, None)
        value, end = json_value(text, keyword.end())
        separator = _SEPARATOR.match(text, end)
        if key is None or key in arguments or not separator:
            raise ValueError("not a list of arguments")
        arguments[key], position = value, separator.end()
    return arguments
