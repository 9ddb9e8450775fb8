"""Trains with TRL's GRPOTrainer on the SelectBench rules or a CSEG grader. It needs `torch` and `trl` 1.21.

    python scripts/trl_grpo.py selectbench data/selectbench/train.jsonl --model Qwen/Qwen3-4B --out runs/trl
    python scripts/trl_grpo.py cseg data/cseg/policy_train.jsonl --model Qwen/Qwen3-4B --grader rules --out runs/trl

SelectBench needs a model whose chat template has tools, which SmolLM2's has not.
"""

import argparse
import sys
from pathlib import Path

import torch
from datasets import Dataset
from transformers import AutoTokenizer
from trl import GRPOConfig, GRPOTrainer

from jaxrl_select import rewards
from jaxrl_select.errors import UserError


def flags(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=["selectbench", "cseg"])
    parser.add_argument("split", help="a file of a prepared folder")
    parser.add_argument("--model", required=True, help="the policy: a hub name or a folder")
    parser.add_argument("--out", required=True, type=Path, help="a new folder, for the trained model")
    parser.add_argument("--grader", help="for cseg: rules (the default), a classifier, a model or an endpoint")
    parser.add_argument("--layout", choices=["web_doc", "lines"], help="for cseg: of the pool (default: web_doc)")
    parser.add_argument("--thinking", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--learning-rate", type=float, default=1e-6)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--prompts", type=int, default=8, help="in a step")
    parser.add_argument("--group", type=int, default=8, help="completions of each prompt")
    parser.add_argument("--max-completion-length", type=int, default=8192, help="TRL counts the tool's text in it")
    args = parser.parse_args(argv)
    if args.benchmark != "cseg" and (args.grader or args.layout):
        parser.error("--grader and --layout are for cseg")
    if args.out.exists():
        parser.error(f"{args.out} exists; choose another folder")
    return args


def make_trainer(args):
    rows = rewards.trl_rows(args.benchmark, args.split, **({"layout": args.layout} if args.layout else {}))
    tokenizer = AutoTokenizer.from_pretrained(args.model, padding_side="left")
    if args.benchmark == "selectbench":
        reward, environment = rewards.TrlSelectBench(tokenizer, thinking=args.thinking), rewards.TrlSearch
    else:
        reward, environment = rewards.TrlCseg(tokenizer, thinking=args.thinking, grader=args.grader or "rules"), None
    config = GRPOConfig(
        args.out,
        chat_template_kwargs={"enable_thinking": args.thinking},
        max_tool_calling_iterations=1,  # the episode is one search and one answer
        max_completion_length=args.max_completion_length,
        num_generations=args.group,
        per_device_train_batch_size=args.group,
        gradient_accumulation_steps=args.prompts,
        learning_rate=args.learning_rate,
        max_steps=args.steps,
        logging_steps=1,
        save_strategy="no",
        use_cpu=not torch.cuda.is_available(),
        bf16=torch.cuda.is_available(),
    )
    data = Dataset.from_list(rows)
    return GRPOTrainer(args.model, reward, config, data, processing_class=tokenizer, environment_factory=environment)


if __name__ == "__main__":
    try:
        trainer = make_trainer(flags())
        trainer.train()
    except UserError as error:
        sys.exit(f"error: {error}")
    trainer.save_model()
