from fnmatch import fnmatch
from pathlib import Path

import huggingface_hub
import pyarrow
import pyarrow.parquet
import pytest

from jaxrl_select.data.records import expand, read_rows
from jaxrl_select.errors import UserError

COMMIT = "0123456789abcdef" * 2 + "01234567"


def write(path, rows):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path, row_group_size=300)
    return path


def test_parquet_rows_come_in_order_without_their_nulls(tmp_path):
    rows = [{"id": n, "pages": {"title": ["Łódź"]}, "note": "a" if n % 2 else None} for n in range(700)]
    places, read = zip(*read_rows(write(tmp_path / "f.parquet", rows)), strict=True)
    assert list(read) == [{key: value for key, value in row.items() if value is not None} for row in rows]
    assert places[-1].endswith("f.parquet, row 700")


def test_a_damaged_or_empty_parquet_file_is_named(tmp_path):
    path = write(tmp_path / "f.parquet", [{"id": 1}])
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(UserError, match=r"cannot read .*f\.parquet as Parquet"):
        list(read_rows(path))
    with pytest.raises(UserError, match="has no rows"):
        list(read_rows(write(path, [])))


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    """Stands in for the hub, and lists what was asked of it."""
    asked, folder = [], tmp_path / "cache [1]"

    def snapshot_download(name, *, repo_type, revision, allow_patterns):
        asked.append((name, repo_type, revision))
        if name != "owner/set":
            raise OSError("404 Client Error.\nRepository Not Found")
        for file in ("top.parquet", "a/train-1.parquet", "a/train-0.parquet", "a/dev.parquet"):
            if fnmatch(file, allow_patterns):
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                (folder / file).touch()
        return str(folder)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    return asked


@pytest.mark.parametrize(
    ("files", "names"),
    [("a/train-*", "train-0 train-1"), ("*.parquet", "top"), ("**/t*.parquet", "train-0 train-1 top")],
)
@pytest.mark.parametrize("kind", [str, Path])
def test_a_hub_address_is_a_glob_in_one_commit(downloads, kind, files, names):
    assert [path.stem for path in expand(kind(f"hf://datasets/owner/set@{COMMIT}/{files}"))] == names.split()
    assert downloads == [("owner/set", "dataset", COMMIT)]


@pytest.mark.parametrize(
    ("address", "message", "requests"),
    [
        ("hf://datasets/owner/set/a/dev.parquet", "is not pinned", 0),
        ("hf://datasets/owner/set@main/a/dev.parquet", "is not pinned", 0),
        (f"hf://datasets/owner/set@{COMMIT}", "is named as hf://datasets/OWNER/NAME@COMMIT/FILES", 0),
        (f"hf://datasets/owner/set@{COMMIT}/b/*", "no file matches", 1),
        (f"hf://datasets/owner/other@{COMMIT}/*", "could not be fetched from the hub: 404 .* Not Found", 1),
    ],
)
def test_a_bad_address_is_refused(downloads, address, message, requests):
    with pytest.raises(UserError, match=message):
        expand(address)
    assert len(downloads) == requests
