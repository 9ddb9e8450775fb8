import datetime
import gzip
import json

import pyarrow
import pyarrow.parquet
import pytest
from cseg_samples import trajectory
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxrl_select.data.records import write_jsonl
from jaxrl_select.errors import UserError
from jaxrl_select.tasks.cseg import Document, web_docs
from jaxrl_select.tasks.cseg.reading import read_trajectories, trajectory_of

FIRST = """[web_doc 1 begin]
[search query] 大桥 通车时间
[web_doc_title] [PDF] 大桥简史
[web_doc_site] 市政府
[web_doc_url] https://city.example/a?b=[1]
[web_doc_authority_level] 权威性较高
[web_doc_publish_time] 2025/02/10 19:25:54
[web_doc_content begin]
大桥于1932年通车。
[web_doc_title] 正文里的标签
[web_doc_content end]
[web_doc 1 end]
[web_doc 2 begin]
[web_doc_title] جسر
[web_doc_displayable] False
[page rank] 3
[web_doc_publish_time] 
[web_doc_content begin]1933[web_doc_content end]
[web_doc 2 end]"""  # noqa: W291
SECOND = "[web_doc 7 begin]\n[web_doc_content begin]\nМост\n[web_doc_content end]\n[web_doc 7 end]"
CALL = {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "search", "arguments": "{}"}}]}
MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": " 大桥何时通车？\n"},
    CALL,
    {"role": "tool", "content": FIRST},
    CALL,
    {"role": "tool", "content": SECOND},
    {"role": "assistant", "content": "<think>先看[citation:2]</think>\n1932年。[citation:1]"},
]
RELEASED_ROW = {"type": "L7_pass_consensus", "target_label": 7, "messages": MESSAGES}


def test_the_released_form():
    read = trajectory_of({**RELEASED_ROW, "id": 0}, labelled=True)
    assert (read.id, read.type, read.question) == ("0", "all_pass_consensus", "大桥何时通车？")
    assert read.answer == "1932年。[citation:1]" and read.tool_text == f"{FIRST}\n{SECOND}"
    assert read.documents == (
        Document(
            number=1,
            title="[PDF] 大桥简史",
            site="市政府",
            url="https://city.example/a?b=[1]",
            authority="权威性较高",
            published="2025/02/10 19:25:54",
            content="大桥于1932年通车。\n[web_doc_title] 正文里的标签",
        ),
        Document(number=2, title="جسر", content="1933"),
        Document(number=7, content="Мост"),
    )


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.jsonl.gz", "a.parquet", "windows.jsonl"])
def test_every_container_gives_the_same_trajectories(tmp_path, name, as_text):
    rows = [{**RELEASED_ROW, "messages": json.dumps(MESSAGES) if as_text else MESSAGES}] * 2
    lines, path = "\n".join(json.dumps(row, ensure_ascii=False) for row in rows), tmp_path / name
    if name.endswith("parquet"):
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    else:
        windows = lines.replace("\n", "\r\n\r\n").encode("utf-8-sig")
        forms = {
            "a.json": json.dumps(rows).encode(),
            "a.jsonl.gz": gzip.compress(lines.encode()),
            "windows.jsonl": windows,
        }
        path.write_bytes(forms.get(name, lines.encode()))
    assert read_trajectories(path, labelled=True) == [trajectory_of({**RELEASED_ROW, "id": i}) for i in range(2)]


def test_the_plain_form_is_read_back_and_forgives_what_is_harmless():
    made = trajectory("L2_fail", construction={"roots": [[1], [2]]})
    assert trajectory_of(json.loads(json.dumps(made.row())), labelled=True) == made
    documents = ["text", {"content": "b", "authority": 3, "url": None, "published": datetime.date(2020, 1, 2)}]
    read = trajectory_of({"id": 1, "question": "q", "documents": documents, "answer": "<think>cut", "type": "chat"})
    assert read.documents == (Document(content="text"), Document(content="b", authority="3", published="2020-01-02"))
    assert (read.answer, read.type) == ("", None)


def test_a_conversation_is_graded_on_its_last_question():
    parts = [{"type": "text", "text": "And now?"}, {"type": "image_url"}]
    later = [*MESSAGES, {"role": "user", "content": parts}]
    assert trajectory_of({"id": 0, "messages": later}).answer == "1932年。[citation:1]"
    unanswered = trajectory_of({"id": 0, "messages": [*later, CALL, {"role": "tool", "content": SECOND}]})
    assert (unanswered.question, unanswered.answer) == ("And now?", "")
    assert [number for number, _ in unanswered.numbered] == [1, 2, 7, 7]


def test_a_block_that_is_cut_off_or_quoted_loses_no_text():
    quoting = f"[web_doc 1 begin][web_doc_content begin]see {SECOND}[web_doc_content end][web_doc 1 end]"
    assert web_docs.parse(quoting) == [Document(number=1, content=f"see {SECOND}")]
    cut = "[web_doc 1 begin]\n[web_doc_content begin]\nhalf\n"
    assert [each.content for each in web_docs.parse(cut + SECOND + cut)] == ["half", "Мост", "half"]
    assert len(web_docs.parse("[web_doc 1 begin]" * 20_000)) == 20_000


_PIECES = ["[web_doc 1 end]", "[web_doc 3 begin]", "[web_doc_content end]", "[web_doc_site] x", "\n", "桥", " a"]
_TEXT = st.lists(st.sampled_from(_PIECES), max_size=5).map("".join)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.builds(Document, title=_TEXT, authority=_TEXT, content=_TEXT), max_size=3))
def test_no_document_can_forge_another_or_a_field(documents):
    def letters(document):
        return [value.replace(" ", "").replace("\n", "") for name, value in document if name != "number"]

    parsed = web_docs.parse(web_docs.render(enumerate(documents, start=1)))
    assert [each.number for each in parsed] == list(range(1, len(documents) + 1))
    assert list(map(letters, parsed)) == list(map(letters, documents))


PLAIN = trajectory("L1_fail").row()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"query": "q", "response": "a"}, "needs question, documents and answer, or messages; it has query, response"),
        ({**PLAIN, "documents": [{"text": "a"}]}, "documents.0.content: Field required"),
        ({**PLAIN, "question": " "}, "question: must not be blank"),
        ({**PLAIN, "answer": None}, "answer"),
        ({**PLAIN, "type": "L9"}, "type: must be one of L1_fail"),
        ({**PLAIN, "type": None}, "has no type"),
        ({**PLAIN, "target_label": 3}, "target_label is 3, but L1_fail has the label 1"),
        ({**PLAIN, "id": 0}, "the id '0' is already used at .*line 1"),
        ({"messages": "[{'role': 'user'}]"}, "must be a list, or a list as JSON text"),
        ({"messages": [{"role": "human"}]}, "messages.0.role: Input should be 'system'"),
        ({"messages": []}, "a user's question"),
    ],
)
def test_a_bad_row_is_refused_with_its_place(tmp_path, row, message):
    write_jsonl(tmp_path / "log.jsonl", [RELEASED_ROW, row])
    with pytest.raises(UserError, match=f"log.jsonl, line 2: .*{message}"):
        read_trajectories(tmp_path / "log.jsonl", labelled=True)


def test_a_log_in_another_tools_format_is_not_taken_for_empty_pools(tmp_path):
    messages = [MESSAGES[1], CALL, {"role": "tool", "content": "1. A result"}, MESSAGES[-1]]
    write_jsonl(tmp_path / "log.jsonl", [{"messages": messages}])
    with pytest.raises(UserError, match=r"no row of .* has a document"):
        read_trajectories(tmp_path / "log.jsonl")
