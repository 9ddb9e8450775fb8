import itertools

import numpy as np
import pytest
from scripted import Raw, ScriptedServer
from tiny import tiny_model
from toy import Toy, fit, flat, low_ids, metrics, objective, stage

from jaxrl_select.chat.endpoint import Endpoint
from jaxrl_select.chat.local import Episode
from jaxrl_select.chat.settings import RespondentSettings
from jaxrl_select.chat.types import ToolCall, Turn
from jaxrl_select.errors import Outage
from jaxrl_select.handle import Model
from jaxrl_select.tasks.selectbench import SelectBench
from jaxrl_select.tasks.selectbench.judge import Judge
from jaxrl_select.train.rollouts import Group


def test_a_failed_judge_call_leaves_the_others_advantages_as_if_it_were_absent():
    task, search = SelectBench(), Turn("", (ToolCall("selectbench_search", {"query": "q"}),))
    example = task.example({"id": "a", "question": "Who?", "context": "Ada.", "answers": ["Ada"]})

    def reply(body):
        score = body["messages"][-1]["content"].split("\n")[-2:][0]
        return Raw(500) if score == "fails" else f'{{"reason": "", "score": {score}}}'

    def advantages(*replies):
        pending = [judge.reward(example, [search, Turn(text)]) for text in replies]
        return [r.advantage for r in Group({}, [Episode()] * len(replies), [wait() for wait in pending]).rollouts]

    with ScriptedServer(reply) as server:
        judge = Judge(task, Endpoint(RespondentSettings(model=server.url, retries=0, requests_per_second=1e4)), 64)
        failed, *others = advantages("fails", "1", "0", "-1", "1")
        assert failed == 0 and others == pytest.approx(advantages("1", "0", "-1", "1")) and others[1] < 0


def test_rewards_are_begun_while_others_are_sampled_and_awaited_afterwards(monkeypatch):
    model, begun, awaited = tiny_model("llama", slots=4), [], []
    sampler = model.sampler()
    monkeypatch.setattr(Model, "sampler", lambda self: sampler)

    def later(row, ids):
        begun.append(sampler.steps)
        return lambda: awaited.append(sampler.steps) or low_ids(row, ids)

    batch = objective(Toy(later), dynamic_sampling=False).batch(model, {})
    assert min(begun) < min(awaited) == sampler.steps and len(awaited) == 8
    assert batch.groups == objective(dynamic_sampling=False).batch(model, {}).groups


@pytest.mark.parametrize(("calls", "step"), [(13, 1), (19, 2)], ids=["while sampling", "while validating"])
def test_an_outage_stops_with_a_checkpoint_from_which_the_run_goes_on_unchanged(tmp_path, calls, step):
    count = itertools.count()

    def failing(row, ids):
        if next(count) == calls:
            raise Outage("it is down")
        return low_ids(row, ids)

    def run(folder, judge):
        model = tiny_model("llama")
        fit(model, objective(Toy(judge), dynamic_sampling=False), tmp_path / folder, stage(steps=3), validate_every=2)
        return flat(model.params)

    with pytest.raises(Outage, match=f"after step {step}: it is down"):
        run("stopped", failing)
    assert (tmp_path / f"stopped/checkpoints/{step}").is_dir()
    np.testing.assert_array_equal(run("stopped", low_ids), run("whole", low_ids))
    assert [row["step"] for row in metrics(tmp_path / "stopped")] == [0, 1, 2, 3]
