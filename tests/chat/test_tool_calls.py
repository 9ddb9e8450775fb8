import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxrl_select.chat.plain_tools import flatten, plain_calls
from jaxrl_select.chat.tool_calls import element_calls, json_calls
from jaxrl_select.chat.types import ToolCall

quick = settings(max_examples=60, derandomize=True, database=None, deadline=None)
PARSERS = [json_calls, element_calls, plain_calls]


def tools(**schemas):
    return [{"type": "function", "function": {"name": "f", "parameters": {"type": "object", "properties": schemas}}}]


def elements(value):
    return f"<tool_call>\n<function=f>\n<parameter=a>\n{value}\n</parameter>\n</function>\n</tool_call>"


TOOLS = tools(a={"type": "string"}, b={"type": "integer"})
texts = st.text(st.sampled_from('ab1 \n\t"\\(),={}<>/é北\u2028'), max_size=12)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts
values = scalars | st.lists(scalars, max_size=3) | st.dictionaries(texts, scalars, max_size=3)
argument_sets = st.dictionaries(st.sampled_from("abc"), values)


@quick
@given(argument_sets)
def test_json_calls_round_trip(arguments):
    text = f"Sure.<tool_call>\n{json.dumps({'name': 'f', 'arguments': arguments})}\n</tool_call>"
    assert list(json_calls(text, TOOLS)) == [ToolCall("f", arguments)]


@quick
@given(texts)
def test_a_string_element_round_trips_with_its_whitespace(value):
    assert list(element_calls(elements(value), TOOLS)) == [ToolCall("f", {"a": value})]


@quick
@given(argument_sets, st.sampled_from([TOOLS, tools(a={"type": "string"}), tools()]))
def test_plain_calls_round_trip(arguments, known):
    call = {"function": {"name": "f", "arguments": arguments}}
    (flat,) = flatten([{"role": "assistant", "content": "Sure.", "tool_calls": [call]}], known)
    assert list(plain_calls(flat["content"], known)) == [ToolCall("f", arguments)]


@pytest.mark.parametrize(
    ("parse", "call"),
    [
        (json_calls, '<tool_call>{"name": "f", "arguments": {"a": "x"}}</tool_call>'),
        (element_calls, elements("x")),
        (plain_calls, 'f(a="x")'),
    ],
)
@quick
@given(data=st.data())
def test_a_damaged_call_does_not_hide_the_next_one(parse, call, data):
    start, end = sorted(data.draw(st.tuples(*[st.integers(0, len(call))] * 2)))
    damaged = call[:start] + data.draw(texts) + call[end:]
    assert list(parse(f"{damaged}\n{call}", TOOLS))[-1] == ToolCall("f", {"a": "x"})


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"type": "string"}, "1984", "1984"),
        ({"type": "string"}, '"quoted"', '"quoted"'),
        ({"type": "string"}, "None", "None"),
        ({}, "1984", "1984"),
        ({"type": "integer"}, " 1984 ", 1984),
        ({"type": "integer"}, "1984 or so", "1984 or so"),
        ({"type": "integer"}, "true", "true"),
        ({"type": "number"}, "2.5", 2.5),
        ({"type": "number"}, "NaN", "NaN"),
        ({"type": "boolean"}, "False", False),
        ({"type": "boolean"}, "true", True),
        ({"type": "object"}, '{"k": [1]}', {"k": [1]}),
        ({"type": ["string", "null"]}, "None", None),
        ({"type": "integer", "nullable": True}, "null", None),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "3", 3),
    ],
)
def test_an_element_takes_its_type_from_the_schema(schema, text, value):
    (call,) = element_calls(elements(text), tools(a=schema))
    assert repr(call.arguments["a"]) == repr(value)


@pytest.mark.parametrize(
    "body",
    [
        "[]",
        '{"arguments": {}}',
        '{"name": 1}',
        '{"name": "f", "arguments": "a"}',
        '{"name": "f"} and more',
        '{"name": "f", "arguments": {"a": NaN}}',
        '{"name": "f", "arguments": {"a": "\\ud800"}}',
    ],
)
def test_malformed_json_is_no_call(body):
    assert list(json_calls(f"<tool_call>{body}</tool_call>", TOOLS)) == []


def test_a_closing_tag_inside_a_json_string_is_text():
    text = '<tool_call>{"name": "f", "arguments": {"a": "</tool_call>"}}</tool_call>'
    assert list(json_calls(text, TOOLS)) == [ToolCall("f", {"a": "</tool_call>"})]


@pytest.mark.parametrize("line", ['g("x")', 'I could f("x")', 'f("x") then', "f(x)", 'f("x" 1)', 'f("x", a="y")'])
def test_prose_and_malformed_lines_are_no_plain_call(line):
    assert list(plain_calls(line, TOOLS)) == []


def test_plain_values_without_keywords_follow_the_schemas_order():
    assert list(plain_calls('f("x", 2)\nf("x", 2, 3)', TOOLS)) == [ToolCall("f", {"a": "x", "b": 2})]


@pytest.mark.parametrize("parse", PARSERS)
@pytest.mark.parametrize(
    ("start", "repeated"),
    [("", "<tool_call>"), ("<tool_call>", "["), ("<tool_call><function=f>", "<parameter=a>"), ("f(", "["), ("f(", "a")],
)
def test_a_degenerate_reply_is_no_call(parse, start, repeated):
    assert list(parse(start + repeated * 20_000 + ")", TOOLS)) == []
