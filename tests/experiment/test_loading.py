import dataclasses

import pytest

from jaxrl_select.engine.settings import EngineSettings
from jaxrl_select.errors import UserError
from jaxrl_select.experiment.loading import load_config, load_task


def test_the_paper_s_config_has_the_paper_s_values():
    c = load_config("selectbench_dapo_rule")
    assert (c.model, c.revision[:8], c.dtype) == ("Qwen/Qwen3.5-4B", "851bf6e8", "bfloat16")
    assert (c.train.steps, c.train.batch, c.dapo.group, c.warm_start.steps) == (130, 9, 8, 0)
    assert (c.train.learning_rate, c.train.weight_decay, c.train.warmup_steps) == (5e-7, 0.1, 10)
    assert (c.train.max_grad_norm, c.dapo.clip_low, c.dapo.clip_high, c.dapo.updates_per_batch) == (1, 0.2, 0.28, 1)
    assert (c.dapo.temperature, c.dapo.top_p, c.dapo.top_k, c.logging.validate_every) == (1, 1, 0, 10)
    assert (c.episode.max_prompt_tokens, c.episode.max_reply_tokens) == (768, 3072)
    assert (c.data.train_size, c.data.test_size, c.data.seed) == (1300, 325, 42)
    task = load_task(c.task)
    assert (task.matcher, task.length_free, task.length_limit) == ("paper", 768, 1024)


def test_the_judged_config_differs_from_the_rule_s_as_the_paper_says():
    c, rule = load_config("selectbench_dapo_judge"), load_config("selectbench_dapo_rule")
    assert (c.train.batch, c.judge.served_model, c.judge.max_tokens) == (8, "deepseek-v4-flash", 4096)
    assert c.judge.extra_body == {"thinking": {"type": "disabled"}} and c.judge.hold == "json"
    assert c.model_copy(update={"judge": rule.judge, "train": rule.train}) == rule


def test_overrides_take_the_type_of_their_key():
    changes = {"train.learning_rate": "1", "data.train": "12", "engine.remat": "true", "episode.thinking": "False"}
    c = load_config("quickstart", {**changes, "task.matcher": "paper", "train.steps": "7"})
    assert (c.train.learning_rate, c.data.train, c.engine.remat, c.episode.thinking) == (1.0, "12", True, False)
    assert c.train.steps == 7 and load_task(c.task).matcher == "paper"
    assert c.engine.model_dump().keys() == {field.name for field in dataclasses.fields(EngineSettings)}


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("train.step", "3", "no key train.step; did you mean train.steps"),
        ("train", "3", "no key train"),
        ("train.steps", "many", "train.steps=many"),
        ("train.steps", "", "train.steps="),
        ("train.steps", "2.5", "train.steps"),
        ("train.steps", "-1", "train.steps"),
        ("train.learning_rate", "1e999", "train.learning_rate"),
        ("dapo.group", "1", "dapo.group"),
        ("dapo.temperature", "0", "dapo.temperature"),
        ("dtype", "float16", "dtype"),
        ("model", "", "model is not set"),
        ("data.test", "dev.json", "needs data.train"),
        ("task.matcher", "exact", "exact"),
        ("task.length_free", "'long'", "do not fit selectbench"),
        ("task.name", "cseg", "neither selectbench nor"),
    ],
)
def test_a_bad_override_is_named(key, value, message):
    with pytest.raises(UserError, match=message):
        load_task(load_config("smoke", {key: value}).task)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("config.train.stpes = 3", "train.stpes"),
        ("config.train.steps = 1 / 0", r"mine.py, line 4: ZeroDivisionError"),
        ("config.train.steps = = 1", r"mine.py.*SyntaxError.*line 4"),
        ("config = {}", "must return an ml_collections.ConfigDict"),
        ("config.task.mather = 'paper'", "mather"),
    ],
)
def test_a_mistake_in_a_config_file_is_named(tmp_path, line, message):
    text = f"from jaxrl_select.configs import smoke\ndef get_config():\n config = smoke.get_config()\n {line}\n"
    (tmp_path / "mine.py").write_text(text + " return config\n")
    with pytest.raises(UserError, match=message):
        load_task(load_config(str(tmp_path / "mine.py")).task)


def test_an_unknown_config_is_answered_with_those_that_exist():
    with pytest.raises(UserError, match=r"quickstart.*smoke"):
        load_config("quick")
