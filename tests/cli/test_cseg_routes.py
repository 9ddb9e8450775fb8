"""The distinct paths of the generative graders' configs, on a scratch model. One process compiles for them all."""

import json
import re

import pytest
from scripted import ScriptedServer

from jaxrl_select.cli.main import main
from jaxrl_select.data.records import write_jsonl
from jaxrl_select.data_prep.cseg import cases
from jaxrl_select.tasks.cseg.prompts import Terse

pytestmark = pytest.mark.slow

CONFIG = """
from jaxrl_select.configs import cseg_base, {name} as shipped

def get_config():
    config = cseg_base.tiny(shipped.get_config())
    config.scratch.layer_types = ["full_attention"] * 2
    config.mesh.update(data=1, fsdp=1)
    config.engine.update(pack_tokens=512, pad_tokens=512, slots=8)
    config.task.update(prompts="terse", test_reply_tokens=32)
    config.logging.update(checkpoint_every=100, validation_examples=4)
    config.dapo.group = 4
    if config.warm_start.steps:
        config.warm_start.update(steps=40, epochs=0.0, batch=4, learning_rate=1e-2)
    return config
"""


def call(*words):
    assert main(list(map(str, words))) == 0


def launch(verb, name, folder, **keys):
    (config := folder / f"{name}.py").write_text(CONFIG.format(name=name))
    changes = [f"--config.{key.replace('__', '.')}={value}" for key, value in keys.items()]
    call(verb, "--config", config, "--workdir", folder / name, *changes)
    return folder / name


def stored(path):
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def grpo(tmp_path_factory):
    return launch("run", "cseg_rm_grpo_small", tmp_path_factory.mktemp("grpo"))


@pytest.fixture(scope="module")
def teacher(grpo):
    """It knows the gold verdicts, but gives no reasoning at L1."""
    known = {case.question(Terse()).messages[-1]["content"]: case for case in cases.constructed(grpo / "data", "train")}

    def reply(body):
        case = known[body["messages"][-1]["content"]]
        return {
            "reasoning_content": "" if case.node == "L1" else "Why.",
            "content": json.dumps({"verdict": case.verdict}),
        }

    with ScriptedServer(reply) as server:
        yield server


def test_grpo_after_a_format_warm_start_is_validated_and_evaluated(grpo, read):
    rows = read(grpo / "metrics.jsonl")
    first, second = (row for row in rows if row["stage"] == "train" and row["step"])
    assert first["kl"] < 1e-6 < second["kl"] and first["sampler_gap"] < 1e-3 and first["reward/unreadable"] < 0.9
    validated = [(row["stage"], row["step"]) for row in rows if "validation/balanced_accuracy" in row]
    assert validated == [("warm_start", 0), ("warm_start", 40), ("train", 0), ("train", 2)]
    nodes = stored(grpo / "eval/after/nodes/summary.json")
    low, high = nodes["balanced_accuracy_interval"]
    assert nodes["balanced_accuracy"] > 0 and low <= nodes["balanced_accuracy"] <= high
    assert stored(grpo / "eval/before/summary.json")["n"] == 9 and (grpo / "report.html").exists()


def test_eval_cseg_asks_a_trained_model_in_its_own_words_by_default(grpo, tmp_path):
    flags = ["--no-thinking", "--max-reply-tokens", 32, "--limit", 1, "--out", tmp_path]
    call("eval", "cseg", "--model", grpo / "export", "--data", grpo / "data", *flags)
    ours, theirs = (stored(folder / "provenance.json") for folder in (grpo / "eval/after", tmp_path))
    assert ours["prompts_sha256"] == theirs["prompts_sha256"] == Terse().sha256 and ours["model"] == theirs["model"]


def test_a_resumed_run_keeps_its_reference(grpo, tmp_path, read):
    keys = {"model": grpo / "export", "data__prepared": grpo / "data", "train__learning_rate": 1e-3}
    launch("train", "cseg_rm_grpo_4b", tmp_path, **keys)
    rows = read(launch("train", "cseg_rm_grpo_4b", tmp_path, **keys, train__steps=3) / "metrics.jsonl")
    assert rows[-1]["step"] == 3 and rows[-1]["kl"] > 1e-4 > rows[1]["kl"]


def test_the_chain_teaches_imitates_and_reinforces(grpo, teacher, tmp_path, read, capsys):
    keys = {"model": grpo / "export", "data__prepared": grpo / "data", "teacher__model": teacher.url}
    keys |= {"teacher__requests_per_second": 1000, "warm_start__epochs": 1, "warm_start__learning_rate": 1e-4}
    work = launch("train", "cseg_rm_sft_grpo_4b", tmp_path, **keys)
    counts = stored(work / "examples/sft.json")
    assert counts["skipped"] == {"the reply has no reasoning": 4} and counts["examples"] == 26
    assert {row["stage"]: row["step"] for row in read(work / "metrics.jsonl")} == {"warm_start": 7, "train": 2}
    with pytest.raises(AssertionError):
        launch("train", "cseg_rm_sft_grpo_4b", tmp_path, **keys | {"teacher__model": teacher.url + "/other"})
    assert "is not from the teacher" in capsys.readouterr().err


def test_a_local_teacher_that_never_reasons_leaves_nothing_and_is_told_why(grpo, tmp_path, read, capsys):
    keys = {"model": grpo / "export", "data__prepared": grpo / "data", "teacher__model": grpo / "export"}
    with pytest.raises(AssertionError):
        launch("train", "cseg_rm_sft_4b", tmp_path, **keys, teacher__max_tokens=32, teacher__thinking=False)
    assert re.search(r"no example has a trace to imitate.*no reasoning: \d+", capsys.readouterr().err)
    assert all(row["dropped"] and row["reply"] for row in read(tmp_path / "cseg_rm_sft_4b/traces.jsonl"))


@pytest.mark.parametrize("name", ["cseg_rm_sft_4b", "cseg_rm_sft_small"])
def test_sft_lasts_one_epoch_of_a_teacher_s_file_or_of_the_facts(name, grpo, teacher, tmp_path, read, capsys):
    keys = {"model": grpo / "export", "data__prepared": grpo / "data", "train__steps": 99, "train__batch": 13}
    if taught := name.endswith("4b"):
        keys["task__traces"] = tmp_path / "traces.jsonl"
        asking = ["--model", teacher.url, "--requests-per-second", 1000, "--prompts", "terse"]
        call("teach", "--data", grpo / "data", "--out", keys["task__traces"], *asking)
    work = launch("train", name, tmp_path, **keys)
    last = read(work / "metrics.jsonl")[-1]
    assert last["step"] == (2 if taught else 3) and "validation/commonest_verdict_accuracy" in last
    call("export", work, "--out", tmp_path / "out")
    assert re.search(rf"after step {last['step']}:", capsys.readouterr().out)


@pytest.mark.parametrize("kind", ["natural", "released"])
def test_grpo_takes_graded_rollouts_or_layer_examples(kind, grpo, tmp_path):
    if kind == "natural":
        call("grade", "--model", "rules", "--data", grpo / "data/train.jsonl", "--out", tmp_path / "rows.jsonl")
    else:
        rows = [
            {"data_source": c.node, "prompt": c.question(Terse()).messages, "reward_model": {"ground_truth": c.verdict}}
            for c in cases.constructed(grpo / "data", "train")
        ]
        write_jsonl(tmp_path / "rows.jsonl", rows)
    keys = {"model": grpo / "export", "data__prepared": grpo / "data", "task__files": tmp_path / "rows.jsonl"}
    work = launch("train", "cseg_rm_natural_4b", tmp_path, **keys, task__examples=kind)
    counts = stored(work / "examples/grpo.json")
    assert counts["examples"] == 30 and (counts["cells"]["L1:pass"] > 2) == (kind == "natural")
