"""SmolLM2-135M as the grader. It judges little, but every step from a file to a verdict is the real one."""

import pytest
from real_server import MODEL

from jaxrl_select.data_prep.cseg.prepare import Recipe, prepare_cseg

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("where", ["local", "server"])
def test_nine_in_ten_verdicts_are_read(where, command, request, read, tmp_path):
    sizes = {"train_size": 0, "policy_size": 0, "policy_test_size": 0, "warm_start_size": 0}
    prepare_cseg(tmp_path / "data", Recipe(test_size=18, **sizes))
    model = [MODEL] if where == "local" else [request.getfixturevalue("llama_server"), "--concurrency", 2]
    command("eval", "cseg", "--model", *model, "--data", tmp_path / "data", "--out", tmp_path / "out", "--limit", 6)
    rows = read(tmp_path / "out/records.jsonl")
    parsed, ungraded = sum(len(row["path"]) for row in rows), sum(row["label"] is None for row in rows)
    assert len(rows) == 6 and parsed >= 0.9 * (parsed + ungraded)
    assert all(row["completion_tokens"] > 0 and any(row["reasons"].values()) for row in rows if row["label"])
