"""The answer task, a grader as its reward, and rewards that add up."""

import math

import pytest

from jaxrl_select.chat.scratch_tokenizer import train_tokenizer
from jaxrl_select.chat.template import ChatFormat
from jaxrl_select.chat.tokenizer import load_tokenizer
from jaxrl_select.chat.types import Turn
from jaxrl_select.errors import Outage, UserError
from jaxrl_select.tasks.cseg import PAPER, Judgment, web_docs
from jaxrl_select.tasks.cseg.answering import AnswerTask
from jaxrl_select.tasks.cseg.reward import GradedReward
from jaxrl_select.tasks.protocol import Reward
from jaxrl_select.tasks.selectbench.judge import PATIENCE
from jaxrl_select.tasks.weighted import Part, Weighted

ROW = {"question": "How many arches?", "documents": ["It has 2 arches.", "Its arches\nnumber 2."], "reference": 2}
TASK = AnswerTask()
PREFIX = TASK.example(ROW)


class Spelt:
    """Gives the label that an answer begins with, and none to any other."""

    routing, identity = PAPER, {"grader": "spelt"}

    def __init__(self):
        self.calls = []

    def grade(self, trajectories):
        self.calls.append([each.answer for each in trajectories])
        return [
            Judgment({"L1": "pass"}, int(first), expected_label=int(first) - 0.6)
            if (first := each.answer[0]).isdigit()
            else Judgment({}, None, "L1: unreadable: no JSON")
            for each in trajectories
        ]


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    train_tokenizer([ROW["question"], *ROW["documents"]] * 3, folder := tmp_path_factory.mktemp("t"), vocab_size=400)
    return load_tokenizer(folder)


def settle(rewarder, *turns):
    pending = [rewarder.reward(PREFIX, [Turn(turn) if isinstance(turn, str) else turn]) for turn in turns]
    return [wait() for wait in pending]


def test_the_prefix_is_the_released_conversation_and_reads_back():
    opening = TASK.opening(PREFIX)
    assert [message["role"] for message in opening] == ["system", "user", "assistant", "tool"]
    assert [each.content for each in web_docs.parse(opening[-1]["content"])] == ROW["documents"]
    logged = TASK.example({"messages": [*opening, {"role": "assistant", "content": "<think>Hm</think> Two."}]})
    assert TASK.opening(logged) == opening and TASK.demonstration(logged)[-1]["content"] == "Two."
    assert TASK.demonstration(PREFIX) is None and not TASK.respond(PREFIX, [Turn("search('more')")])


def test_lines_are_one_message_with_no_tool():
    task = AnswerTask("lines", system_prompt="")
    (message,) = task.opening(PREFIX)
    question, *lines = message["content"].split("\n")
    assert (question, len(lines), task.tools) == (ROW["question"], 2, ())
    with pytest.raises(UserError, match="web_doc or lines"):
        AnswerTask("table")
    with pytest.raises(ValueError, match="no documents"):
        task.example({**ROW, "documents": []})


@pytest.mark.parametrize("layout", ["web_doc", "lines"])
def test_only_the_answer_is_imitated_and_after_the_very_prefix_that_is_sampled_from(layout, tokenizer):
    task = AnswerTask(layout)
    chat, example = ChatFormat(tokenizer, task.tools, thinking=False), task.example({**ROW, "answer": "Two."})
    ids, mask = chat.encode(task.demonstration(example))
    prompt = chat.open(task.opening(example))
    assert ids[: len(prompt)] == prompt and mask == [False] * len(prompt) + [True] * (len(ids) - len(prompt))
    assert chat.read(ids[len(prompt) :]).text == "Two."


@pytest.mark.parametrize(
    ("turn", "value"),
    [
        (Turn("It has 2 [citation:1]."), 1),
        (Turn("It has 3 [citation:2]."), 0),
        (Turn("It is not 2."), 0),
        (Turn("<think>2</think>Three."), 0),
        (Turn("It has 2", finished=False), 0),
    ],
)
def test_the_outcome_is_that_the_answer_affirms_the_reference(turn, value):
    assert TASK.reward(PREFIX, [turn]).value == value
    assert TASK.reward(TASK.example({**ROW, "reference": None}), [turn]) is None


def test_a_round_is_one_call_with_equal_answers_once_and_no_reasoning():
    grader = Spelt()
    rewarder = GradedReward(grader, dense=False)
    seven, cut = "7 [citation:1]", Turn("7 [citation:2]", finished=False)
    rewards = settle(rewarder, seven, f"<think>4</think>{seven}", "4 [citation:2]", "7", "7 [citation:3]", cut)
    assert [reward.value for reward in rewards] == [1, 1, 0.5, 0, 0, 0]
    assert settle(rewarder, "? [citation:1]", seven)[0] is None
    assert grader.calls == [[seven, "4 [citation:2]"], ["? [citation:1]", seven]]
    counts = {"graded": 3, "repeated": 1, "failures/L1/unreadable": 1, "completion_tokens": 0}
    assert rewarder.totals() == {f"grader/{name}": count for name, count in counts.items()}


def test_a_dense_value_follows_the_expected_label_and_its_score_does_not():
    (reward,) = settle(GradedReward(Spelt()), "4 [citation:1]")
    assert (reward.value, reward.score, reward.parts["label"]) == (pytest.approx(0.4), 0.5, 4)


def test_a_grader_that_is_down_stops_the_run_though_the_gate_still_answers():
    rewarder = GradedReward(Spelt())
    for _ in range(PATIENCE - 1):
        assert settle(rewarder, "? [citation:1]", "uncited")[1].value == 0
    with pytest.raises(Outage, match="no JSON"):
        settle(rewarder, "? [citation:1]")


def test_parts_add_up_by_weight_and_are_logged_without_it():
    graded = GradedReward(Spelt())
    parts = {
        "outcome": Part(2, TASK.reward),
        "cseg": Part(0.5, graded.reward, graded.totals),
        "length": Part(-0.01, lambda example, turns: len(turns[-1].text)),
    }
    (reward,) = settle(weighted := Weighted(parts), "4 or 2 [citation:1]")
    assert (reward.value, reward.score) == pytest.approx((2 + 0.2 - 0.19, 2 + 0.25 - 0.19))
    assert reward.parts == pytest.approx({"outcome": 1, "correct": 1, "cseg": 0.4, "label": 4, "length": 19})
    assert weighted.totals()["grader/graded"] == 1


@pytest.mark.parametrize("given", [None, math.nan, Reward(math.inf, 0), lambda: None])
def test_a_missing_part_makes_the_whole_missing(given):
    weighted = Weighted({"outcome": Part(1, TASK.reward), "own": Part(1, lambda *_: given)})
    assert settle(weighted, "2") == [None]
    assert weighted.totals() == {"missing/outcome": 0, "missing/own": 1}


def test_a_part_that_gives_no_number_is_named():
    with pytest.raises(UserError, match=r"rewards\.own must give a number"):
        settle(Weighted({"own": Part(1, lambda *_: "1")}), "2")
