"""Runs the example in docs/tasks.md as it is printed."""

import json
import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def test_a_task_in_a_user_s_file_trains_with_no_edit_to_the_package(command, tmp_path, monkeypatch, read):
    for name, code in re.findall(r"```python\n# (\S+\.py)\n(.*?)```", (DOCS / "tasks.md").read_text(), re.DOTALL):
        (tmp_path / name).write_text(code)
    rows = [{"a": a, "b": b} for a in range(5) for b in range(5)]
    (tmp_path / "sums.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    monkeypatch.chdir(tmp_path)

    command("train", "--config", "sums_config.py", "--workdir", "runs/sums")

    last = read(tmp_path / "runs/sums/metrics.jsonl")[-1]
    assert last["stage"] == "train" and last["updates"] == 3 and 0 < last["reward/correct"] < 1
    assert (tmp_path / "runs/sums/export/model.safetensors").exists()

    for name, text, message in (("sums.py", "# edited\n", "other task files"), ("sums.jsonl", '{"a": 1}\n', "line 26")):
        (tmp_path / name).write_text((tmp_path / name).read_text() + text)
        assert (
            message in command.start("train", "--config", "sums_config.py", "--workdir", "runs/sums").communicate()[1]
        )
