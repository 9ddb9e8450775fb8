import itertools
import signal
import subprocess
import sys

import pytest

from jaxrl_select.data.records import read_json, sha256, write_jsonl
from jaxrl_select.errors import UserError
from jaxrl_select.eval import journal
from jaxrl_select.eval.results import produce, produce_file
from jaxrl_select.eval.steps import produce_curve

RUN = {"benchmark": "squares", "model": {"name": "tiny", "shape": (2, 4)}}
ITEMS = {str(number): number for number in range(7)}


class Squares:
    """Keeps what it was asked, and stops at the item `fails_at`."""

    def __init__(self, fails_at=None):
        self.asked, self.fails_at = [], fails_at

    def __call__(self, numbers):
        self.asked.append(list(numbers))
        for number in numbers:
            if number == self.fails_at:
                raise KeyboardInterrupt
            yield {"id": str(number), "square": number**2, "text": ("北京\u2028\n", "\ud800")}


def total(rows):
    return {"total": sum(row["square"] for row in rows)}


def run(out, measure, provenance=RUN, **options):
    return produce(out, provenance, ITEMS, measure, total, chunk=3, **options)


def interrupt(out, at):
    with pytest.raises(KeyboardInterrupt):
        run(out, Squares(fails_at=at))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


@pytest.fixture
def whole(tmp_path):
    run(tmp_path / "whole", Squares())
    return contents(tmp_path / "whole")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_finished_run_is_inventoried_and_never_measured_again(out):
    summary = run(out, Squares())
    assert summary == read_json(out / "summary.json")
    assert (summary["total"], summary["records_sha256"]) == (91, sha256(out / "records.jsonl"))
    again = Squares()
    assert run(out, again, RUN | {"notes": {"model": "moved"}}) == summary and not again.asked
    write_jsonl(out / "records.jsonl", [{"id": "edited"}])
    with pytest.raises(UserError, match="has changed"):
        run(out, again)


def test_an_interrupted_run_measures_only_the_rest_in_the_same_chunks(out, whole, capsys):
    interrupt(out, at=4)
    assert not (out / "records.jsonl").exists()
    run(out, rest := Squares())
    assert rest.asked == [[4, 5], [6]] and contents(out) == whole
    assert "resuming after 4 of 7" in capsys.readouterr().err


@pytest.mark.parametrize(("cut", "first"), [(1, [1, 2]), (20, [1, 2]), (-5, [0, 1, 2])])
def test_a_cut_off_last_line_is_measured_again(out, whole, cut, first):
    interrupt(out, at=2)
    (out / "records.partial").write_bytes((out / "records.partial").read_bytes()[:-cut])
    run(out, rest := Squares())
    assert rest.asked[0] == first and contents(out) == whole


def test_a_run_that_lacks_only_its_summary_measures_nothing(out, whole):
    run(out, Squares())
    (out / "summary.json").unlink()
    run(out, rest := Squares())
    assert not rest.asked and contents(out) == whole


def test_a_folder_serves_one_process_and_outlives_its_kill(out):
    program = f"""
import pathlib, sys
from jaxrl_select.eval.results import produce
def measure(numbers):
    yield {{"id": "0", "square": 0}}
    print(flush=True)
    sys.stdin.read()
produce(pathlib.Path(sys.argv[1]), {RUN}, {ITEMS}, measure, dict)
"""
    with subprocess.Popen([sys.executable, "-c", program, out], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with pytest.raises(UserError, match="another process"):
            run(out, Squares())
        other.kill()
        assert other.wait() == -signal.SIGKILL
    run(out, rest := Squares())
    assert rest.asked == [[1, 2], [3, 4, 5], [6]]


@pytest.mark.parametrize("begin", [lambda out: run(out, Squares()), lambda out: interrupt(out, at=1)])
def test_a_different_run_is_refused_and_changes_nothing(out, begin):
    begin(out)
    before = contents(out)
    with pytest.raises(UserError, match=r"model\.name was 'tiny', now 'large'"):
        run(out, Squares(), RUN | {"model": {"name": "large", "shape": (2, 4)}})
    assert contents(out) == before


def test_a_run_that_failed_before_its_first_row_can_be_corrected(out):
    interrupt(out, at=0)
    run(out, Squares(), RUN | {"model": "right"})
    assert read_json(out / "provenance.json")["model"] == "right"


def test_files_of_unknown_origin_are_left_alone(out):
    write_jsonl(out / "records.jsonl", [{"id": "someone else's"}])
    before = contents(out)
    with pytest.raises(UserError, match="unknown origin"):
        run(out, Squares())
    with pytest.raises(UserError, match="unknown origin"):
        produce_file(out / "records.jsonl", RUN, ITEMS, Squares())
    with pytest.raises(UserError, match="cannot make the folder"):
        run(out / "records.jsonl", Squares())
    assert contents(out) == before


def test_a_curve_and_a_single_evaluation_cannot_share_a_folder(out):
    produce_curve(out, out, [0, 5], lambda step, folder: run(folder, Squares()))
    with pytest.raises(UserError, match="several checkpoints"):
        run(out, Squares())
    with pytest.raises(UserError, match="a single evaluation"):
        produce_curve(out / "step_000005", out, [0], pytest.fail)


def test_items_that_share_work_stay_together_and_rows_stay_in_order(out, whole):
    run(out, measure := Squares(), together=lambda number: number % 2)
    assert measure.asked == [[0, 2, 4, 6], [1, 3, 5]] and contents(out) == whole


def test_a_single_file_resumes_too(out, whole):
    file = out / "graded.jsonl"
    with pytest.raises(KeyboardInterrupt):
        produce_file(file, RUN, ITEMS, Squares(fails_at=5))
    assert not file.exists()
    rows = produce_file(file, RUN, ITEMS, rest := Squares())
    assert produce_file(file, RUN, ITEMS, rest) == rows and rest.asked == [[5, 6]]
    assert contents(out) == {
        file.name: whole["records.jsonl"],
        f"{file.name}.provenance.json": whole["provenance.json"],
    }
    with pytest.raises(UserError, match="different run"):
        produce_file(file, RUN | {"model": "other"}, ITEMS, rest)


def test_slow_work_shows_its_progress(out, capsys, monkeypatch):
    monkeypatch.setattr(journal, "monotonic", itertools.count(0, 30).__next__)
    run(out, Squares())
    assert capsys.readouterr() == ("", "squares: 3 of 7, about 0:00:40 left\nsquares: 6 of 7, about 0:00:10 left\n")
