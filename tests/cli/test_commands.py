import json
import subprocess
import sys
from pathlib import Path

import pytest

from jaxrl_select.cli.main import main
from jaxrl_select.configs import smoke
from jaxrl_select.experiment.scratch import make_model

ROW = {"id": "a", "question": "Who?", "context": "Ada wrote it.", "answers": ["Ada"]}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, *rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def refusal(capsys, line):
    assert main(line.split()) == 1
    (message,) = capsys.readouterr().err.splitlines()
    return message


def test_prepare_score_and_compare_need_no_model(tmp_path, read, capsys):
    assert main(["prepare", "selectbench", "--out", "data", "--train-size", "20", "--test-size", "12"]) == 0
    assert "18 train, 2 validation" in capsys.readouterr().out
    examples = read(tmp_path / "data/test.jsonl")
    for name, answer in (("wrong", lambda e: "nothing"), ("right", lambda e: e["answers"][0])):
        common = {"tool_success": True, "generated_tokens": 5}
        write(f"{name}.jsonl", *({"id": e["id"], "final_turn": answer(e), **common} for e in examples))
        assert main(f"score selectbench --data data/test.jsonl --responses {name}.jsonl --out {name}".split()) == 0
    assert main(["compare", "wrong", "right", "--out", "both"]) == 0
    strict = json.loads((tmp_path / "both/comparison.json").read_text())["comparisons"][0]
    assert (strict["outcome"], strict["delta"], strict["n"]) == ("strict", 100, 12)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "COMMAND"),
        ("run --config smoke", "--workdir"),
        ("run --config smoke --workdir w --steps 3", "unrecognized argument '--steps'"),
        ("run --config smoke --workdir w --config.seed", "needs a value"),
        ("run --config smoke --workdir w --config.sed 1", "did you mean seed"),
        ("run --config smoke --workdir w --config.data.train=none*.json", "none*.json"),
        ("run --config smoke --workdir w --config.mesh.tensor=3", "does not fit 8 device"),
        ("run --config smoke --workdir w --config.episode.max_prompt_tokens=9", "train.jsonl, line 1: its prompt has"),
        ("run --config smoke --workdir w --config.episode.max_reply_tokens=8100", "model's 8192 positions"),
        ("train --config selectbench_pilot --workdir w", "use `run`"),
        ("compare a b --out c --config.seed=1", "unrecognized arguments"),
        ("export nowhere --out c", "not a work folder"),
        ("eval selectbench --model m --data none.jsonl --out c", "none.jsonl"),
        ("bench step --model m --group 1", "at least 2"),
    ],
)
def test_a_mistake_ends_in_one_line(capsys, line, message):
    assert message in refusal(capsys, line)


def test_an_example_that_cannot_fit_is_named_before_anything_is_written(tmp_path, capsys):
    make_model(smoke.get_config().scratch.to_dict(), [ROW["context"]], 0, tmp_path / "model")
    write("mine.jsonl", ROW, {**ROW, "id": "b", "context": "Ada wrote it. " * 9000})
    message = refusal(capsys, "eval selectbench --model model --data mine.jsonl --out out")
    assert "mine.jsonl, line 2" in message and "8192 positions" in message and not (tmp_path / "out").exists()


def test_score_imports_no_jax_and_prints_in_any_encoding(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    write("data.jsonl", ROW)
    write("replies.jsonl", {"id": "a", "tool_success": True, "final_turn": "Ada", "generated_tokens": 3})
    line = "score selectbench --data data.jsonl --responses replies.jsonl --out out"
    code = f"import sys; from jaxrl_select.cli.main import main; sys.exit(main({line.split()}) or 'jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
    assert json.loads((tmp_path / "out/summary.json").read_text())["strict"] == 1
