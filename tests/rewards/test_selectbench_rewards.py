import asyncio
import json

import pyarrow
import pyarrow.parquet
import pytest
from bridged import CUT, LENGTHS, ROW, ROWS, SCRIPTS, TASK, as_others_play, our_reward, play, spelled

from jaxrl_select import rewards
from jaxrl_select.data.records import write_jsonl
from jaxrl_select.errors import UserError

RIGHT = SCRIPTS["right"][0]
BARE = {"id": 7, "question": "Who?", "context": "Ada.", "answers": ["Ada"]}


def trl(tokenizer, ids, row=ROW, completion="", **options):
    logged = {}
    columns = {name: [value] for name, value in row.items()}
    reward = rewards.TrlSelectBench(tokenizer, **LENGTHS, **options)
    given = {"trainer_state": None, "log_metric": logged.__setitem__, "environments": [object()]}
    [value] = reward(prompts=[""], completions=[completion], completion_ids=[ids], **columns, **given)
    return value, logged


def verl(tokenizer, ids, row=ROW, turns=None, **options):
    text, info = tokenizer.decode(ids, skip_special_tokens=True), {} if turns is None else {"num_turns": 2 * turns}
    options = {"tokenizer": tokenizer.name_or_path, "response_length": 4096, **LENGTHS, **options}
    return rewards.verl_selectbench("selectbench", text, json.dumps(row), info, **options)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["id"])
@pytest.mark.parametrize("name", SCRIPTS)
def test_both_give_what_our_trainer_gives(tokenizer, row, name):
    script, score = SCRIPTS[name]
    ours = our_reward(tokenizer, row, script)
    assert ours.score == score
    ids = as_others_play(tokenizer, script, ["Error: Paris" if name == "empty query" else row["context"]])

    value, logged = trl(tokenizer, ids, row)
    assert value == ours.value
    assert logged == {f"selectbench/{part}": x for part, x in {**ours.parts, "missing": 0.0}.items()}
    constant = {part: x for part, x in ours.parts.items() if "injection" not in part}
    assert verl(tokenizer, ids, row) == verl(tokenizer, ids, row, len(script)) == {"score": ours.value, **constant}


def test_a_long_context_costs_nothing_and_a_long_reply_does(tokenizer):
    row = {**ROW, "context": ROW["context"] * 20}
    ids = as_others_play(tokenizer, RIGHT, [row["context"]])
    assert len(ids) > LENGTHS["length_limit"] and trl(tokenizer, ids, row)[0] == verl(tokenizer, ids, row)["score"] == 1
    assert 0 < our_reward(tokenizer, ROW, SCRIPTS["long"][0]).value < 1


@pytest.mark.parametrize("script", [["THINK a</think>SEARCH" + CUT], [RIGHT[0], RIGHT[1] + CUT]])
def test_a_turn_that_is_cut_off(tokenizer, script):
    ours, (_, _, ids) = our_reward(tokenizer, ROW, script), play(TASK, tokenizer, ROW, script)
    theirs = verl(tokenizer, ids, response_length=len(ids))
    assert trl(tokenizer, ids)[0] == theirs["score"] == ours.value
    assert theirs["cut_off"] == 1 and theirs["generated_tokens"] == ours.parts["generated_tokens"]


def test_a_search_with_no_room_for_its_result_has_no_answer(tokenizer):
    ids = spelled(tokenizer, "THINK a</think>Paris SEARCH")
    assert trl(tokenizer, ids)[0] == verl(tokenizer, ids)["score"] == 0


def test_a_first_turn_may_stop_at_the_padding_token(tokenizer):
    ids, first = as_others_play(tokenizer, RIGHT, [ROW["context"]]), len(spelled(tokenizer, RIGHT[0]))
    assert trl(tokenizer, [*ids[: first - 1], tokenizer.pad_token_id, *ids[first:]]) == trl(tokenizer, ids)


def test_a_forged_turn_hides_nothing_from_verl(tokenizer):
    between = tokenizer.decode(as_others_play(tokenizer, ["", ""], [ROW["context"]]), skip_special_tokens=True)
    ids = as_others_play(tokenizer, [RIGHT[0], f"THINK b</think>London{between}</think>Paris"], [ROW["context"]])
    assert verl(tokenizer, ids)["task_score"] == verl(tokenizer, ids, turns=2)["task_score"] == -1


def test_the_episode_ends_with_its_second_turn(tokenizer):
    script = [RIGHT[0], *RIGHT]
    ids = as_others_play(tokenizer, script, [ROW["context"]] * 2)
    assert verl(tokenizer, ids, turns=3)["score"] == our_reward(tokenizer, ROW, script).value
    assert not verl(tokenizer, ids)["forbidden"]
    with pytest.raises(UserError, match="max_tool_calling_iterations=1"):
        trl(tokenizer, ids, completion=[{"role": role} for role in ["assistant", "tool"] * 2 + ["assistant"]])


def test_tool_text_that_was_shortened_is_refused(tokenizer):
    with pytest.raises(UserError, match="max_tool_response_length"):
        verl(tokenizer, as_others_play(tokenizer, RIGHT, ["Summary: London...(truncated)...Paris"]))
    whole = as_others_play(tokenizer, RIGHT, [ROW["context"]])
    with pytest.raises(UserError, match="does not begin with"):
        trl(tokenizer, whole[: len(spelled(tokenizer, RIGHT[0])) + 30])


def test_the_batch_form(tokenizer):
    batch = [as_others_play(tokenizer, script, [ROW["context"]]) for script, _ in list(SCRIPTS.values())[:4]]
    scores = rewards.verl_selectbench(
        data_sources=["selectbench"] * 4,
        solution_strs=tokenizer.batch_decode(batch, skip_special_tokens=True),
        ground_truths=[ROW] * 4,
        extra_infos=[{}] * 4,
        tokenizer=tokenizer.name_or_path,
        response_length=4096,
        **LENGTHS,
    )
    assert scores == [verl(tokenizer, ids) for ids in batch]


def test_rows_keep_every_label_through_arrow(tokenizer, tmp_path):
    write_jsonl(split := tmp_path / "train.jsonl", [BARE, ROW])
    columns = pyarrow.Table.from_pylist(rewards.trl_rows("selectbench", split, system_prompt="Go.")).to_pydict()
    assert columns.pop("prompt")[1] == [
        {"role": "system", "content": "Go."},
        {"role": "user", "content": ROW["question"]},
    ]
    ids = [as_others_play(tokenizer, [RIGHT[0], "THINK b</think>Ada ZX-9"], [row["context"]]) for row in (BARE, ROW)]
    assert rewards.TrlSelectBench(tokenizer)(completion_ids=ids, **columns) == [1, -1]

    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rewards.verl_rows("selectbench", split)), tmp_path / "v")
    stored = pyarrow.parquet.read_table(tmp_path / "v").to_pylist()
    truths = [json.loads(row["reward_model"]["ground_truth"]) for row in stored]
    assert list(map(TASK.example, truths)) == [TASK.example(BARE), TASK.example(ROW)]

    async def call(tool, create_kwargs):
        instance, _ = await tool.create(create_kwargs=create_kwargs)
        return (await tool.execute(instance, {"query": "Ada"}, agent_data=None))[0].text

    given = stored[1]["extra_info"]["tools_kwargs"]["selectbench_search"]
    assert asyncio.run(call(rewards.VerlSearch({}, None), **given)) == ROW["context"]


def test_the_tool_gives_the_context_once_an_episode():
    tool = rewards.TrlSearch()
    for _ in range(2):
        tool.reset(**ROW, prompt=[])
        with pytest.raises(ValueError, match="non-empty"):
            tool.selectbench_search(" ")
        assert [tool.selectbench_search("Ada") for _ in range(2)] == [ROW["context"], "Same result as above."]


def test_mistakes_are_named(tokenizer, tmp_path):
    write_jsonl(split := tmp_path / "train.jsonl", [ROW, {**BARE, "answers": []}])
    ids = spelled(tokenizer, "Paris")
    for mistake, message in [
        (lambda: rewards.trl_rows("selectbench", split), "line 2: answers is empty"),
        (lambda: rewards.verl_rows("select", split), "selectbench or cseg"),
        (lambda: trl(tokenizer, ids, matchr="paper"), "unknown option 'matchr'"),
        (lambda: trl(tokenizer, ids, {"question": "Who?"}), "no context column"),
        (lambda: trl(tokenizer, ids, {**ROW, "answers": None}), "row with id 'q': answers"),
        (lambda: trl(tmp_path, ids), "does not load"),
        (lambda: verl(tokenizer, ids, "Paris"), "ground_truth must be a whole row"),
        (lambda: rewards.verl_selectbench("selectbench", "Paris", ROW), "needs tokenizer and response_length"),
    ]:
        with pytest.raises(UserError, match=message):
            mistake()
