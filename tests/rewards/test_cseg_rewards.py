import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow
import pytest
from bridged import CUT, ROW, play, spelled
from cseg_samples import gold_reply, trajectory
from scripted import ScriptedServer
from tiny import CONFIGS

import jaxrl_select
from jaxrl_select import rewards
from jaxrl_select.data.records import write_jsonl
from jaxrl_select.errors import UserError
from jaxrl_select.experiment.graders import open_grader
from jaxrl_select.experiment.scratch import make_model
from jaxrl_select.experiment.settings import GraderSettings
from jaxrl_select.rewards import benchmarks
from jaxrl_select.tasks.cseg import PAPER, Judgment
from jaxrl_select.tasks.cseg.answering import AnswerTask
from jaxrl_select.tasks.cseg.hierarchy import TYPE_LABELS
from jaxrl_select.tasks.cseg.reward import GradedReward
from jaxrl_select.tasks.cseg.rules import RuleGrader
from jaxrl_select.tasks.cseg.sheet import CLASSES


def says(answer):
    return f"THINK It may be [citation:1][citation:2].</think>{answer}"


def trl(tokenizer, rows, replies, logged=None, **options):
    table = pyarrow.Table.from_pylist([dict.fromkeys(name for row in rows for name in row) | row for row in rows])
    ids = [spelled(tokenizer, reply) for reply in replies]
    log = None if logged is None else logged.__setitem__
    return rewards.TrlCseg(tokenizer, **options)(completion_ids=ids, log_metric=log, **table.to_pydict())


def verl(tokenizer, row, reply, **options):
    ids = spelled(tokenizer, reply)
    text, limit = tokenizer.decode(ids, skip_special_tokens=True), len(ids)
    return rewards.verl_cseg("cseg", text, row, {}, tokenizer=tokenizer.name_or_path, response_length=limit, **options)


def test_both_give_what_our_trainer_gives(tokenizer, prepared, answered):
    split, best = prepared / "policy_warm_start.jsonl", [row["type"] for row in answered].index("all_pass_conflict")
    answer = answered[best]["answer"]
    spoilt = [says(answer) + CUT, f"THINK {answer}", f"THINK {answer}</think>Paris.", says("Paris [citation:99].")]
    places, replies = [*range(9), *[best] * 4], [*(says(row["answer"]) for row in answered), *spoilt]

    graded = GradedReward(RuleGrader())
    episodes = (play(AnswerTask(), tokenizer, answered[at], [reply]) for at, reply in zip(places, replies, strict=True))
    ours = [wait().value for wait in [graded.reward(example, turns) for example, turns, _ in episodes]]
    assert ours == [(TYPE_LABELS[row["type"]] - 1) / 6 for row in answered] + [0] * 4

    rows = rewards.trl_rows("cseg", split)
    assert rows[0]["prompt"] == AnswerTask().opening(AnswerTask().example(answered[0]))
    assert trl(tokenizer, [rows[at] for at in places], replies) == ours
    assert trl(tokenizer, [answered[at] for at in places], replies) == ours  # the split's own columns
    truths = [row["reward_model"]["ground_truth"] for row in rewards.verl_rows("cseg", split, layout="lines")]
    assert [verl(tokenizer, truths[at], reply)["score"] for at, reply in zip(places, replies, strict=True)] == ours


def test_another_tasks_row_has_no_reward_and_is_not_missing(tokenizer, answered):
    logged, row = {}, answered[0]
    label = TYPE_LABELS[row["type"]]
    assert trl(tokenizer, [ROW, row], [says(row["answer"])] * 2, logged) == [None, (label - 1) / 6]
    assert logged == {"cseg/label": label, "cseg/missing": 0}


def test_an_endpoint_grades_and_its_failure_is_never_a_zero(tokenizer, caplog):
    rows = [trajectory(type_).row() for type_ in ("L3_fail", "all_pass_conflict", "L2_fail")]
    replies, logged = [says(row["answer"]) for row in rows], {}

    def reply(body):
        return "No idea." if "(L2_fail)" in body["messages"][-1]["content"] else gold_reply(body["messages"])

    with ScriptedServer(reply) as server:
        grader = {"model": server.url, "retries": 0, "requests_per_second": 1000}
        assert trl(tokenizer, rows, replies, logged, grader=grader) == [2 / 6, 1, None]
        assert logged == {"cseg/label": 5, "cseg/missing": 1 / 3} and "1 of 3 rewards are missing (L1" in caplog.text
        assert verl(tokenizer, rows[0], replies[0], grader=grader) == {
            "score": 2 / 6,
            "task_score": 2 / 6,
            "missing": 0,
        }
        with pytest.raises(UserError, match=r"could not be graded \(L1.*reward_kwargs.missing"):
            verl(tokenizer, rows[2], replies[2], grader=grader)
        given = verl(tokenizer, rows[2], replies[2], grader=grader, missing=0.5)
        assert given == {"score": 0.5, "task_score": 0.5, "missing": 1}


def test_a_local_grader_is_opened_once_and_asked_by_one_thread_at_a_time(tokenizer, monkeypatch):
    opened, busy, meeting = [], threading.Lock(), threading.Barrier(4)

    class Classifier:
        routing = PAPER

        def grade(self, trajectories):
            assert busy.acquire(blocking=False)
            threading.Event().wait(0.01)
            busy.release()
            return [Judgment({}, 7, expected_label=5.5) for _ in trajectories]

    def score(_):
        meeting.wait()
        return verl(tokenizer, row, says(row["answer"]), grader="classifier")

    monkeypatch.setattr(benchmarks, "open_grader", lambda settings, routing: opened.append(settings) or Classifier())
    row = trajectory().row()
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(score, range(4))) == [{"score": 0.75, "task_score": 1, "missing": 0}] * 4
    assert [settings.model for settings in opened] == ["classifier"]
    assert trl(tokenizer, [row], [says(row["answer"])], grader="classifier", dense=False) == [1]


def test_mistakes_are_named(tokenizer, tmp_path):
    write_jsonl(split := tmp_path / "train.jsonl", [ROW])
    with pytest.raises(UserError, match="line 1: needs question, documents"):
        rewards.trl_rows("cseg", split)
    with pytest.raises(UserError, match="unknown option 'grader'"):
        rewards.trl_rows("cseg", split, grader="rules")
    with pytest.raises(UserError, match="routing must be paper or released"):
        rewards.TrlCseg(tokenizer, routing="short")
    with pytest.raises(UserError, match="grader: modl"):
        rewards.TrlCseg(tokenizer, grader={"modl": "rules", "model": "rules"})


def test_it_imports_no_trainer_and_no_jax(prepared):
    program = f"""
import json, sys
from jaxrl_select import rewards
rewards.verl_rows("cseg", {str(prepared / "policy_train.jsonl")!r})
print(json.dumps(sorted({{"jax", "torch", "trl", "verl"}} & sys.modules.keys())))
"""
    assert json.loads(subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout) == []


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["generative", "classifier"])
def test_a_local_model_grades_as_in_our_trainer(tokenizer_with, tmp_path, kind):
    tokenizer, row, source = tokenizer_with(), trajectory().row(), tmp_path / "generative"
    make_model({**CONFIGS["qwen3"], "vocab_size": 512}, [json.dumps(row)], 0, source)
    settings = {"model": str(tmp_path / kind)}
    if kind == "classifier":
        jaxrl_select.load(source).with_classes(CLASSES).export(tmp_path / kind)
    else:
        settings |= {"thinking": False, "max_reply_tokens": 96}
    example, turns, _ = play(AnswerTask(), tokenizer, row, [reply := says(row["answer"])])
    ours = GradedReward(open_grader(GraderSettings(**settings))).reward(example, turns)()
    assert (ours.value != ours.score) == (kind == "classifier")
    assert trl(tokenizer, [row], [reply], grader=settings) == [ours.value]
    assert verl(tokenizer, row, reply, grader=settings)["score"] == ours.value
