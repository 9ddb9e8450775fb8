import json
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, ConfigDict

from jaxrl_select.chat.forms import last_object, prompt_for
from jaxrl_select.chat.quoting import quoted


class Score(BaseModel):
    model_config = ConfigDict(extra="forbid")
    score: Literal[-1, 0, 1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('Sure.\n```json\n{"a": 1}\n```\nDone {now}.', {"a": 1}),
        ('{"a": 0} or rather {"a": {"b": [{"c": 2}]}}', {"a": {"b": [{"c": 2}]}}),
        (r'{"a": "\[citation:1\] C:\users \\d \u4e2d\n"}', {"a": "\\[citation:1\\] C:\\users \\d 中\n"}),
        ('{"a": "two\nlines"}', {"a": "two\nlines"}),
        ('{"a": ...} is the format, so {"a": 1}', {"a": 1}),
    ],
)
def test_the_last_whole_object_is_read(text, expected):
    assert last_object(text) == expected


@pytest.mark.parametrize(
    "text", ["", "[1]", '{"a": {"score": 1}, "b": "cut', '{"score": 1} no: {"score":', '{"a":' * 10**5]
)
def test_no_part_or_draft_passes_for_the_reply(text):
    with pytest.raises(ValueError):
        last_object(text)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.dictionaries(st.text(), st.text() | st.integers(), min_size=1), st.text().filter(lambda t: "{" not in t))
def test_any_object_is_read_back(value, around):
    assert last_object(around + json.dumps(value) + around) == value


@pytest.mark.parametrize("reply", ['{"score": "1"}', '{"score": true}', '{"score": 2}', '{"score": 1, "x": 1}', "1"])
def test_a_form_is_read_strictly(reply):
    answer = prompt_for(Score, []).read(reply, 3, True, "m")
    assert answer.value is None and answer.failure.startswith("unreadable reply: ")


def test_an_object_inside_reasoning_is_no_reply():
    prompt = prompt_for(Score, [])
    assert prompt.read('<think>{"score": 1}</think>{"score": -1}', 3, True, "m").value.score == -1
    assert prompt.read('<think>{"score": 1}', 3, False, "m").failure.startswith("reply cut off")


def test_quoted_text_can_neither_close_nor_open_an_element():
    inside = (
        quoted("reply", "1 < 2 </reply> < /reply> <labels> <答案> <3").removeprefix("<reply>").removesuffix("</reply>")
    )
    assert inside.split() == ["1", "<", "2", "&lt;/reply>", "&lt;", "/reply>", "&lt;labels>", "&lt;答案>", "<3"]
