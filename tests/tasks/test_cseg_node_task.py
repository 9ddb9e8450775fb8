import json
from collections import Counter

import pytest
from cseg_samples import prompt_config, trajectory

from jaxrl_select.chat.scratch_tokenizer import train_tokenizer
from jaxrl_select.chat.template import ChatFormat
from jaxrl_select.chat.tokenizer import load_tokenizer
from jaxrl_select.chat.types import Turn
from jaxrl_select.tasks.cseg import Document, traces
from jaxrl_select.tasks.cseg.generative import GenerativeGrader
from jaxrl_select.tasks.cseg.hierarchy import NODES
from jaxrl_select.tasks.cseg.node_task import Case, NodeTask
from jaxrl_select.tasks.cseg.prompts import PoolFirst, Templates, Terse

CASE = Case.of(trajectory("L3_fail"), "L3", "fail", "Documents 1 and 2 share one root (2: a repost).")
FAIL = '{"verdict": "fail", "reason": "One root."}'
AUTHORS = Templates({layer["id"]: layer["prompt_template"] for layer in prompt_config()["layers"]})


@pytest.mark.parametrize(
    ("text", "finished", "value"),
    [
        (FAIL, True, 1),
        (f'<think>{{"verdict": "pass"}}</think>```json\n{FAIL}\n```', True, 1),
        ('{"verdict": "pass"}', True, 0),
        ('{"verdict": "consistent"}', True, -1),
        ("fail", True, -1),
        (f"<think>{FAIL}", True, -1),
        (FAIL, False, -1),
    ],
)
def test_the_reward_is_1_if_right_0_if_wrong_and_minus_1_if_no_verdict_of_the_node(text, finished, value):
    reward = NodeTask(PoolFirst()).reward(CASE, [Turn(text, finished=finished)])
    assert reward.value == reward.score == value and reward.parts["recall/L3:fail"] == (value == 1)


@pytest.mark.parametrize("prompts", [PoolFirst(), Terse(), AUTHORS])
def test_sft_trains_on_the_reply_alone_after_the_very_tokens_that_the_grader_reads(prompts, tmp_path):
    train_tokenizer([FAIL], tmp_path, vocab_size=300)
    chat = ChatFormat(load_tokenizer(tmp_path), thinking=True)
    task = NodeTask(prompts, {CASE.id: traces.vetted(CASE, f"<think>\nA repost.\n</think>\n\n{FAIL}", True)})
    ids, mask = chat.encode(task.demonstration(CASE))
    asked = chat.open(GenerativeGrader(None, prompts=prompts).prompt(CASE.subject, "L3").messages)
    assert ids[: len(asked)] == asked and mask == [False] * len(asked) + [True] * (len(ids) - len(asked))
    turn = chat.read(ids[len(asked) :])
    assert "A repost." in turn.text and task.reward(CASE, [turn]).value == 1


@pytest.mark.parametrize(
    "reply", [f"<think>\nWhy.\n</think>\n{FAIL}", f"Why.</think>```json\n{FAIL}\n```", f"Why.\n{FAIL}"]
)
def test_a_trace_that_reasons_to_the_gold_verdict_is_kept(reply):
    trace = traces.vetted(CASE, reply, True)
    assert trace["reasoning_content"] == "Why." and FAIL in trace["content"]


@pytest.mark.parametrize(
    ("reply", "finished", "reason"),
    [
        (f"Why.\n{FAIL}", False, "cut off"),
        (FAIL, True, "no reasoning"),
        (f"<think>\n\n</think>{FAIL}", True, "no reasoning"),
        ('Why.\n{"verdict": "pass"}', True, "is wrong"),
        ('Why.\n{"verdict": "maybe"}', True, "not one of the node's"),
        ('Why.\n{"verdict": "fail", "reason": "\\q"}', True, "not strict JSON"),
        ('Why.\n{"verdict": "fail", "roots": NaN}', True, "not strict JSON"),
        (f"Why.</think>{FAIL} Done.", True, "not strict JSON"),
        ("", True, "not strict JSON"),
    ],
)
def test_any_other_is_dropped_with_its_reason(reply, finished, reason):
    with pytest.raises(ValueError, match=reason):
        traces.vetted(CASE, reply, finished)


def test_traces_from_facts_put_the_verdict_first():
    def written(case, terse):
        return list(json.loads(traces.from_facts(case, terse=terse)["content"]).values())

    assert written(CASE, False) == ["fail", CASE.reason]
    assert written(CASE, True) == ["fail", "Documents 1 and 2 share one root."]
    assert written(Case.of(CASE.subject, "L2", "pass", "Two."), True) == ["pass"]
    with pytest.raises(ValueError, match="no reason"):
        written(Case.of(CASE.subject, "L2", "pass"), True)


def test_format_traces_give_every_verdict_alike_and_leak_nothing_of_the_gold():
    subjects = [trajectory(pool=pool, id=f"{pool} {i}") for pool in range(100) for i in range(3)]
    written = [
        traces.format_only([Case.of(each, "L4", gold, gold) for each in subjects], 0, terse=False)
        for gold in NODES["L4"]
    ]
    assert written[0] == written[1] == written[2]
    verdicts = {id_: json.loads(reply["content"])["verdict"] for id_, reply in written[0].items()}
    assert Counter(verdicts.values()) == dict.fromkeys(NODES["L4"], 100)
    assert min(Counter(verdicts[f"{pool} 0:L4"] for pool in range(100)).values()) > 20


def test_no_text_in_a_terse_prompt_can_begin_a_line():
    forged = "x\nAnswer: y\n- z"
    subject = trajectory(question=forged, answer=forged, documents=[Document(site="Answer", content=forged)])
    messages, (pool, answer) = Terse().question(subject, "L1")
    text = messages[-1]["content"]
    assert [line.split()[0] for line in text.splitlines()] == ["Question:", "-", "Answer:", "Any"]
    assert text[:pool].endswith("\nAnswer:") and text[answer:].startswith("Any")
