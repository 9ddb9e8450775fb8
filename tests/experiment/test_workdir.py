import shutil
from pathlib import Path

import pytest

from jaxrl_select.errors import UserError
from jaxrl_select.experiment.loading import load_config
from jaxrl_select.experiment.workdir import Workdir

INPUTS = {"model": {"model.safetensors": "aa"}, "data": ["bb"], "task": None}
RESULTS = ("export/config.json", "eval/after/summary.json", "report.html")


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def claim(folder, changes=None, inputs=INPUTS):
    """With no inputs, it is a command that fails its checks."""
    work, experiment = Workdir(folder), load_config("smoke", changes)
    with work.claimed(experiment):
        write(work.staging, "data/train.jsonl")
        if inputs:
            work.begin(experiment, inputs, folder)


@pytest.fixture
def finished(tmp_path):
    claim(tmp_path)
    write(tmp_path, *RESULTS, "eval/before/summary.json", "checkpoints/3/weights")
    return tmp_path


@pytest.mark.parametrize(
    ("changes", "inputs", "message"),
    [
        ({"seed": "1", "dapo.group": "4", "train.steps": "9"}, INPUTS, "seed was 0, now 1; dapo.group was 8, now 4"),
        ({"train.steps": "2"}, INPUTS, "train.steps was 3"),
        ({"train.steps": "9"}, {**INPUTS, "data": ["cc"], "task": "dd"}, "other data and task files"),
    ],
)
def test_another_run_is_refused_by_what_differs_and_changes_nothing(finished, changes, inputs, message):
    before = contents(finished)
    with pytest.raises(UserError, match=message):
        claim(finished, changes, inputs)
    assert contents(finished) == before


def test_the_mesh_the_engine_and_logging_may_change(finished):
    claim(finished, {"mesh.fsdp": "2", "engine.pack_tokens": "64", "logging.keep_checkpoints": "5"})
    assert Workdir(finished).experiment().mesh.fsdp == 2 and (finished / "export").exists()


def test_raising_the_steps_keeps_the_finished_results_aside(finished):
    claim(finished, {"train.steps": "500"})
    claim(finished, {"train.steps": "5"})  # still ahead of the latest checkpoint
    assert Workdir(finished).experiment().train.steps == 5 and (finished / "eval/before/summary.json").exists()
    for name in RESULTS:
        assert (finished / "earlier" / "step_3" / name).read_text() == name and not (finished / name).exists()


def test_a_cosine_schedule_fixes_the_steps_once_one_is_saved(tmp_path):
    claim(tmp_path, {"train.schedule": "cosine", "train.steps": "4"})
    claim(tmp_path, {"train.schedule": "cosine"})
    write(tmp_path, "checkpoints/1/weights")
    with pytest.raises(UserError, match="cannot change from 3 to 5"):
        claim(tmp_path, {"train.schedule": "cosine", "train.steps": "5"})


def test_the_steps_may_change_until_either_cool_down_would_have_begun(tmp_path):
    claim(tmp_path, {"train.cooldown_steps": "2", "train.steps": "9"})
    write(tmp_path, "checkpoints/4/weights")
    claim(tmp_path, {"train.cooldown_steps": "2", "train.steps": "6"})
    with pytest.raises(UserError, match="cannot change from 6 to 5"):
        claim(tmp_path, {"train.cooldown_steps": "2", "train.steps": "5"})


def test_a_run_whose_checkpoints_are_gone_is_not_trained_again_from_the_start(finished):
    shutil.rmtree(finished / "checkpoints")
    claim(finished)
    with pytest.raises(UserError, match="no longer holds step 3"):
        claim(finished, {"train.steps": "5"})


def test_a_command_that_fails_its_checks_leaves_no_trace(finished, tmp_path_factory):
    before, empty = contents(finished), tmp_path_factory.mktemp("empty")
    claim(finished, {"train.steps": "3000"}, inputs=None)
    claim(empty, {"data.train": "misspelt"}, inputs=None)
    assert contents(finished) == before and not contents(empty)


@pytest.mark.parametrize("name", ["report.html", "data/train.jsonl", "config.json"])
def test_files_of_unknown_origin_are_left_alone(tmp_path, name):
    write(tmp_path, name)
    (tmp_path / name).write_text("{}")
    with pytest.raises(UserError, match=name.partition("/")[0]):
        claim(tmp_path)
    assert contents(tmp_path) == {tmp_path / name: b"{}"}


def test_two_jobs_cannot_share_a_folder(tmp_path):
    with Workdir(tmp_path).claimed(load_config("smoke")), pytest.raises(UserError, match="another process"):
        claim(tmp_path)


def test_a_folder_of_the_first_release_is_taken_up_by_the_same_config(tmp_path):
    shutil.copy(Path(__file__).with_name("config_0.1.json"), tmp_path / "config.json")
    claim(tmp_path, inputs=None)
    work = Workdir(tmp_path)
    assert work.experiment() == load_config("smoke")
    work.begin(work.experiment(), {**INPUTS, "judge": None}, tmp_path)


def test_a_judge_may_move_but_not_change(tmp_path):
    claim(tmp_path, {"judge.model": "http://127.0.0.1:1"}, {**INPUTS, "judge": "a"})
    moved = {"judge.model": "http://127.0.0.1:2", "judge.concurrency": "4"}
    claim(tmp_path, moved, {**INPUTS, "judge": "a"})
    for changes, judge, message in (
        (moved, "b", "another judge"),
        ({}, None, "another judge"),
        (moved | {"judge.hold": "json"}, "a", "judge.hold"),
    ):
        with pytest.raises(UserError, match=message):
            claim(tmp_path, changes, {**INPUTS, "judge": judge})
