"""scripts/trl_grpo.py, in the real GRPOTrainer. The model is random, so its turns are scripted."""

import runpy
from pathlib import Path

import pytest
from bridged import ROWS, SCRIPTS, play, spelled
from transformers import AutoConfig, AutoModelForCausalLM

from jaxrl_select.data.records import write_jsonl
from jaxrl_select.tasks.cseg.hierarchy import TYPE_LABELS
from jaxrl_select.tasks.selectbench import SelectBench

pytestmark = pytest.mark.slow


@pytest.fixture
def make_trainer(tokenizer_with, tmp_path):
    trl = pytest.importorskip("trl")
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/trl_grpo.py"))

    def make(template, *flags):
        tokenizer = tokenizer_with((Path(trl.__file__).parent / f"chat_templates/{template}.jinja").read_text())
        shape = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "head_dim": 8}
        heads = {"num_attention_heads": 1, "num_key_value_heads": 1}
        config = AutoConfig.for_model("qwen3", vocab_size=len(tokenizer), **shape, **heads)
        AutoModelForCausalLM.from_config(config).save_pretrained(tokenizer.name_or_path)
        common = ["--model", tokenizer.name_or_path, "--out", tmp_path / "out", "--learning-rate", 1e-2]
        return script["make_trainer"](script["flags"]([str(word) for word in (*flags, *common)]))

    return make


def train(trainer, generate=None):
    """The rewards of each step, and whether the weights moved."""
    given, calculate = [], trainer._calculate_rewards
    trainer._calculate_rewards = lambda *batch: given.append(calculate(*batch)) or given[-1]
    if generate:
        trainer._generate_single_turn = lambda prompt_ids, *_, **__: (generate(prompt_ids), None, None)
    before = trainer.model.lm_head.weight.detach().clone()
    trainer.train()
    return [step[:, 0].tolist() for step in given], not before.equal(trainer.model.lm_head.weight)


@pytest.mark.parametrize("template", ["qwen3", "qwen3_5_think"])
def test_selectbench_through_trls_tool_loop(make_trainer, tmp_path, template):
    write_jsonl(split := tmp_path / "train.jsonl", ROWS[1:])
    scripts = [script for script, _ in SCRIPTS.values()]
    trainer = make_trainer(template, "selectbench", split, "--steps", 1, "--prompts", 1, "--group", len(scripts))
    tokenizer, task = trainer.processing_class, SelectBench()
    rounds = iter([spelled(tokenizer, script[turn]) for script in scripts if len(script) > turn] for turn in (0, 1))

    given, moved = train(trainer, lambda prompts: next(rounds))
    ours = [task.reward(*play(task, tokenizer, ROWS[1], script)[:2]) for script in scripts]
    assert given == [[reward.value for reward in ours]] and moved
    logged, tokens = trainer.state.log_history[0], [reward.parts["generated_tokens"] for reward in ours]
    assert logged["selectbench/generated_tokens"] == pytest.approx(sum(tokens) / len(tokens))
    assert "rewards/selectbench/mean" in logged


def test_cseg_on_a_frozen_prefix(make_trainer, answered, tmp_path):
    row = next(row for row in answered if row["type"] == "L6_fail_conflict")
    write_jsonl(split := tmp_path / "train.jsonl", [row])
    trainer = make_trainer("qwen3", "cseg", split, "--steps", 2, "--prompts", 1, "--group", 2)
    replies = [spelled(trainer.processing_class, f"THINK a</think>{answer}") for answer in (row["answer"], "No.")]
    given, moved = train(trainer, lambda prompts: [list(ids) for ids in replies])
    assert given == [pytest.approx([(TYPE_LABELS[row["type"]] - 1) / 6, 0])] * 2 and moved


def test_the_models_own_samples_are_scored(make_trainer, prepared):
    shape = ("--steps", 1, "--prompts", 2, "--group", 2, "--max-completion-length", 8)
    trainer = make_trainer("qwen3", "cseg", prepared / "policy_train.jsonl", "--layout", "lines", *shape)
    assert train(trainer)[0] == [[0] * 4] and trainer.state.log_history[0]["cseg/label"] == 1
