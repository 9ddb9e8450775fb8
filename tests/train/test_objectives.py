import dataclasses
import itertools

import jax.numpy as jnp
import numpy as np
import pytest
from tiny import tiny_model
from toy import Toy, flat, objective, rows, stage

from jaxrl_select.engine import scoring
from jaxrl_select.errors import UserError
from jaxrl_select.tasks.protocol import Reward
from jaxrl_select.train.reference import Reference
from jaxrl_select.train.supervised import Supervised
from jaxrl_select.train.trainer import Trainer


def cycling(*rewards):
    rewards = itertools.cycle(rewards)
    return Toy(lambda row, ids: next(rewards))


def plain(*values):
    return [None if value is None else Reward(value, value) for value in values]


def advantages(batch):
    return [float(readout.data["advantage"][0]) for readout in batch.readouts]


def test_the_gradient_is_that_of_advantage_times_log_probability_over_the_model_s_tokens():
    model = tiny_model("llama")
    batch = objective(cycling(*plain(1, 0, 0, 0))).batch(model, {})
    assert advantages(batch) == pytest.approx([1.5, -0.5, -0.5, -0.5] * 2, abs=1e-5)
    assert all(readout.positions.tolist() == [5, 6, 11, 12] for readout in batch.readouts)

    def reinforce(config, params, hidden, data):
        logprob = scoring.LogProbabilities()(config, params, hidden, data)
        return -(data["advantage"] * logprob).sum(where=data["mask"]), {}

    got, expected = (
        flat(scoring.gradient(model.config, model.params, batch.readouts, loss, model.settings)[0])
        for loss in (batch.loss, reinforce)
    )
    assert np.abs(expected).max() > 0.1
    np.testing.assert_allclose(got, expected, atol=1e-5)


@pytest.mark.parametrize("rule", [{}, {"top_k": 20}])
def test_the_kl_loss_adds_the_k3_estimate_against_the_reference_in_value_and_gradient(rule):
    model, frozen = tiny_model("llama"), tiny_model("llama", seed=1)
    batch = objective(cycling(*plain(1, 0, 0, 0)), kl=0.3, reference=Reference(frozen), **rule).batch(model, {})

    def gradient(readouts, loss):
        grads, sums = scoring.gradient(model.config, model.params, readouts, loss, model.settings)
        return flat(grads), sums

    def weighted(config, params, hidden, data):
        return (data["weight"] * scoring.LogProbabilities()(config, params, hidden, data)).sum(where=data["mask"]), {}

    k3, slopes = 0.0, []
    for readout in batch.readouts:  # one at a time, through the public log-probabilities
        ours, theirs = (each.logprobs([readout.tokens])[0][readout.positions] for each in (model, frozen))
        k3 += np.sum(np.exp(theirs - ours) - (theirs - ours) - 1)
        slopes.append(dataclasses.replace(readout, data={**readout.data, "weight": 1 - np.exp(theirs - ours)}))
    got, sums = gradient(batch.readouts, batch.loss)
    without, plain_sums = gradient(batch.readouts, dataclasses.replace(batch.loss, kl=0.0))
    assert k3 > 1 and sums["kl"] == pytest.approx(k3, rel=1e-4) and "kl" not in plain_sums
    assert sums["loss"] == pytest.approx(plain_sums["loss"] + 0.3 * k3, rel=1e-4)
    np.testing.assert_allclose(got, without + 0.3 * gradient(slopes, weighted)[0], atol=1e-4)


def test_a_reference_in_bfloat16_starts_equal_to_the_policy_and_stays_behind():
    reference = Reference(tiny_model("llama", dtype="bfloat16"))
    assert reference.params["layers"][0]["mlp.up_proj.weight"].dtype == jnp.bfloat16
    trainer = Trainer.start(tiny_model("llama", dtype="bfloat16"), stage(learning_rate=1e-2))
    task = objective(cycling(*plain(1, 0, 0, 0)), kl=1e-3, reference=reference)
    first, second = (trainer.advance(task)[1]["kl"] for _ in range(2))
    assert first < 1e-6 and second > 1e-3


def test_training_raises_the_reward():
    trainer, task = Trainer.start(tiny_model("llama"), stage(learning_rate=1e-2)), objective()
    rewards = [trainer.advance(task)[1]["reward"] for _ in range(25)]
    assert np.mean(rewards[:3]) < 0.7 and np.mean(rewards[-5:]) > 0.85


@pytest.mark.parametrize("rule", [{}, {"temperature": 0.7, "top_p": 0.9, "top_k": 40}])
def test_sampler_and_trainer_agree_before_each_update(rule):
    trainer, task = Trainer.start(tiny_model("llama"), stage(learning_rate=1e-2)), objective(**rule)
    for _ in range(3):
        figures = trainer.advance(task)[1]
        assert figures["sampler_gap"] < 1e-5 and figures["clip_fraction"] == 0 and figures["grad_norm"] > 0


def test_later_updates_on_a_batch_are_clipped_against_the_policy_before_the_first():
    trainer = Trainer.start(tiny_model("llama"), stage(learning_rate=1e-2))
    figures = trainer.advance(objective(updates_per_batch=3))[1]
    assert figures["updates"] == 3 and figures["clip_fraction"] > 0.1 and figures["sampler_gap"] < 1e-5


@pytest.mark.parametrize("missing", [None, float("nan")])
def test_an_episode_without_a_reward_leaves_the_baseline_and_the_loss(missing):
    batch = objective(cycling(*plain(1, missing, 0, 0)), size=1).batch(tiny_model("llama"), {})
    assert advantages(batch) == pytest.approx([1.1547, -0.5774, -0.5774], abs=1e-4)
    assert batch.figures["missing_rewards"] == 1 and batch.figures["reward"] == pytest.approx(1 / 3)
    assert [row["reward"] for row in batch.groups[0]] == [1, None, 0, 0]


@pytest.mark.parametrize(
    "rewards",
    [plain(0), plain(1), plain(0.7), plain(None), [Reward(-0.1, 0), Reward(-0.5, 0)]],
    ids=["always 0", "always 1", "always 0.7", "never computed", "wrong at mixed lengths"],
)
def test_dynamic_sampling_that_cannot_fill_is_bounded_and_explained(rewards):
    batch = objective(cycling(*rewards), size=1, max_rounds=3).batch(tiny_model("llama"), {})
    assert not batch.readouts and batch.figures["rounds"] == 3 and batch.figures["groups"] <= 3 * 4
    assert batch.cursor["position"] == batch.figures["groups"]
    assert f"{batch.figures['groups']} groups" in batch.why_empty


def test_rare_informative_groups_are_found_in_fresh_prompts_and_the_rest_are_counted():
    alternate = itertools.cycle(plain(0, 1))
    task = Toy(lambda row, ids: next(alternate) if row["id"] % 20 == 0 else Reward(0, 0))
    sampling, model, cursor, kept = objective(task, rows(400)), tiny_model("llama"), {}, 0
    for _ in range(3):
        batch = sampling.batch(model, cursor)
        cursor, figures = batch.cursor, batch.figures
        assert figures["rounds"] <= 10 and len(batch.readouts) == 4 * figures["kept_groups"] <= 8
        assert figures["kept_groups"] + figures["surplus_groups"] == round(figures["kept_share"] * figures["groups"])
        assert all(row["id"] % 20 == 0 for group in batch.groups for row in group if row["kept"])
        kept += figures["kept_groups"]
    assert kept >= 4 and len(task.seen) == len(set(task.seen)) == cursor["position"]


def test_without_dynamic_sampling_every_group_is_kept():
    batch = objective(cycling(*plain(1, 1, 1, 1, 1, 0, 0, 0)), dynamic_sampling=False).batch(tiny_model("llama"), {})
    groups = sorted([advantages(batch)[:4], advantages(batch)[4:]])  # rewards are given in the order that episodes end
    assert groups == [[0, 0, 0, 0], pytest.approx([1.5, -0.5, -0.5, -0.5], abs=1e-5)]

    batch = objective(cycling(*plain(1)), dynamic_sampling=False).batch(tiny_model("llama"), {})
    assert not batch.readouts and "8 scored 1" in batch.why_empty and batch.figures["rounds"] == 1


def test_a_reward_of_the_wrong_type_is_named_and_a_part_may_be_absent():
    with pytest.raises(UserError, match=r"must return Reward.*not 1.0"):
        objective(cycling(1.0)).batch(tiny_model("llama"), {})
    task = cycling(Reward(1, 1, {"cited": None}), Reward(0, 0, {"cited": 1}))
    assert objective(task).batch(tiny_model("llama"), {}).figures["reward/cited"] == 1


def test_an_example_gets_other_episodes_at_another_step_or_seed():
    def first_turns(seed, position):
        sampling = objective(cycling(*plain(0, 1)), rows(1), size=1, seed=seed)
        return [r.tokens[6:8] for r in sampling.batch(tiny_model("llama"), {"position": position}).readouts]

    assert first_turns(0, 0) == first_turns(0, 0)
    assert first_turns(0, 1) != first_turns(0, 0) != first_turns(1, 0)


class Copying(Toy):
    """Demonstrates the tool text as the answer, for even ids only."""

    def demonstration(self, row):
        return None if row["id"] % 2 else [row]

    def encode(self, messages):
        prompt, answer = messages[0]["prompt"], messages[0]["tool"]
        return prompt + answer, [False] * len(prompt) + [True] * len(answer)


def test_fine_tuning_lowers_the_mean_loss_on_demonstrations_and_counts_examples_that_have_none():
    model, data = tiny_model("llama"), rows(6)
    sft = Supervised(Copying(), Copying(), data, data, size=3, seed=0)
    expected = -np.mean([each[5:] for each in model.logprobs([row["prompt"] + row["tool"] for row in data[::2]])])
    assert sft.validate(model)["loss"] == pytest.approx(expected, rel=1e-5)

    trainer = Trainer.start(model, stage(learning_rate=1e-2))
    steps = [trainer.advance(sft)[1] for _ in range(10)]
    assert steps[0]["loss"] == pytest.approx(expected, rel=1e-5) and sft.validate(model)["loss"] < expected / 2
    assert sum(step["skipped"] for step in steps) == trainer.cursor["position"] - 30 > 0
    with pytest.raises(UserError, match="nothing to imitate"):
        Supervised(Copying(), Copying(), data[1::2], [], size=3, seed=0)
