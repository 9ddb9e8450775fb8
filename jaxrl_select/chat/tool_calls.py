"""Reads tool calls out of a reply, in the two formats that Qwen's chat templates teach.

A malformed or unclosed call is no call. Replies are untrusted, so every parser here takes linear time.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from jaxrl_select.chat.types import Tool, ToolCall

THINK_OPEN, THINK_CLOSE = "<think>", "</think>"
CALL_OPEN, CALL_CLOSE = "<tool_call>", "</tool_call>"
TAGS = (THINK_OPEN, THINK_CLOSE, CALL_OPEN, CALL_CLOSE, "<tool_response>", "</tool_response>")

_DECODER = json.JSONDecoder()
_FUNCTION = re.compile(r"\s*<function=([^<>\n]+)>")
_PARAMETER = re.compile(r"\s*<parameter=([^<>\n]+)>(.*?)</parameter>", re.DOTALL)
_FUNCTION_END = re.compile(rf"\s*</function>\s*{CALL_CLOSE}")

# Templates print scalars with Jinja's `string` filter, that is, as Python does.
_PYTHON_LITERALS = {"True": "true", "False": "false", "None": "null"}
_JSON_TYPES = {
    type(None): {"null"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    list: {"array"},
    dict: {"object"},
}


def outside_reasoning(text: str) -> str:
    """What follows the last `</think>`, up to any reasoning that is opened again and never closed."""
    return text.rpartition(THINK_CLOSE)[2].partition(THINK_OPEN)[0]


def parameters(tools: Sequence[Tool]) -> dict[str, Mapping[str, Any]]:
    """For each tool's name, the schema of each of its parameters."""
    functions = (tool["function"] for tool in tools)
    return {function["name"]: function.get("parameters", {}).get("properties", {}) for function in functions}


def json_value(text: str, start: int = 0) -> tuple[Any, int]:
    """The JSON value at `start` and the index after it. Raises `ValueError` if there is none."""
    try:
        value, end = _DECODER.raw_decode(text, start)
        # Python also reads NaN and lone surrogates, which would later break a log or a tokenizer.
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except RecursionError as error:
        raise ValueError("nested too deeply") from error
    return value, end


def json_calls(text: str, tools: Sequence[Tool]) -> Iterator[ToolCall]:
    """Calls of the form `<tool_call>{"name": ..., "arguments": {...}}</tool_call>`."""
    del tools  # JSON carries its own types.
    for block in map(str.lstrip, text.split(CALL_OPEN)[1:]):
        try:
            call, end = json_value(block)
        except ValueError:
            continue
        if isinstance(call, dict) and block[end:].lstrip().startswith(CALL_CLOSE):
            name, arguments = call.get("name"), call.get("arguments", {})
            if isinstance(name, str) and isinstance(arguments, dict):
                yield ToolCall(name, arguments)


def element_calls(text: str, tools: Sequence[Tool]) -> Iterator[ToolCall]:
    """Calls of the form `<tool_call><function=f><parameter=p>value</parameter></function></tool_call>`."""
    known = parameters(tools)
    for block in text.split(CALL_OPEN)[1:]:
        if not (function := _FUNCTION.match(block)):
            continue
        name, position = function[1], function.end()
        schemas, arguments = known.get(name, {}), {}
        while parameter := _PARAMETER.match(block, position):
            key, value = parameter[1], parameter[2].removeprefix("\n").removesuffix("\n")
            arguments[key] = _typed(value, schemas.get(key, {}))
            position = parameter.end()
        if _FUNCTION_END.match(block, position):
            yield ToolCall(name, arguments)


def _typed(text: str, schema: Mapping[str, Any]) -> Any:
    """`text` as a value of a type that the schema allows. Otherwise the string, for the tool to accept or refuse."""
    literal = _PYTHON_LITERALS.get(text.strip(), text.strip())
    try:
        value, end = json_value(literal)
    except ValueError:
        return text
    fits = end == len(literal) and _JSON_TYPES.get(type(value), set()) & _allowed_types(schema)
    return value if fits else text


def _allowed_types(schema: Mapping[str, Any]) -> set[str]:
    declared = schema.get("type", [])
    allowed = {declared} if isinstance(declared, str) else set(declared)
    if schema.get("nullable"):
        allowed.add("null")
    return allowed.union(*map(_allowed_types, [*schema.get("anyOf", ()), *schema.get("oneOf", ())]))
