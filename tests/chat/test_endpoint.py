import json
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
from pydantic import BaseModel, ValidationError
from scripted import Raw, ScriptedServer

from jaxrl_select.chat import connection, endpoint
from jaxrl_select.chat.asking import Prompt, Usage
from jaxrl_select.chat.endpoint import Endpoint
from jaxrl_select.chat.forms import prompt_for
from jaxrl_select.chat.remote import RemotePlayer
from jaxrl_select.chat.settings import RespondentSettings
from jaxrl_select.errors import Outage, UserError
from jaxrl_select.tasks.selectbench import SelectBench

GOOD = '{"ok": true}'


class Form(BaseModel):
    ok: bool


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(endpoint, "FIRST_WAIT", 1e-4)


@pytest.fixture
def waits(monkeypatch):
    """The seconds that the client means to sleep, on a clock that stands still."""
    asked, sleep = [], connection.asyncio.sleep
    monkeypatch.setattr(connection, "time", SimpleNamespace(monotonic=lambda: 100.0))
    monkeypatch.setattr(connection.asyncio, "sleep", lambda seconds: asked.append(seconds) or sleep(0))
    return asked


def client(server, **settings):
    return Endpoint(RespondentSettings(model=server.url, **{"requests_per_second": 1e4, **settings}))


def prompts(*texts):
    return [prompt_for(Form, [{"role": "user", "content": text}]) for text in texts]


def in_turn(*replies):
    remaining = iter(replies)
    return lambda body: next(remaining)


def said(body):
    return body["messages"][-1]["content"]


def test_the_defaults_are_the_paper_s():
    settings = RespondentSettings(model="http://127.0.0.1:1")
    assert (settings.concurrency, settings.requests_per_second, settings.deadline, settings.retries) == (16, 8, 180, 8)


@pytest.mark.parametrize(
    "fault",
    [
        Raw(429),
        Raw(500),
        Raw(503),
        Raw(stalls=True),
        Raw(text="<html>"),
        Raw(text='{"choices": []}'),
        "",
        {"content": None},
        {"content": '{"ok": false}', "finish_reason": "insufficient_system_resource"},
    ],
    ids=str,
)
def test_a_passing_fault_is_retried_with_the_same_request(fault):
    with ScriptedServer(in_turn(fault, GOOD)) as server:
        (answer,) = client(server, deadline=2 if getattr(fault, "stalls", False) else 60).ask(prompts("a"))
    assert answer.value == Form(ok=True) and answer.model == "scripted-1"
    assert len(server.requests) == 2 and server.requests[0] == server.requests[1]


def test_bad_json_is_asked_for_again_eight_times_and_then_is_no_value(tmp_path):
    with ScriptedServer(lambda body: '{"ok": "yes"}') as server:
        (answer,) = (asker := client(server, cache=tmp_path)).ask(prompts("a"))
    assert answer.value is None and answer.failure.startswith("unreadable reply: ok")
    assert len(set(map(said, server.requests))) == 9 and not list(tmp_path.iterdir())
    assert asker.usage == Usage(requests=9, prompt_tokens=90, completion_tokens=27)


@pytest.mark.parametrize("status", [401, 402, 404])
def test_a_wrong_key_stops_at_once_and_is_never_shown(status, monkeypatch):
    monkeypatch.setenv("JAXRL_SELECT_API_KEY", "sk/secret")
    with (
        ScriptedServer(lambda body: Raw(status, "\x1b[2Jbad sk/secret sk\\/secret")) as server,
        pytest.raises(Outage) as raised,
    ):
        client(server).ask(prompts("a"))
    assert len(server.requests) == 1 and server.headers[0]["Authorization"] == "Bearer sk/secret"
    assert f"HTTP {status}" in str(raised.value) and "secret" not in str(raised.value)
    assert str(raised.value).isprintable()


def test_a_provider_s_key_is_sent_only_where_it_is_named(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: secret\nauthorization: secret")
    with ScriptedServer(lambda body: GOOD) as server:
        client(server).ask(prompts("a"))
        client(server, api_key_env="OPENAI_API_KEY").ask(prompts("a"))
        with pytest.raises(UserError, match="is not set"):
            client(server, api_key_env="NO_SUCH_VARIABLE")
    assert "secret" not in str(server.headers[0]) and server.headers[1]["Authorization"] == "Bearer secret"


@pytest.mark.parametrize(("status", "attempts"), [(400, 1), (403, 1), (422, 1), (500, 9)])
def test_a_request_that_alone_fails_has_no_value_and_spoils_no_other(status, attempts):
    with ScriptedServer(lambda body: Raw(status) if said(body) == "bad" else GOOD) as server:
        bad, good = client(server).ask(prompts("bad", "good"))
    assert bad.value is None and bad.failure.startswith(f"no reply: HTTP {status}") and good.value
    assert list(map(said, server.requests)).count("bad") == attempts


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Raw(503), "is down: HTTP 503"),
        (Raw(400), "set hold to json"),
        (Raw(403), "refuses even a trivial request: HTTP 403"),
        (Raw(text='{"error": "quota exceeded"}'), "quota exceeded"),
        ("", "blank replies"),
    ],
)
def test_a_server_that_fails_every_request_is_an_outage_before_the_queue_is_tried(fault, message):
    with ScriptedServer(lambda body: fault) as server, pytest.raises(Outage, match=message):
        client(server, concurrency=2).ask(prompts(*"abcdefgh"))
    assert not set("efgh") & set(map(said, server.requests))


def test_one_blank_or_filtered_reply_and_a_busy_moment_are_no_outage():
    filtered = {"content": GOOD, "finish_reason": "content_filter"}
    with ScriptedServer(in_turn("", GOOD, filtered, Raw(429), GOOD)) as server:
        asker = client(server, retries=0)
        assert asker.ask([Prompt([{"role": "user", "content": "half a pair \ud800"}], str)])[0].value == ""
        assert "content_filter" in asker.ask(prompts("a"))[0].failure


def test_an_object_in_a_reply_that_was_cut_off_is_no_answer():
    with ScriptedServer(lambda body: {"content": f"It says {GOOD}, but", "finish_reason": "length"}) as server:
        assert client(server, retries=0).ask(prompts("a"))[0].failure.startswith("reply cut off")


def test_a_server_that_has_gone_is_an_outage():
    with ScriptedServer(None) as server:
        asker = client(server, served_model="m", retries=1)
    with pytest.raises(Outage, match="no connection"):
        asker.ask(prompts("a"))


def test_requests_are_spaced_and_retry_after_is_honoured(waits):
    with ScriptedServer(in_turn(Raw(429, headers={"Retry-After": "7"}), GOOD, GOOD, GOOD)) as server:
        client(server, served_model="m", requests_per_second=8).ask(prompts("a", "b", "c"))
    assert sorted(waits) == [0, 0.125, 0.25, 0.375, 7]


def test_exactly_sixteen_requests_are_in_flight():
    full, inside, most = threading.Barrier(16, timeout=60), set(), []

    def reply(body):
        inside.add(said(body))
        full.wait()
        most.append(len(inside))
        full.wait()
        inside.remove(said(body))
        return GOOD

    with ScriptedServer(reply) as server:
        assert all(answer.value for answer in client(server).ask(prompts(*map(str, range(48)))))
    assert set(most) == {16}


def test_equal_requests_are_made_once_and_a_repeated_run_makes_none(tmp_path):
    with ScriptedServer(in_turn("unreadable", GOOD, GOOD, GOOD)) as server:
        first = client(server, cache=tmp_path).ask(prompts("a", "a", "a"))
        again = client(server, cache=tmp_path)
        assert again.ask(prompts("a")) == first[:1] and again.usage == Usage(cached=1) and len(server.requests) == 2
        client(server, cache=tmp_path, extra_body={"effort": "high"}).ask(prompts("a"))
        client(server).ask(prompts("a"))
    assert len(server.requests) == 4


@pytest.mark.parametrize("damage", ["", '{"model": "scr', "[]"])
def test_a_damaged_entry_is_asked_for_again(tmp_path, damage):
    with ScriptedServer(lambda body: GOOD) as server:
        client(server, cache=tmp_path).ask(prompts("a"))
        next(tmp_path.rglob("*.json")).write_text(damage)
        assert all(client(server, cache=tmp_path).ask(prompts("a"))[0].value for _ in range(2))
    assert len(server.requests) == 2


WRITER = """
import sys
from jaxrl_select.chat.asking import Prompt
from jaxrl_select.chat.endpoint import Endpoint
from jaxrl_select.chat.settings import RespondentSettings
settings = RespondentSettings(model=sys.argv[1], cache=sys.argv[2], served_model="scripted", requests_per_second=1e4)
Endpoint(settings).ask([Prompt([{"role": "user", "content": str(i)}], str) for i in range(100)])
"""


def test_the_cache_survives_a_kill_beside_another_writer(tmp_path):
    def reply(body):
        if said(body) == "60" and not killed:
            killed.append(writers[0].kill())
        return said(body) * 10_000

    killed = []
    with ScriptedServer(reply) as server:
        writers = [subprocess.Popen([sys.executable, "-c", WRITER, server.url, tmp_path]) for _ in range(2)]
        assert [writer.wait() for writer in writers] == [-signal.SIGKILL, 0]
        reader = client(server, cache=tmp_path)
        answers = reader.ask([Prompt([{"role": "user", "content": str(i)}], str) for i in range(100)])
    assert [answer.value for answer in answers] == [str(i) * 10_000 for i in range(100)] and not reader.usage.requests


def test_settings_reach_the_request():
    extra = '{"thinking": {"type": "disabled"}, "max_tokens": null}'
    with ScriptedServer(lambda body: {"content": GOOD, "reasoning_content": "hm"}) as server:
        (answer,) = client(server).ask(prompts("a"))
        client(server, hold="json", extra_body=extra, thinking=False).ask(prompts("a"))
        client(server, hold="none").ask([Prompt([{"role": "user", "content": "a"}], str, {}, 5, 0.7, 3)])
    held, loose, free = server.requests
    assert answer.value and answer.text == f"<think>\nhm\n</think>\n\n{GOOD}"
    assert held["response_format"]["json_schema"]["schema"]["required"] == ["ok"] and held["temperature"] == 0
    assert loose["response_format"] == {"type": "json_object"} and loose["thinking"] == {"type": "disabled"}
    assert loose["chat_template_kwargs"] == {"enable_thinking": False} and "max_tokens" not in loose
    assert free == {"model": "scripted", "messages": held["messages"], "max_tokens": 5, "temperature": 0.7, "seed": 3}


def test_one_of_several_models_must_be_named():
    with ScriptedServer(None, models=["a", "b"]) as server, pytest.raises(UserError, match="lists 2 models"):
        client(server).ask(prompts("a"))


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "http://me:secret@127.0.0.1/v1"},
        {"model": "http://127.0.0.1/v1?key=secret"},
        {"model": "http://127.0.0.1:port"},
        {"model": "http://127.0.0.1", "api_key_env": "sk-secret"},
        {"model": "http://127.0.0.1", "revision": "main"},
        {"model": "folder", "concurrency": 2},
        {"model": "folder", "hold": "json"},
    ],
)
def test_settings_that_would_leak_or_do_nothing_are_refused(settings):
    with pytest.raises(ValidationError):
        RespondentSettings(**settings)


def play(reply, budget=50):
    task = SelectBench()
    example = task.example({"id": "a", "question": "Who?", "context": "Ada wrote it.", "answers": ["Ada"]})
    with ScriptedServer(reply) as server:
        (turns,) = RemotePlayer(client(server), task, budget).play([example])
    return task.outcome(example, turns), server.requests


def searching(*arguments):
    calls = [
        {"id": f"c{i}", "function": {"name": "selectbench_search", "arguments": a}} for i, a in enumerate(arguments)
    ]
    return {"content": None, "tool_calls": calls}


def test_an_endpoint_plays_both_turns_within_one_budget():
    outcome, (first, second) = play(in_turn(searching("{broken", json.dumps({"query": "who"})), "It was Ada"))
    assert outcome.strict and outcome.generated_tokens == 5 and (first["max_tokens"], second["max_tokens"]) == (50, 49)
    call, result = second["messages"][-2:]
    assert [each["id"] for each in call["tool_calls"]] == ["c1"] and first["tools"] == second["tools"]
    assert result == {"role": "tool", "content": "Ada wrote it.", "tool_call_id": "c1"}


def test_a_call_that_the_server_leaves_in_the_text_still_counts():
    call = '<tool_call>{"name": "selectbench_search", "arguments": {"query": "who"}}</tool_call>'
    outcome, (_, second) = play(in_turn(f"Searching.{call}", "Ada"))
    asked, result = second["messages"][-2:]
    assert (
        outcome.strict and asked["content"] == "Searching." and result["tool_call_id"] == asked["tool_calls"][0]["id"]
    )


def test_an_episode_that_runs_out_while_reasoning_has_no_final_answer():
    cut = {"content": "", "reasoning_content": "Ada", "finish_reason": "length"}
    outcome, requests = play(in_turn(searching('{"query": "who"}'), cut))
    assert outcome.missing_final and not outcome.correct and len(requests) == 2


def test_a_failed_request_is_never_scored_as_a_failed_episode():
    with pytest.raises(UserError, match="no reply in the episode 'Who\\?'"):
        play(lambda body: Raw(400) if said(body) == "Who?" else "fine")
