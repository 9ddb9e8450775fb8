import gzip
import json

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxrl_select.data import records
from jaxrl_select.errors import UserError

ROWS = [{"id": "a", "text": "Łódź\u2028北京"}, {"id": 2, "text": "], {"}]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def rows_of(path):
    return [row for _, row in records.read_rows(path)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.jsonl", LINES.encode()),
        ("windows.jsonl", LINES.replace("\n", "\r\n").encode("utf-8-sig")),
        ("gaps.jsonl", ("\n" + LINES.replace("\n", "\n \n")).encode()),
        ("unterminated.jsonl", LINES.rstrip().encode()),
        ("lines.json", LINES.encode()),
        ("array.json", json.dumps(ROWS, indent=2).encode("utf-8-sig")),
        ("lines.jsonl.gz", gzip.compress(LINES.encode("utf-8-sig"))),
        ("array.json.gz", gzip.compress(json.dumps(ROWS).encode())),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_layout_gives_the_same_rows(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert rows_of(tmp_path / name) == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("f.jsonl", b" \n", "f.jsonl has no rows"),
        ("f.json", b"[ ]", "f.json has no rows"),
        ("f.jsonl", b'{}\n\n{"id": "b', "f.jsonl, line 3: not valid JSON .* cut off"),
        ("f.jsonl", b'{\n"id": 1}\n', "line 1: .* one whole object"),
        ("f.jsonl", b"{}\n7\n", "line 2: a row must be a JSON object, not 7"),
        ("f.json", b"[{}, []]", "row 2: a row must be a JSON object"),
        ("f.json", b'[{}, {"id": ', "row 2: .* cut off"),
        ("f.json", b"[{}", "row 1: the file is cut off"),
        ("f.json", b"[{} {}]", "row 1: a comma"),
        ("f.json", b"[{}] {}", "text follows the array"),
        ("f.json", b"[" * 200_000, "nested too deeply"),
        ("f.jsonl", b'{}\n{"a": "caf\xe9"}\n', "f.jsonl, line 2: not UTF-8"),
        ("f.jsonl", LINES.encode("utf-16"), "not UTF-8"),
        ("f.jsonl.gz", gzip.compress(LINES.encode())[:-12], "cut off"),
        ("f.jsonl.gz", b"{}", "not a valid gzip file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_names_its_place_and_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        rows_of(tmp_path / name)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"cannot read .*absent\.jsonl: No such file"):
        rows_of(tmp_path / "absent.jsonl")


@pytest.mark.parametrize("layout", ["{}\n", "[{}]"])
def test_a_row_past_the_size_limit_is_refused(tmp_path, monkeypatch, layout):
    monkeypatch.setattr(records, "MAX_ROW_CHARS", 100)
    (tmp_path / "f.json").write_text(layout.format(json.dumps({"text": "x" * 200})))
    with pytest.raises(UserError, match=r"(line|row) 1: .*limit of 100 characters"):
        rows_of(tmp_path / "f.json")


@given(
    rows=st.lists(st.dictionaries(st.text(), st.text() | st.integers() | st.lists(st.none())), min_size=1),
    chunk=st.integers(1, 20),
    indent=st.none() | st.just(2),
)
def test_a_streamed_array_equals_one_parsed_whole(tmp_path_factory, rows, chunk, indent):
    path = tmp_path_factory.getbasetemp() / "streamed.json"
    path.write_text(json.dumps(rows, indent=indent))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "_CHUNK_CHARS", chunk)
        assert rows_of(path) == rows


class Item(pydantic.BaseModel):
    id: int
    name: str


def test_a_rejected_row_is_one_line_with_its_place(tmp_path):
    records.write_jsonl(tmp_path / "f.jsonl", [{"id": 1, "name": "a"}, {"id": 2}])
    with pytest.raises(UserError, match=r"f\.jsonl, line 2: name: Field required$"):
        records.read_records(tmp_path / "f.jsonl", Item.model_validate)


def test_a_repeated_id_names_both_places(tmp_path):
    records.write_jsonl(tmp_path / "f.jsonl", [{"id": 1}, {"id": 2}, {"id": "1"}])
    with pytest.raises(UserError, match=r"line 3: the id '1' is already used at .*line 1"):
        records.read_records(tmp_path / "f.jsonl", dict)


def test_expand_keeps_the_given_order_and_sorts_each_glob(tmp_path):
    for name in ("b.jsonl", "a.jsonl", "z[1].json"):
        (tmp_path / name).touch()
    found = records.expand([tmp_path / "z[1].json", f"{tmp_path}/*.jsonl", tmp_path / "a.jsonl"])
    assert [path.name for path in found] == ["z[1].json", "a.jsonl", "b.jsonl"]
    with pytest.raises(UserError, match="no file matches"):
        records.expand(f"{tmp_path}/*.csv")
    with pytest.raises(UserError, match="is a folder"):
        records.expand(tmp_path)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    records.write_jsonl(tmp_path / "f.jsonl", ROWS)
    with pytest.raises(TypeError):
        records.write_jsonl(tmp_path / "f.jsonl", [{}, {"not JSON": object()}])
    assert rows_of(tmp_path / "f.jsonl") == ROWS
    assert [path.name for path in tmp_path.iterdir()] == ["f.jsonl"]


def test_a_lone_surrogate_survives_writing(tmp_path):
    records.write_json(tmp_path / "f.json", {"text": "\ud83d"})
    assert records.read_json(tmp_path / "f.json") == {"text": "\ud83d"}
