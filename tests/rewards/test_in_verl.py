"""verl's own loader, agent loops and reward managers, with a scripted model in place of its rollout server."""

import asyncio
import json
from types import SimpleNamespace

import numpy as np
import pytest
from bridged import LENGTHS, ROWS, SCRIPTS, our_reward, spelled

from jaxrl_select import rewards
from jaxrl_select.data.records import write_json, write_jsonl
from jaxrl_select.tasks.cseg.hierarchy import TYPE_LABELS

pytestmark = pytest.mark.slow


@pytest.fixture(params=[("Qwen3-4B", "qwen3", "hermes"), ("Qwen3.5-4B", "qwen3_5", "qwen3_coder")], ids=lambda p: p[0])
def verl(request, real_data, tokenizer_with, tmp_path):
    """A tokenizer, and a function from a row and a script to the score under each reward manager."""
    pytest.importorskip("verl")
    import torch
    from hydra import compose, initialize_config_module
    from verl import DataProto
    from verl.experimental.agent_loop import agent_loop, single_turn_agent_loop, tool_agent_loop
    from verl.tools.tool_registry import load_all_tools
    from verl.trainer.ppo.reward import get_custom_reward_fn, load_reward_manager
    from verl.workers.reward_manager import BatchRewardManager
    from verl.workers.rollout.replica import TokenOutput

    name, model_type, call_format = request.param
    template = json.loads((real_data / "qwen" / name / "tokenizer_config.json").read_text())["chat_template"]
    tokenizer = tokenizer_with(template)
    write_json(tools := tmp_path / "tools.json", rewards.VERL_TOOLS)

    def configure(function, options):
        reward, rollout = "reward.custom_reward_function", "actor_rollout_ref.rollout"
        given = {"tokenizer": "${actor_rollout_ref.model.path}", "response_length": "${data.max_response_length}"}
        turns = {"format": call_format, "max_assistant_turns": 2, "max_tool_response_length": 10**6}
        overrides = [
            *(f"actor_rollout_ref.model.path={tokenizer.name_or_path}", "data.max_response_length=4096"),
            *(f"{reward}.path=pkg://jaxrl_select.rewards", f"{reward}.name={function}", "data.max_prompt_length=30000"),
            *(f"+{reward}.reward_kwargs.{key}={value}" for key, value in (given | options).items()),
            *(f"{rollout}.multi_turn.{key}={value}" for key, value in turns.items()),
        ]
        with initialize_config_module("verl.trainer.config", version_base=None):
            return compose("ppo_trainer", overrides)

    async def episode(config, row, script):
        turns = iter(script)

        async def generate(**_):
            return TokenOutput(token_ids=spelled(tokenizer, next(turns)))

        searches = row["agent_name"] == "tool_agent"
        loop = (tool_agent_loop.ToolAgentLoop if searches else single_turn_agent_loop.SingleTurnAgentLoop)(
            *(agent_loop.DictConfigWrap(config), SimpleNamespace(generate=generate), tokenizer, None, None),
            *(agent_loop.DictConfigWrap(config.data), model_type),
            tools=agent_loop.ToolListWrap(load_all_tools(str(tools), None)),
        )
        output = await loop.run({}, raw_prompt=row["prompt"], tools_kwargs=row["extra_info"].get("tools_kwargs"))
        tensors = {"prompts": torch.tensor([output.prompt_ids]), "responses": torch.tensor([output.response_ids])}
        tensors["attention_mask"] = torch.ones(1, len(output.prompt_ids) + len(output.response_ids), dtype=int)
        scores = []
        for manager in ("dapo", "batch", "naive"):
            others = {key: np.array([row[key]]) for key in ("data_source", "reward_model")}
            others |= {"extra_info": np.array([{}]), "__num_turns__": np.array([output.num_turns])}
            data = DataProto.from_dict(tensors, others)
            if manager == "batch":
                scores.append(BatchRewardManager(tokenizer, 0, get_custom_reward_fn(config))(data).sum().item())
            else:
                config.reward.reward_manager.name = manager
                scores.append((await load_reward_manager(config, tokenizer).run_single(data))["reward_score"])
        return scores

    return tokenizer, configure, lambda *given: asyncio.run(episode(*given))


def through_parquet(rows, folder):
    from datasets import Dataset

    Dataset.from_list(rows).to_parquet(folder / "rows.parquet")
    return Dataset.from_parquet(str(folder / "rows.parquet"), cache_dir=str(folder))


def test_selectbench(verl, tmp_path):
    tokenizer, configure, scores = verl
    write_jsonl(split := tmp_path / "train.jsonl", ROWS)
    config = configure("verl_selectbench", LENGTHS)
    for stored, row in zip(ROWS, through_parquet(rewards.verl_rows("selectbench", split), tmp_path), strict=True):
        for script, _ in SCRIPTS.values():
            assert scores(config, row, script) == pytest.approx([our_reward(tokenizer, stored, script).value] * 3)


def test_cseg(verl, prepared, answered, tmp_path):
    _, configure, scores = verl
    config = configure("verl_cseg", {"grader.model": "rules"})
    rows = through_parquet(rewards.verl_rows("cseg", prepared / "policy_warm_start.jsonl"), tmp_path)
    for stored, row in zip(answered, rows, strict=True):
        wanted = (TYPE_LABELS[stored["type"]] - 1) / 6
        assert scores(config, row, [f"THINK a</think>{stored['answer']}"]) == pytest.approx([wanted] * 3)
