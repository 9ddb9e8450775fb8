"""The classifier's configs on a scratch model, and what it exports as a grader."""

import importlib
import json
import shutil

import pytest

from jaxrl_select.cli.main import main
from jaxrl_select.configs import cseg_base
from jaxrl_select.data.records import write_jsonl
from jaxrl_select.experiment.loading import load_config
from jaxrl_select.model import class_heads
from jaxrl_select.tasks.cseg.hierarchy import NODES
from jaxrl_select.tasks.cseg.sheet import CLASSES

CONFIG = """
from jaxrl_select.configs import cseg_base, cseg_quickstart

def get_config():
    config = cseg_base.tiny(cseg_quickstart.get_config())
    config.scratch.update(layer_types=["full_attention"] * 2)
    config.classifier.layers = 1
    config.mesh.update(data=1, fsdp=1)
    config.engine.update(pack_tokens=1024, pad_tokens=1024)
    return config
"""


def call(*words):
    return main(list(map(str, words)))


def launch(folder, *changes):
    (config := folder.parent / "config.py").write_text(CONFIG)
    return call("run", "--config", config, "--workdir", folder, *(f"--config.{change}" for change in changes))


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifier") / "work"
    assert launch(folder) == 0
    return folder


@pytest.mark.parametrize("name", ["cseg_classifier", "cseg_classifier_small", "cseg_quickstart"])
def test_the_shipped_configs_take_one_path(name):
    experiment = load_config(name)
    assert experiment.train.objective == "classifier" and not experiment.classifier.hide_pool
    assert experiment.data.test_size >= 180 and experiment.cseg["documents"] >= 6
    assert cseg_base.tiny(importlib.import_module(f"jaxrl_select.configs.{name}").get_config()).model == "scratch"


def test_the_paper_size_configs_divide_the_bases_alike():
    names = ("cseg_classifier", "cseg_rm_grpo_4b", "cseg_policy")
    assert (
        len(
            {
                str((each.data, each.cseg))
                for each in (load_config(n, {"rewards.cseg.model": "m"} if "policy" in n else {}) for n in names)
            }
        )
        == 1
    )


def test_a_reward_is_held_to_a_form_only_where_grade_would_hold_it():
    assert "hold" not in load_config("cseg_policy", {"rewards.cseg.model": "m"}).rewards.cseg.model_fields_set


@pytest.mark.slow
def test_a_run_exports_a_calibrated_classifier_and_evaluates_it(work, read):
    assert class_heads.names(work / "export") == CLASSES
    assert json.loads((work / "export/config.json").read_text())["num_hidden_layers"] == 1
    assert json.loads((work / "calibration.json").read_text())["L1"]["examples"] == 4
    assert "validation/exact_accuracy" in read(work / "metrics.jsonl")[-1]
    before, after = (read(work / f"eval/{when}/records.jsonl") for when in ("before", "after"))
    assert all(row["probabilities"].keys() == NODES.keys() and 1 <= row["expected_label"] <= 7 for row in after)
    assert [row["expected_label"] for row in before] != [row["expected_label"] for row in after]
    assert "Brier" in (work / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("model", ["", "export"])
def test_grade_and_eval_take_the_work_folder_or_its_export(work, read, tmp_path, model):
    assert call("eval", "cseg", "--model", work / model, "--data", work / "data", "--out", tmp_path / "eval") == 0
    assert call("grade", "--model", work / model, "--data", work / "data", "--out", tmp_path / "graded.jsonl") == 0
    expected = {row["id"]: row["expected_label"] for row in read(work / "eval/after/records.jsonl")}
    for file in ("eval/records.jsonl", "graded.jsonl"):
        found = {row["id"]: row["expected_label"] for row in read(tmp_path / file) if "expected_label" in row}
        assert len(found) >= 8 and found == pytest.approx({id_: expected[id_] for id_ in found}, abs=1e-3)


@pytest.mark.slow
def test_an_unfinished_run_grades_and_then_resumes_to_the_same_classifier(work, read, tmp_path):
    shutil.copytree(work, copy := tmp_path / "work", ignore=shutil.ignore_patterns("after", "comparison.json", "2"))
    shutil.rmtree(copy / "export")
    assert call("eval", "cseg", "--model", copy, "--data", work / "data", "--out", tmp_path / "eval") == 0
    for page in ("report.html", "tables.md", "tables.tex"):
        (copy / page).unlink()
    assert launch(copy) == 0
    labels = [[row["expected_label"] for row in read(each / "eval/after/records.jsonl")] for each in (work, copy)]
    assert labels[0] == labels[1]


@pytest.mark.slow
def test_the_control_sees_no_document(work, read, tmp_path):
    assert launch(tmp_path / "blind", f"data.prepared={work / 'data'}", "classifier.hide_pool=True") == 0
    assert not any(row["documents"] for row in read(tmp_path / "blind/eval/after/records.jsonl"))
    assert not any(row.get("errors/states") for row in read(tmp_path / "blind/metrics.jsonl"))
    assert call("eval", "cseg", "--model", tmp_path / "blind", "--data", work / "data", "--out", tmp_path / "eval") == 0
    again, own = (read(tmp_path / folder / "records.jsonl") for folder in ("eval", "blind/eval/after"))
    assert [row["expected_label"] for row in again] == pytest.approx([row["expected_label"] for row in own], abs=1e-3)


@pytest.mark.slow
def test_it_trains_on_labelled_trajectories_of_ones_own(work, read, tmp_path, capsys):
    for split in ("train", "test"):
        write_jsonl(
            tmp_path / f"{split}.jsonl", [{**row, "construction": None} for row in read(work / f"data/{split}.jsonl")]
        )
    train = f"data.train={tmp_path / 'train.jsonl'}"
    assert launch(tmp_path / "own", train, f"data.test={tmp_path / 'test.jsonl'}") == 0
    assert len(read(tmp_path / "own/eval/after/records.jsonl")) == 9
    assert launch(tmp_path / "leaky", train, f"data.test={tmp_path / 'train.jsonl'}") != 0
    assert "also trained on" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("classifier.layers=3", "the model has 2"),
        ("episode.max_prompt_tokens=50", "train.jsonl"),
        ("warm_start.steps=1", "probe_size"),
        ("train.objective=sft", "classifier keys do nothing"),
    ],
)
def test_a_bad_config_is_refused_before_any_work(tmp_path, capsys, change, message):
    assert launch(tmp_path / "work", change) != 0
    assert message in capsys.readouterr().err and not (tmp_path / "work/config.json").exists()


@pytest.mark.slow
@pytest.mark.parametrize(("flag", "message"), [("--prompts=terse", "writes nothing"), ("--routing=released", "its L6")])
def test_a_flag_that_does_not_fit_the_classifier_is_refused(work, tmp_path, capsys, flag, message):
    assert call("grade", "--model", work, "--data", work / "data", "--out", tmp_path / "x", flag) != 0
    assert message in capsys.readouterr().err
