import pytest

from jaxrl_select.errors import UserError
from jaxrl_select.experiment.loading import load_config
from jaxrl_select.experiment.workdir import Workdir

INPUTS = {"model": {"model.safetensors": "aa"}, "data": ["bb"]}


def claim(folder, changes=None, inputs=INPUTS):
    work = Workdir(folder)
    with work.claimed(load_config("smoke", changes)):
        if inputs:
            work.begin(inputs)
    return work.experiment()


def test_another_config_is_refused_by_its_keys_and_changes_nothing(tmp_path):
    first = claim(tmp_path)
    with pytest.raises(UserError, match=r"seed was 0, now 1; dapo.group was 8, now 4"):
        claim(tmp_path, {"seed": "1", "dapo.group": "4", "train.steps": "9"})
    with pytest.raises(UserError, match=r"train.steps was 3, now 2"):
        claim(tmp_path, {"train.steps": "2"})
    assert Workdir(tmp_path).experiment() == first


def test_the_mesh_the_engine_and_logging_may_change(tmp_path):
    claim(tmp_path)
    (tmp_path / "export").mkdir()
    assert (
        claim(tmp_path, {"mesh.fsdp": "2", "engine.pack_tokens": "64", "logging.keep_checkpoints": "5"}).mesh.fsdp == 2
    )
    assert (tmp_path / "export").exists()


def test_raising_the_steps_keeps_the_finished_results_aside(tmp_path):
    claim(tmp_path)
    for name in ("export/config.json", "eval/after/summary.json", "eval/before/summary.json", "report.html"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    assert claim(tmp_path, {"train.steps": "5"}).train.steps == 5
    for name in ("export/config.json", "eval/after/summary.json", "report.html"):
        assert (tmp_path / "earlier" / "step_3" / name).read_text() == name and not (tmp_path / name).exists()
    assert (tmp_path / "eval/before/summary.json").exists()


def test_other_files_under_the_same_names_are_refused(tmp_path):
    claim(tmp_path)
    with pytest.raises(UserError, match="other data files"):
        claim(tmp_path, inputs={**INPUTS, "data": ["cc"]})


def test_a_config_that_failed_its_checks_can_be_corrected_in_place(tmp_path):
    claim(tmp_path, {"data.train": "misspelt"}, inputs=None)
    assert claim(tmp_path).data.train == ""


@pytest.mark.parametrize("name", ["report.html", "data", "config.json"])
def test_files_of_unknown_origin_are_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(UserError, match=name):
        claim(tmp_path)
    assert (tmp_path / name).read_text() == "{}"


def test_two_jobs_cannot_share_a_folder(tmp_path):
    with Workdir(tmp_path).claimed(load_config("smoke")), pytest.raises(UserError, match="another process"):
        claim(tmp_path)
