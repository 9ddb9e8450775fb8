import pytest

from jaxrl_select.data.manifest import write_manifest
from jaxrl_select.data.records import read_json, write_json
from jaxrl_select.data.shards import write_shards
from jaxrl_select.data.stream import open_split, shuffled
from jaxrl_select.errors import UserError

ROWS = [{"id": number, "text": "北京" * number} for number in range(25)]


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "my data [v1]"
    write_manifest(folder, write_shards(folder, "train", ROWS, rows_per_shard=10), {})
    return folder


def test_a_split_reads_like_a_list_across_its_shards(folder):
    rows = open_split(folder, "train")
    assert list(rows) == ROWS
    assert (len(rows), rows[-1], rows[8:12]) == (25, ROWS[-1], ROWS[8:12])


def test_an_absent_split_is_named(folder):
    with pytest.raises(UserError, match="has no test split"):
        open_split(folder, "test")


def test_an_unfinished_folder_is_refused(folder):
    (folder / "manifest.json").unlink()
    with pytest.raises(UserError, match=r"has no manifest\.json"):
        open_split(folder, "train")


def test_another_format_version_is_refused(folder):
    write_json(folder / "manifest.json", read_json(folder / "manifest.json") | {"format_version": 99})
    with pytest.raises(UserError, match="format version 99"):
        open_split(folder, "train")


def test_a_damaged_shard_is_refused(folder):
    (folder / "shards" / "train-00001.array_record").write_bytes(b"cut")
    with pytest.raises(UserError, match=r"train-00001\.array_record has changed"):
        open_split(folder, "train")


def test_each_epoch_is_a_new_permutation(folder):
    stream = shuffled(open_split(folder, "train"), seed=0)
    first, second = ([stream[start + i]["id"] for i in range(25)] for start in (0, 25))
    assert sorted(first) == sorted(second) == list(range(25))
    assert first != second


def test_an_item_depends_only_on_the_seed_and_its_position():
    positions = [10**9, 7, 3, 26, 51, 0]
    stream = shuffled(ROWS, seed=1)
    assert [stream[i] for i in positions] == [shuffled(ROWS, seed=1)[i] for i in positions]
    assert [stream[i] for i in positions] != [shuffled(ROWS, seed=2)[i] for i in positions]


def test_no_rows_is_an_error():
    with pytest.raises(UserError, match="no rows"):
        shuffled([], seed=0)
