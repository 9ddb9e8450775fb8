import json
import random
import shutil
import signal
import time

import numpy as np
import pytest
from safetensors.numpy import load_file
from toy import untimed

WEIGHTS = "export/model.safetensors"


def test_smoke_runs_every_stage_and_its_policy_gradient_moves_every_weight(smoke, read):
    for name in (
        "config.json",
        "comparison.json",
        "report.html",
        "eval/before/records.jsonl",
        "eval/after/summary.json",
    ):
        assert (smoke / name).stat().st_size
    steps = [row for row in read(smoke / "metrics.jsonl") if row["stage"] == "train" and row["step"]]
    assert [row["updates"] for row in steps] == [1, 2, 3]
    assert all(row["grad_norm"] > 0.01 and row["kept_groups"] and row["sampler_gap"] < 1e-5 for row in steps)
    assert sorted(path.name for path in (smoke / "checkpoints").iterdir() if path.is_dir()) == ["2", "3"]

    before, after = load_file(smoke / "warm_start" / WEIGHTS), load_file(smoke / WEIGHTS)
    assert any("linear_attn" in name for name in after)
    assert all(np.abs(after[name] - before[name]).max() > 1e-5 for name in after)


def test_the_warm_start_teaches_the_call_before_the_first_evaluation(smoke):
    assert json.loads((smoke / "eval/before/summary.json").read_text())["tool_success"] > 0.5


def test_running_a_finished_experiment_again_trains_nothing(smoke, command):
    stamps = {path: path.stat().st_mtime_ns for path in (smoke / WEIGHTS, smoke / "metrics.jsonl")}
    command("run", "--config", "smoke", "--workdir", smoke)
    assert stamps == {path: path.stat().st_mtime_ns for path in stamps}


def test_export_and_eval_repeat_the_run_s_own_results(smoke, command, tmp_path, read):
    shutil.copytree(smoke, unfinished := tmp_path / "unfinished", ignore=shutil.ignore_patterns("export"))
    for work, out in ((smoke, tmp_path), (unfinished, unfinished / "from_checkpoint")):
        command("export", work, "--out", out / "export")
        assert (out / WEIGHTS).read_bytes() == (smoke / WEIGHTS).read_bytes()

    limits = "--max-reply-tokens", 64, "--length-free", 48, "--length-limit", 64, "--no-thinking"
    folders = "--model", tmp_path / "export", "--data", smoke / "data", "--out", tmp_path / "mine"
    assert "Strict success" in command("eval", "selectbench", *folders, *limits)[0]
    assert read(tmp_path / "mine/records.jsonl") == read(smoke / "eval/after/records.jsonl")


def test_bench_ends_with_its_times_as_json(smoke, command):
    shape = "--prompts", 2, "--group", 4, "--prompt-len", 20, "--new-tokens", 3, "--tool-tokens", 5
    result = json.loads(command("bench", "step", "--model", smoke / "export", *shape)[0].splitlines()[-1])
    assert result["total_s"] == pytest.approx(result["generate_s"] + result["train_s"], abs=1e-3)
    assert result["tool_tokens"] == 5 and len(result["all_steps_s"]) == 3


@pytest.mark.slow
def test_a_run_extended_in_a_new_process_equals_one_that_was_long_from_the_start(smoke, command, tmp_path, read):
    command("run", "--config", "smoke", "--workdir", tmp_path, "--config.train.steps=1")
    first = (tmp_path / WEIGHTS).read_bytes()
    command("run", "--config", "smoke", "--workdir", tmp_path)
    assert (tmp_path / "earlier/step_1" / WEIGHTS).read_bytes() == first != (tmp_path / WEIGHTS).read_bytes()
    for name in (WEIGHTS, "eval/after/records.jsonl", "rollouts/step_000003.jsonl"):
        assert (tmp_path / name).read_bytes() == (smoke / name).read_bytes()


@pytest.mark.slow
def test_a_run_killed_again_and_again_exports_the_same_bytes(smoke, command, tmp_path, read):
    """Each kill comes a random moment after one of these appears, so they fall in every stage and inside saves."""
    marks = [".draft/data", "config.json", "warm_start/checkpoints/3*", "warm_start/checkpoints/20"]
    marks += ["warm_start/*export*", "eval/before", "rollouts/step_000001.jsonl", "checkpoints/2*", "*export*"]
    rng, killed = random.Random(0), 0
    for mark in marks:
        process = command.start("run", "--config", "smoke", "--workdir", tmp_path)
        while process.poll() is None and not any(tmp_path.glob(mark)):
            time.sleep(0.002)
        time.sleep(rng.random() * 0.03)
        process.kill()
        _, err = process.communicate()
        assert process.returncode in (0, -signal.SIGKILL), err
        killed += process.returncode != 0
    command("run", "--config", "smoke", "--workdir", tmp_path)

    assert killed >= len(marks) - 1
    for name in (WEIGHTS, "eval/after/records.jsonl", "comparison.json"):
        assert (tmp_path / name).read_bytes() == (smoke / name).read_bytes()
    assert untimed(read(tmp_path / "metrics.jsonl")) == untimed(read(smoke / "metrics.jsonl"))


@pytest.mark.slow
def test_a_run_goes_on_on_another_mesh_as_it_would_have_on_one_device(smoke, command, tmp_path, read):
    logs = []
    for name, devices, mesh in (("one", "1", []), ("eight", "8", ["--config.mesh.fsdp=2", "--config.mesh.tensor=2"])):
        shutil.copytree(smoke, tmp_path / name)
        flags = "--config", "smoke", "--workdir", tmp_path / name, "--config.train.steps=4", *mesh
        command("train", *flags, JAX_NUM_CPU_DEVICES=devices)
        logs.append(untimed(read(tmp_path / name / "metrics.jsonl"))[-1])
        assert logs[-1].pop("stage") == "train"
    assert logs[0]["updates"] == 4 and logs[1] == pytest.approx(logs[0], rel=1e-3, abs=1e-5)


@pytest.mark.slow
def test_smollm2_takes_policy_gradient_steps_on_hotpotqa(real_data, command, tmp_path, read):
    files = {f"data.{key}": real_data / f"hotpotqa/*/{name}_*" for key, name in (("train", "train"), ("test", "dev"))}
    shorter = {"warm_start.steps": 8, "train.steps": 2, "train.batch": 2, "data.test_size": 16}
    flags = [f"--config.{key}={value}" for key, value in {**files, **shorter, "logging.validate_every": 0}.items()]
    command("run", "--config", "quickstart", "--workdir", tmp_path, *flags, HF_HUB_OFFLINE="0")

    steps = [row for row in read(tmp_path / "metrics.jsonl") if row["stage"] == "train"]
    assert [row["kept_groups"] for row in steps] == [2, 2]
    assert all(
        row["grad_norm"] > 0.1 and row["sampler_gap"] < 1e-4 and row["reward/tool_success"] > 0.5 for row in steps
    )
    assert {row["source"] for row in read(tmp_path / "eval/after/records.jsonl")} == {"hotpotqa"}
