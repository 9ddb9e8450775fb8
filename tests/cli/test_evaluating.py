"""`eval` on the work folder of a finished run."""

import json
import shutil

import jax
import numpy as np
import pytest

from jaxrl_select.errors import UserError
from jaxrl_select.eval.steps import produce_curve
from jaxrl_select.experiment.models import Runtime
from jaxrl_select.experiment.weights import all_weights, find_weights


@pytest.fixture
def work(smoke, tmp_path):
    return shutil.copytree(smoke, tmp_path / "moved")


def test_each_kept_step_is_read_in_place(work):
    kept, runtime = all_weights(str(work)), Runtime.everywhere("float32")
    assert list(kept) == [0, 2, 3] and find_weights(str(work)) == kept[3]
    assert len({json.dumps(weights.inventory()) for weights in kept.values()}) == 3
    exported, last, earlier = (
        each.load(runtime).params for each in (find_weights(str(work / "export")), kept[3], kept[2])
    )
    assert jax.tree.all(jax.tree.map(np.array_equal, exported, last))
    assert not jax.tree.all(jax.tree.map(np.array_equal, earlier, last))


def test_a_step_that_is_not_there_is_refused(work):
    with pytest.raises(UserError, match="no checkpoint of step 1, only of 0, 2, 3"):
        find_weights(str(work), step=1)
    with pytest.raises(UserError, match="not the work folder"):
        find_weights(str(work / "export"), step=3)
    shutil.rmtree(work / "checkpoints")
    assert find_weights(str(work)).folder == work / "export"
    shutil.rmtree(work / "export")
    with pytest.raises(UserError, match="no checkpoint yet"):
        find_weights(str(work))


def test_a_finished_run_needs_no_starting_model(work):
    shutil.rmtree(work / "warm_start")
    assert {step: each.folder.name for step, each in all_weights(str(work)).items()} == {2: "export", 3: "export"}
    shutil.rmtree(work / "export")
    assert {each.folder.name for each in all_weights(str(work)).values()} == {"scratch_model"}
    shutil.rmtree(work / "checkpoints")
    with pytest.raises(UserError, match="warm start has not finished"):
        all_weights(str(work))


def test_a_curve_runs_from_the_run_s_own_first_evaluation_to_its_last(work, command, tmp_path, read):
    out = tmp_path / "curve"
    command("eval", "selectbench", "--model", work, "--checkpoint", "all", "--data", work / "data", "--out", out)
    assert [point["step"] for point in read(out / "curve.jsonl")] == [0, 2, 3]
    assert read(out / "step_000000/records.jsonl") == read(work / "eval/before/records.jsonl")
    assert read(out / "step_000003/records.jsonl") == read(work / "eval/after/records.jsonl")

    # Training goes on, and deletes checkpoints.
    assert produce_curve(out, work, [0, 3], lambda *_: None) == read(out / "curve.jsonl")
    assert len(read(out / "curve.jsonl")) == 3
    with pytest.raises(UserError, match="step_000002 is an evaluation of"):
        produce_curve(out, tmp_path / "another run", [0, 3], pytest.fail)


def test_an_evaluation_of_the_first_release_counts_as_finished(work, command):
    out = work / "eval/after"
    provenance = json.loads((out / "provenance.json").read_text())
    first = "model_sha256 dtype temperature max_reply_tokens thinking system_prompt tools benchmark matcher"
    first += " length_free length_limit data_sha256 examples format_version"
    (out / "provenance.json").write_text(json.dumps({key: provenance[key] for key in first.split()}))
    summary = {"format_version": 1, "benchmark": "selectbench", "matcher": "clause", "n": 16, "strict": 0.4321}
    (out / "summary.json").write_text(json.dumps(summary))
    flags = ["--no-thinking", "--max-reply-tokens", "64", "--length-free", "48", "--length-limit", "64"]
    shown, _ = command("eval", "selectbench", "--model", work / "export", "--data", work / "data", "--out", out, *flags)
    assert "43.21%" in shown


@pytest.mark.slow
def test_retention_is_measured_on_a_checkpoint(work, command, tmp_path, read):
    (tmp_path / "anatomy_test.csv").write_text("Which bone?,a,b,c,d,A\n")
    (tmp_path / "dev.jsonl").write_text(json.dumps({"id": "q", "question": "Who?", "answer": "Ada"}))
    for name, data, *flags in (("mmlu", "anatomy_test.csv", "--shots=0"), ("hotpotqa", "dev.jsonl", "--closed-book")):
        out = tmp_path / name
        command("eval", name, "--model", work, "--checkpoint", 2, "--data", tmp_path / data, "--out", out, *flags)
        provenance = json.loads((out / "provenance.json").read_text())
        assert provenance["model_sha256"] == find_weights(str(work), step=2).inventory()
        assert provenance["notes"]["step"] == 2 and len(read(out / "records.jsonl")) == 1
