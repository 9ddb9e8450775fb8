"""The smoke run's warm start, trained on with each kind of judge."""

import json
import zlib

import pytest
from real_server import MODEL
from scripted import Raw, ScriptedServer

WEIGHTS = "export/model.safetensors"


@pytest.fixture
def judged(smoke, tmp_path):
    def words(folder, judge, **more):
        keys = {"model": smoke / "warm_start/export", "warm_start.steps": 0, "data.prepared": smoke / "data"}
        keys |= {"train.steps": 2, "logging.validate_every": 0, "logging.checkpoint_every": 9, "judge.model": judge}
        changes = (f"--config.{key.replace('__', '.')}={value}" for key, value in (keys | more).items())
        return "train", "--config", "smoke", "--workdir", tmp_path / folder, *changes

    return words


def arbitrary(body):
    return json.dumps({"reason": "So.", "score": zlib.crc32(body["messages"][-1]["content"].encode()) % 3 - 1})


def total(rows, prefix):
    return sum(value for row in rows for name, value in row.items() if name.startswith(prefix))


def test_a_judge_that_goes_down_stops_the_run_and_a_repeated_run_asks_nothing(judged, command, read, tmp_path):
    env = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "JAXRL_SELECT_API_KEY": "sk-secret"}
    fast = {"judge__requests_per_second": 1000, "judge__retries": 1, "judge__served_model": "scripted"}
    log = tmp_path / "a/metrics.jsonl"
    with ScriptedServer(lambda body: Raw(503) if log.exists() and log.read_text() else arbitrary(body)) as server:
        process = command.start(*judged("a", server.url, **fast), **env)
        assert "stopped after step 1" in process.communicate()[1].splitlines()[-1] and process.returncode == 1
        assert (tmp_path / "a/checkpoints/1").is_dir()
        server.reply = arbitrary
        command(*judged("a", server.url, **fast), **env)
        server.requests.clear()
        command(*judged("b", server.url, **fast), **env)
    assert not server.requests and (tmp_path / "a" / WEIGHTS).read_bytes() == (tmp_path / "b" / WEIGHTS).read_bytes()

    rows = read(log)
    assert all(0 < row["reward/judge_agrees"] < 1 and row["judge/prompt_tokens"] > 0 for row in rows)
    assert total(rows, "judge/verdicts/scripted-1") > 0 == total(read(tmp_path / "b/metrics.jsonl"), "judge/requests")
    assert not any(b"sk-secret" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_a_wrong_key_is_found_before_any_work(judged, command, tmp_path):
    with ScriptedServer(lambda body: Raw(401)) as server:
        process = command.start(*judged("a", server.url), XDG_CACHE_HOME=str(tmp_path))
        (message,) = process.communicate()[1].splitlines()
    assert "check the key in JAXRL_SELECT_API_KEY" in message and not (tmp_path / "a/config.json").exists()


@pytest.mark.slow
@pytest.mark.parametrize("where", ["server", "local"])
def test_a_real_model_judges_a_run(where, judged, command, read, tmp_path, request):
    from jaxrl_select.model.huggingface import locate

    judge = request.getfixturevalue("llama_server") if where == "server" else locate(MODEL, None)
    # One round a step: so small a judge may give every reply the same score, and the gates then tell them apart.
    words = judged("a", judge, dapo__max_rounds=1, judge__max_tokens=200)
    command(*words, XDG_CACHE_HOME=str(tmp_path))
    rows = read(tmp_path / "a/metrics.jsonl")
    verdicts = total(rows, "judge/verdicts/")
    assert verdicts >= 10 and verdicts >= 0.9 * (verdicts + total(rows, "judge/failures/"))
    assert rows[-1]["updates"] and total(rows, "judge/completion_tokens") > verdicts
