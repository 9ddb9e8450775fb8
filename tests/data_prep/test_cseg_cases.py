from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cseg_samples import gold_reply, trajectory
from scripted import ScriptedRespondent

from jaxrl_select.data.records import write_jsonl
from jaxrl_select.data_prep.cseg import cases
from jaxrl_select.errors import UserError
from jaxrl_select.eval import cseg
from jaxrl_select.tasks.cseg import PAPER, Citations
from jaxrl_select.tasks.cseg.generative import GenerativeGrader
from jaxrl_select.tasks.cseg.hierarchy import CELLS, TYPES
from jaxrl_select.tasks.cseg.node_task import NodeTask
from jaxrl_select.tasks.cseg.prompts import PoolFirst

LAYER = {
    "data_source": "L4",
    "prompt": [{"role": "user", "content": "判断"}],
    "reward_model": {"style": "rule", "ground_truth": "consistent"},
}


def test_released_layer_examples_are_asked_as_they_are_from_json_lines_or_parquet(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", [LAYER])
    pq.write_table(pa.Table.from_pylist([LAYER]), tmp_path / "a.parquet")
    first, second = cases.released([tmp_path / "a.jsonl", tmp_path / "a.parquet"])
    assert first == second and first.cell == "L4:consistent" and NodeTask(PoolFirst()).opening(first) == LAYER["prompt"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data_source": "L9"}, "not a node"),
        ({"reward_model": {"ground_truth": "pass"}}, "must be one of consistent"),
        ({"reward_model": None}, "reward_model.ground_truth"),
        ({"prompt": []}, "prompt"),
    ],
)
def test_a_bad_layer_example_is_named(tmp_path, change, message):
    write_jsonl(tmp_path / "a.jsonl", [LAYER, LAYER | change])
    with pytest.raises(UserError, match=f"line 2: .*{message}"):
        cases.released([tmp_path / "a.jsonl"])


def test_the_output_of_grade_gives_natural_examples_on_the_same_questions_cut_to_size(tmp_path):
    log = [trajectory("L2_fail"), trajectory("L3_fail"), trajectory("L1_fail", 1), trajectory("L1_fail", 9)]
    write_jsonl(tmp_path / "log.jsonl", [each.row() for each in log])
    with pytest.raises(UserError, match=r"no rollout .* outside the training split: 4"):
        cases.natural([tmp_path / "log.jsonl"], [], PAPER, 0, Counter())
    model = ScriptedRespondent(lambda p: "" if "bridge 1" in p.messages[-1]["content"] else gold_reply(p.messages))
    cseg.grade(GenerativeGrader(model), cseg.load_log(tmp_path / "log.jsonl", Citations()), tmp_path / "graded.jsonl")
    like = cases.along_gold_paths([trajectory("L2_fail"), trajectory("L6_fail_conflict", 1)], PAPER)

    found = cases.natural([tmp_path / "graded.jsonl"], like, PAPER, 0, skipped := Counter())
    assert Counter(case.cell for case in found) == {"L1:pass": 2, "L2:fail": 1, "L2:pass": 1, "L3:fail": 1}
    assert list(skipped.values()) == [1, 1] and found[0].reason == "As L1 asks."
    asked = {prompt.messages[-1]["content"] for prompt in model.prompts}
    assert all(case.question(PoolFirst()).messages[-1]["content"] in asked for case in found)

    assert len(cases.natural([tmp_path / "graded.jsonl"], like[:4], PAPER, 0, skipped := Counter())) == 4
    assert skipped["node examples beyond the constructed data's size"] == 1


def test_rollouts_without_labels_are_refused(tmp_path):
    write_jsonl(tmp_path / "log.jsonl", [trajectory().row()])
    with pytest.raises(UserError, match="line 1: has neither verdicts nor a type"):
        cases.natural([tmp_path / "log.jsonl"], [], PAPER, 0, Counter())


def test_a_validation_sample_covers_the_cells_evenly_on_few_pools():
    every = cases.along_gold_paths([trajectory(type_, pool) for type_ in TYPES for pool in range(9)], PAPER)
    chosen = cases.across_cells(every, 2 * len(CELLS))
    assert set(Counter(case.cell for case in chosen).values()) == {2} and len({case.pool for case in chosen}) == 2
