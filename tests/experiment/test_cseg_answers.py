"""The answer policy's configs, its rows, and what is refused before anything is compiled."""

import itertools
import json

import pytest
from cseg_samples import trajectory
from scripted import ScriptedServer

from jaxrl_select.configs import smoke
from jaxrl_select.data.records import write_jsonl
from jaxrl_select.errors import UserError
from jaxrl_select.experiment import scratch
from jaxrl_select.experiment.loading import load_config
from jaxrl_select.experiment.models import Runtime
from jaxrl_select.experiment.studies.choosing import study_of
from jaxrl_select.experiment.workdir import Workdir

RULES = {"rewards.cseg.model": "rules"}
FEW = {"cseg.policy_size": "10", "cseg.policy_test_size": "4", "cseg.warm_start_size": "36"}
VERDICT = json.dumps({"verdict": "fail", "reason": "So."})


@pytest.mark.parametrize(("name", "model"), [("cseg_policy", "Qwen/Qwen3-8B"), ("cseg_policy_4b", "Qwen/Qwen3-4B")])
def test_the_paper_s_values(name, model):
    c = load_config(name, RULES)
    assert (c.model, c.task.name, c.task.layout, c.episode.thinking) == (model, "cseg_answers", "web_doc", True)
    assert (c.train.objective, c.train.steps, c.train.batch, c.dapo.group) == ("dapo", 200, 64, 8)
    assert (c.train.learning_rate, c.train.schedule, c.train.warmup_steps) == (1e-6, "constant", 0)
    assert (c.dapo.temperature, c.dapo.top_p, c.dapo.top_k, c.dapo.kl) == (1, 1, 0, 1e-3)
    assert (c.dapo.clip_low, c.dapo.clip_high, c.dapo.dynamic_sampling) == (0.2, 0.2, False)
    assert (c.episode.max_prompt_tokens, c.episode.max_reply_tokens) == (28_672, 8192)
    assert (c.audit.temperature, c.audit.top_p, c.audit.top_k, c.logging.validate_every) == (0.7, 0.8, 20, 25)
    assert (c.rewards.cseg.weight, c.rewards.outcome.weight, c.warm_start.steps) == (1, 0, 0)


def test_the_small_config_imitates_one_epoch_and_has_one_reward():
    c = load_config("cseg_policy_small", {"rewards.cseg.model": "folder"})
    assert c.warm_start.steps * c.warm_start.batch == c.cseg["warm_start_size"] and c.cseg["documents"] >= 6
    assert (c.audit.model, c.rewards.outcome.weight, c.rewards.own_parts) == ("rules", 0, {})


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("cseg_policy_small", {}, "name the grader with --config.rewards.cseg.model"),
        ("cseg_policy", {"rewards.cseg.weight": "0"}, "every weight is 0"),
        ("cseg_policy", {**RULES, "task.name": "selectbench"}, "the task cseg_answers"),
        ("smoke", {"rewards.own.weight": "1", "train.objective": "sft"}, "uses no reward"),
        ("smoke", {"rewards.own.weight": "1", "rewards.outcome.weight": "0", "judge.model": "m"}, "weight is 0"),
    ],
)
def test_rewards_that_could_not_act_are_refused(name, changes, message):
    with pytest.raises(UserError, match=message):
        load_config(name, changes)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scratch") / "model"
    scratch.make_model(smoke.get_config().scratch.to_dict(), ["When did the bridge open?"] * 3, 0, folder)
    return folder


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def gathered(changes):
        any_grader = {"rewards.cseg.dtype": "float32", "episode.max_prompt_tokens": "4096"}
        experiment = load_config("cseg_policy_small", RULES | FEW | any_grader | changes)
        found = study_of(experiment, Workdir(tmp_path), Runtime.everywhere("float32"))
        found.gather(tmp_path / "data")
        return found

    return gathered


@pytest.fixture
def logs(tmp_path):
    """Two answers to each of 20 questions, without ids."""
    rows = [{**trajectory(type_, pool).row(), "id": None} for pool in range(20) for type_ in ("L1_fail", "L2_fail")]
    write_jsonl(tmp_path / "logs.jsonl", rows)
    return {"data.train": str(tmp_path / "logs.jsonl")}


def test_the_reward_s_grader_may_judge_only_if_the_user_insists(study, model):
    with pytest.raises(UserError, match="same grader"):
        study({}).check(model)
    assert study({"audit.same_grader": "true"}).check(model)["grader"]


def test_a_grader_is_the_same_at_another_address_or_with_other_settings(study, model):
    def inputs(server, **changes):
        return study({"rewards.cseg.model": server.url, "rewards.cseg.served_model": "a", **changes}).check(model)

    with ScriptedServer(lambda body: VERDICT) as one, ScriptedServer(lambda body: VERDICT) as other:
        assert inputs(one) == inputs(other) != inputs(other, **{"rewards.cseg.served_model": "b"})
        with pytest.raises(UserError, match="same grader"):
            inputs(one, **{"audit.model": other.url, "audit.served_model": "a", "audit.max_reply_tokens": "99"})


def test_a_grader_that_gives_no_label_is_found_at_once(study, model):
    with ScriptedServer(lambda body: "No.") as server, pytest.raises(UserError, match="no label to a trial answer"):
        keys = {"model": server.url, "served_model": "a", "retries": "0"}
        study({f"rewards.cseg.{key}": value for key, value in keys.items()}).check(model)


def test_a_weight_of_0_loads_nothing(study, model):
    idle = {"rewards.cseg.model": "/no/such", "rewards.cseg.weight": "0", "rewards.own.function": "/no/such.py:f"}
    inputs = study({**idle, "rewards.outcome.weight": "1"}).check(model)
    assert inputs["grader"] is None and inputs["reward"] is None
    with pytest.raises(UserError, match=r"rewards\.own\.function must be FILE\.py:NAME"):
        study({**idle, "rewards.own.weight": "1"}).check(model)


def test_a_pool_s_answers_are_imitated_together(study, model):
    found = study({"audit.model": ""})
    found.check(model)
    readouts = found.supervised(36).batch(None, {}).readouts
    spell = found.setup.chat.spell
    prompts = [spell(list(readout.tokens)).rpartition("assistant")[0] for readout in readouts]
    changes = sum(one != other for one, other in itertools.pairwise(prompts))
    assert changes == len(set(prompts)) - 1 < 12


def test_a_user_s_logs_are_divided_by_question(study, logs):
    examples = study(logs).examples
    train, validation, test = ({row["question"] for row in examples.rows(s)} for s in ("train", "validation", "test"))
    assert (len(train), len(validation), len(test), len(train | validation | test)) == (16, 2, 2, 20)
    assert examples.rows("warm_start") == examples.train and len(examples.train) == 32


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, r"logs.jsonl, line \d+: rewards.cseg.model is rules, which needs a pool from the seeded writer"),
        ({"rewards.outcome.weight": "1"}, r"logs.jsonl, line \d+: has no reference answer"),
        ({"episode.max_prompt_tokens": "9"}, r"logs.jsonl, line \d+: its prompt has"),
    ],
)
def test_logs_that_a_reward_cannot_serve_are_refused_by_their_line(study, model, logs, changes, message):
    with pytest.raises(UserError, match=message):
        study(logs | changes).check(model)


def test_a_test_question_that_is_trained_on_is_refused(study, logs):
    with pytest.raises(UserError, match="line 1: its question is also trained on"):
        study({**logs, "data.test": logs["data.train"]})
