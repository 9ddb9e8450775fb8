import json
from contextlib import closing

import jax
import numpy as np
import pytest
import tensorstore
from tiny import tiny_model
from toy import Toy, fit, flat, metrics, objective, rows, stage, untimed

from jaxrl_select.engine.scoring import Readout
from jaxrl_select.errors import UserError
from jaxrl_select.tasks.protocol import Reward
from jaxrl_select.train.checkpoints import Checkpoints
from jaxrl_select.train.losses import cross_entropy
from jaxrl_select.train.objective import Batch
from jaxrl_select.train.trainer import Trainer


class OneBatch:
    def __init__(self, loss=cross_entropy):
        self.loss = loss

    def batch(self, model, cursor):
        return Batch([Readout.predicting(list(range(3, 30)), np.arange(27) > 0)], self.loss, cursor, {})


def saved_steps(folder):
    return sorted(int(path.name) for path in (folder / "checkpoints").iterdir() if path.name.isdigit())


def test_a_run_leaves_metrics_events_rollouts_and_only_its_latest_checkpoints(tmp_path, capsys):
    log = fit(tiny_model("llama"), objective(), tmp_path, stage(steps=5), checkpoint_every=2, validate_every=3)

    assert [row["step"] for row in log] == [0, 1, 2, 3, 4, 5]
    assert [row["step"] for row in log if "validation/reward" in row] == [0, 3, 5]
    wanted = {"reward", "reward/first", "kept_share", "entropy", "clip_fraction", "grad_norm", "sampler_gap"}
    assert wanted | {"reply_tokens", "time/batch_s", "time/gradient_s", "time/optimiser_s"} <= log[1].keys()
    assert [row["learning_rate"] for row in log[1:4]] == [5e-4, 1e-3, 1e-3]
    assert saved_steps(tmp_path) == [4, 5]
    assert b"kept_share" in next((tmp_path / "tensorboard" / "train").glob("events*")).read_bytes()
    samples = [json.loads(line) for line in (tmp_path / "rollouts" / "step_000005.jsonl").read_text().splitlines()]
    assert len(samples) == 8 and all(row["kept"] and len(row["transcript"]) == 4 for row in samples)
    assert "train 5/5" in (shown := capsys.readouterr().err) and "left" in shown


def test_resuming_at_any_step_neither_skips_nor_repeats(tmp_path):
    def half_informative():
        return Toy(lambda row, ids: Reward(ids[0], ids[0]) if row["id"] % 2 else Reward(0, 0))

    whole, task = tiny_model("llama"), half_informative()
    expected = fit(whole, objective(task), tmp_path / "whole", stage(steps=6), validate_every=0)
    stops = np.cumsum([row["groups"] for row in expected])[:-1] % 6
    assert 0 in stops and stops.any(), "the stops must fall both inside epochs and between them"

    again = half_informative()
    for steps in range(1, 7):
        model = tiny_model("llama", seed=0 if steps == 1 else 9)  # later weights can only come from the checkpoint
        log = fit(model, objective(again), tmp_path / "parts", stage(steps=steps))
    assert again.seen == task.seen and untimed(log) == untimed(expected)
    assert flat(model.params).tobytes() == flat(whole.params).tobytes()


def test_rows_logged_after_the_last_checkpoint_are_replaced(tmp_path):
    earlier = {"stage": "warm_start", "step": 7}
    (tmp_path / "metrics.jsonl").write_text(json.dumps(earlier) + '\n{"stage": "train", "step": 0, "stale": 1}\n')
    fit(tiny_model("llama"), OneBatch(), tmp_path, stage(steps=2))
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"stage": "train", "step": 3, "stale": 1}\n{"stage": "tra')
    log = fit(tiny_model("llama"), OneBatch(), tmp_path, stage(steps=3))
    assert log[0] == earlier and [row["step"] for row in log[1:]] == [1, 2, 3]
    assert not any("stale" in row for row in log)


def test_tiny_steps_in_bfloat16_follow_float32_across_a_resume(tmp_path):
    start, changes = flat(tiny_model("llama").params), []
    for dtype, stops in (("float32", [100]), ("bfloat16", [40, 100])):
        for steps in stops:
            model, settings = tiny_model("llama", dtype=dtype), stage(steps=steps, learning_rate=5e-7, warmup_steps=0)
            fit(model, OneBatch(), tmp_path / dtype, settings, checkpoint_every=100)
        changes.append(flat(model.params) - start)
    assert np.median(np.abs(changes[0])) == pytest.approx(100 * 5e-7, rel=0.1)
    assert np.median(np.abs(changes[1] - changes[0])) < 1e-6 and np.corrcoef(changes)[0, 1] > 0.97


@pytest.mark.parametrize("score", [0.0, 1.0])
def test_a_run_that_learns_nothing_stops_with_the_reason_and_can_go_on(tmp_path, score):
    flat_task = Toy(lambda row, ids: Reward(score, score))
    with pytest.raises(UserError, match=rf"stopped at step 3.*scored {score:g}"):
        fit(tiny_model("llama"), objective(flat_task, rows(99), max_rounds=2), tmp_path, stage(steps=5))
    assert saved_steps(tmp_path) == [3]

    log = fit(tiny_model("llama"), objective(task := Toy(), rows(99), max_rounds=2), tmp_path, stage(steps=5))
    assert [row["updates"] for row in log] == [0, 0, 0, 1, 2] and not set(task.seen) & set(flat_task.seen)


def test_a_run_whose_gradients_are_never_finite_is_an_error_and_its_weights_are_whole(tmp_path):
    def broken(config, params, hidden, data):
        return cross_entropy(config, params, hidden, data)[0] * np.nan, {}

    model = tiny_model("llama")
    with pytest.raises(UserError, match=r"none of the 2 step.*not finite"):
        fit(model, OneBatch(broken), tmp_path, stage(steps=2))
    assert np.array_equal(flat(model.params), flat(tiny_model("llama").params))
    assert [(row["grad_norm"], row["skipped_updates"]) for row in metrics(tmp_path)] == [(None, 1)] * 2


def test_a_checkpoint_from_eight_devices_restores_on_one_and_two(tmp_path):
    trainer = Trainer.start(tiny_model("hybrid", mesh=(2, 2, 2)), stage())
    grads = tiny_model("hybrid", mesh=(2, 2, 2), seed=1).params
    trainer.model.params, _ = trainer.optimiser.apply(trainer.model.params, grads, 1)
    trainer.step, trainer.cursor = 4, {"position": 11, "kept_share": 1 / 3}
    with closing(Checkpoints(tmp_path, keep=1)) as checkpoints:
        checkpoints.save(trainer)

    def state(t):
        return flat((t.model.params, t.optimiser.mean, t.optimiser.variance)).tobytes(), t.optimiser.updates, t.cursor

    for mesh in ((1, 1, 1), (1, 2, 1)):
        other = Trainer.start(tiny_model("hybrid", mesh=mesh, seed=2), stage())
        layout = jax.tree.map(lambda x: x.sharding, other.model.params)
        with closing(Checkpoints(tmp_path)) as checkpoints:
            checkpoints.restore(other)
        assert state(other) == state(trainer) and other.step == 4
        assert jax.tree.map(lambda x: x.sharding, other.model.params) == layout


@pytest.mark.parametrize("steps", [2, 3], ids=["the last save", "an earlier save"])
def test_a_save_that_fails_in_the_background_is_an_error_and_spares_the_last_good_one(tmp_path, monkeypatch, steps):
    fit(tiny_model("llama"), OneBatch(), tmp_path, stage(steps=1), keep_checkpoints=1)

    def full(*args, **kwargs):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"cannot save to .*No space left"):
        patch.setattr(
            tensorstore, "open", lambda *a, real=tensorstore.open, **k: (full if k.get("create") else real)(*a, **k)
        )
        fit(tiny_model("llama"), OneBatch(), tmp_path, stage(steps=steps), keep_checkpoints=1, checkpoint_every=1)
    assert saved_steps(tmp_path) == [1]
    assert fit(tiny_model("llama"), OneBatch(), tmp_path, stage(steps=3))[-1]["updates"] == 3


def test_a_damaged_checkpoint_is_named(tmp_path):
    fit(tiny_model("llama"), OneBatch(), tmp_path, stage(steps=1))
    for path in (tmp_path / "checkpoints").rglob("d/*"):
        path.write_bytes(b"")
    with pytest.raises(UserError, match="cannot read the checkpoints in"):
        fit(tiny_model("llama"), OneBatch(), tmp_path, stage(steps=2))


def test_compiling_dies_down_over_steps_of_varied_lengths(tmp_path, caplog):
    task, counts = Toy(stop_ids=range(0, 96, 8)), []
    varied = objective(task, rows(64, prompt=(10, 60), tool=(5, 60)), turn=24)

    class Counting:
        validate = varied.validate

        def batch(self, model, cursor):
            counts.append(sum(record.getMessage().startswith("Compiling") for record in caplog.records))
            return varied.batch(model, cursor)

    with jax.log_compiles():
        log = fit(tiny_model("qwen2"), Counting(), tmp_path, stage(steps=21, learning_rate=1e-5), validate_every=2)
    new = np.diff(counts)
    assert len({row["tokens"] for row in log[1:]}) > 15 and counts[0] > 0
    assert np.count_nonzero(new[10:]) <= 3 and new[10:].sum() <= counts[10] / 10
