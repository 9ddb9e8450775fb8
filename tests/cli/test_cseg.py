import json
import subprocess
import sys
from pathlib import Path

import pytest
from cseg_samples import gold_reply, node_asked, prompt_config, trajectory
from scripted import Raw, ScriptedServer

from jaxrl_select.cli.main import main
from jaxrl_select.data.records import read_json, read_records, write_json, write_jsonl
from jaxrl_select.tasks.cseg import PAPER, Citations, web_docs
from jaxrl_select.tasks.cseg.hierarchy import TYPE_LABELS, TYPES

NINE = [trajectory(type_) for type_ in TYPES]
FAST = "--requests-per-second 10000 --retries 1"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def server():
    with ScriptedServer(lambda body: gold_reply(body["messages"])) as running:
        yield running


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        code, (out, err) = main(line.split()), capsys.readouterr()
        assert code == status, err
        return " ".join((err if status else out).split())

    return run


def released(each):
    messages = [
        {"role": "user", "content": each.question},
        {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "search"}}]},
        {"role": "tool", "content": web_docs.render(each.numbered)},
        {"role": "assistant", "content": each.answer},
    ]
    type_ = each.type.replace("all_pass", "L7_pass")
    return {"type": type_, "target_label": TYPE_LABELS[each.type], "messages": json.dumps(messages)}


def test_the_released_file_with_the_authors_prompts(server, run, read):
    write_jsonl("eval.jsonl", map(released, [trajectory("L6_fail_consensus"), *NINE]))
    write_json("prompts.json", prompt_config())
    line = (
        f"eval cseg --model {server.url} --data eval.jsonl --prompts prompts.json {FAST} --out out --routing released"
    )
    shown = run(f"{line} --thinking --max-reply-tokens 99 " + '--extra-body {"reasoning_effort":"low"}')
    assert "Routing: released. 9 trajectories, leaving out 1 of type L6_fail_consensus" in shown
    summary = read_json("out/summary.json")
    assert [summary[name] for name in ("exact_accuracy", "qwk", "exact_path_match", "excluded", "L6_n")] == [
        1,
        1,
        1,
        1,
        3,
    ]
    assert summary["routing"] == read_json("out/provenance.json")["routing"] == "released"
    assert [row["id"] for row in read(Path("out/records.jsonl"))] == list("123456789")
    options = {"max_tokens": 99, "reasoning_effort": "low", "chat_template_kwargs": {"enable_thinking": True}}
    assert all(options.items() <= body.items() and "response_format" not in body for body in server.requests)
    assert len(server.requests) == 38 and "holds a different run" in run(line, 1)

    # Its own records are predictions too, and the paper's routing reads fewer of their verdicts.
    run("score cseg --data eval.jsonl --responses out/records.jsonl --out again")
    again = read_json("again/summary.json")
    assert (again["exact_path_match"], again["L6_n"], again["routing"]) == (1, 2, "paper")


def test_only_grade_has_the_citation_gate(server, run, read):
    write_jsonl("data.jsonl", [trajectory("L3_fail", answer="(L3_fail) In 1932 [9].").row(), NINE[1].row()])
    line = f"--model {server.url} --data data.jsonl {FAST}"
    assert "1 No relevant citation 1 (50.0%)" in run(f"grade {line} --out graded.jsonl")
    assert [row["label"] for row in read(Path("graded.jsonl"))] == [1, 2] and len(server.requests) == 2
    assert all(body["response_format"]["type"] == "json_schema" for body in server.requests)
    run(f"eval cseg {line} --out out")
    assert [row["label"] for row in read(Path("out/records.jsonl"))] == [3, 2]


def test_a_log_with_other_citations_is_refused_until_they_are_named(server, run, read):
    write_jsonl("log.jsonl", [trajectory(answer="(L3_fail) In 1932 [1][2].").row()])
    line = f"grade --model {server.url} --data log.jsonl --out graded.jsonl {FAST}"
    assert f"matches the pattern {Citations().pattern}" in run(line, 1) and not server.requests
    run(line + r" --citation-pattern \[(\d+)\]")
    (row,) = read(Path("graded.jsonl"))
    assert (row["label"], row["path"], row["routing"]) == (3, ["L1:pass", "L2:pass", "L3:fail"], "paper")
    assert Path("graded.report.html").exists()
    assert row["reasons"]["L3"] == "As L3 asks." and row["completion_tokens"] == 21 and "exact" not in row


def test_grading_resumes_and_keeps_the_logs_order(server, run, read):
    log = [
        trajectory("L1_fail", pool, id=f"{pool}{again}", question=f"{pool}?") for again in "ab" for pool in range(40)
    ]
    log = [each.model_copy(update={"answer": each.answer + each.id}) for each in log]
    write_jsonl("log.jsonl", (each.row() for each in log))
    line = f"grade --model {server.url} --data log.jsonl --out graded.jsonl {FAST}"
    server.reply = lambda body: gold_reply(body["messages"]) if len(server.requests) <= 64 else Raw(401, "no")
    run(line, 1)
    assert not Path("graded.jsonl").exists()
    server.reply, before = lambda body: gold_reply(body["messages"]), len(server.requests)
    assert run(line) == run(line)
    assert len({body["messages"][-1]["content"] for body in server.requests[before:]}) == 16
    assert [row["id"] for row in read(Path("graded.jsonl"))] == [each.id for each in log]


def test_an_unreadable_reply_is_asked_again_and_then_counts_as_wrong(server, run, read):
    def reply(body):
        node, again = node_asked(body["messages"]), "could not be read" in body["messages"][-1]["content"]
        return "Hmm." if node == "L6" or (node == "L2" and not again) else gold_reply(body["messages"])

    server.reply = reply
    write_jsonl("data.jsonl", (each.row() for each in NINE))
    line = f"eval cseg --model {server.url} --data data.jsonl --out out {FAST}"
    shown = run(line)
    assert "Ungraded ↓ 2" in shown and "L6: unreadable reply" in shown and shown == run(line)
    assert [row["label"] for row in read(Path("out/records.jsonl"))] == [1, 2, 3, 4, 5, 5, None, 7, None]
    assert read_json("out/summary.json")["exact_accuracy"] == 7 / 9


def test_score_imports_no_jax(read):
    write_jsonl("data.jsonl", (each.row() for each in NINE))
    predictions = [{"id": each.id, "verdicts": PAPER.gold(each.type)} for each in NINE]
    predictions[0] |= {"verdicts": {"L1": "pass", "L2": None}, "probabilities": {"L1": {"pass": 0.75, "fail": 0.25}}}
    write_jsonl("verdicts.jsonl", predictions[::-1])
    line = "score cseg --data data.jsonl --responses verdicts.jsonl --out out"
    code = f"import sys; from jaxrl_select.cli.main import main; sys.exit(main({line.split()}) or 'jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
    summary = read_json("out/summary.json")
    assert [summary[name] for name in ("ungraded", "exact_accuracy", "brier")] == [1, 8 / 9, 0.75**2]
    assert summary["completion_tokens"] is None


@pytest.mark.parametrize(
    ("prediction", "message"),
    [
        ({"id": "other"}, "no reply for '0-L1_fail'; no example for 'other'"),
        ({"verdicts": {"L1": "yes"}}, "line 1: verdicts: the verdict at L1 must be one of pass, fail, not 'yes'"),
        ({"verdicts": {"L5": "pass"}}, "'L5' is not a node"),
        ({"probabilities": {"L1": {"pass": 0.2, "fail": 0.2}}}, "add up to 1"),
        ({"probabilities": {"L1": {"pass": 1}}}, "add up to 1"),
        ({"completion_tokens": -1}, "completion_tokens"),
    ],
)
def test_a_bad_prediction_is_refused(run, prediction, message):
    write_jsonl("data.jsonl", [NINE[0].row()])
    write_jsonl("verdicts.jsonl", [{"id": NINE[0].id, "verdicts": {}, **prediction}])
    assert message in run("score cseg --data data.jsonl --responses verdicts.jsonl --out out", 1)
    assert not Path("out").exists()


def test_the_rule_checker_takes_no_models_flags_and_says_what_it_needs(run):
    write_jsonl("data.jsonl", [NINE[0].row()])
    line = "grade --model rules --data data.jsonl --out graded.jsonl"
    assert "--thinking would do nothing" in run(f"{line} --thinking", 1)
    assert "needs the pools of `prepare cseg`" in run(line, 1)


@pytest.mark.parametrize(
    "cited", ["[citation:9，1]", "[citation：1]", "【citation:1、2】", "[Citation: 9, citation:1]", "[citation:1-2]"]
)
def test_citations_as_models_write_them_pass_the_gate(cited):
    assert 1 in Citations().cited(trajectory().model_copy(update={"answer": f"是的{cited}。"}))


def chat_with(role, wrap):
    """A row of the last type, with its search results changed."""
    messages = json.loads(released(NINE[-1])["messages"])
    messages[2] = {"role": role, "content": wrap(messages[2]["content"])}
    return {"messages": messages, "type": TYPES[-1]}


def test_results_that_cannot_be_read_are_no_label_and_a_stale_type_is_no_gold(run, server):
    rows = [chat_with("tool", wrap) for wrap in (str, lambda _: "Some page. " * 50, lambda _: "No results.")]
    write_jsonl("log.jsonl", rows)
    run(f"grade --model {server.url} --data log.jsonl --out graded.jsonl {FAST}")
    graded = read_records("graded.jsonl", dict)
    assert [row["label"] for row in graded] == [7, None, 1] and not any("gold_label" in row for row in graded)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (chat_with("user", str), 'the role "tool"'),
        (chat_with("tool", json.dumps), "inside JSON"),
        ({"question": "?", "documents": [{"id": 7, "content": "a"}], "answer": "[citation:7]"}, "by its id 7"),
        ({"question": "?", "documents": ["a"], "answer": "[citation:1]"}, "has its facts"),
    ],
)
def test_a_log_that_would_be_misread_is_refused(run, row, message):
    write_jsonl("log.jsonl", [row])
    assert message in run("grade --model rules --data log.jsonl --out graded.jsonl", 1)


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("eval cseg --model URL --data nine.jsonl", "provenance.json"),
        ("eval cseg --model URL --data nine.jsonl", "tables.tex"),
        ("prepare cseg --test-size 9 --train-size 0", "review.jsonl"),
    ],
)
def test_a_user_s_own_file_is_never_replaced(run, server, line, name):
    write_jsonl("nine.jsonl", (each.row() for each in NINE))
    write_json(f"mine/{name}", {"mine": 1})
    assert f"{name} exists" in run(f"{line.replace('URL', server.url)} --out mine", 1)
    assert read_json(f"mine/{name}") == {"mine": 1}
