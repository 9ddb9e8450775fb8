"""The workload of `jaxrl-select bench step` in TRL's GRPOTrainer, on a CPU in float32. The last line printed is JSON.

It needs `torch`, `trl` 1.21, `datasets` and `accelerate`. Run the two one after the other, with the same shape flags.

A second turn is made as TRL's own tool loop makes it: the generator is called again on prompt, first turn and tool
text, and the tool text is masked out of the loss. Only parsing is left out, so that any model will do.
"""

import argparse
import json
import random
import resource
import statistics
import tempfile
import time
import zlib

import torch
import transformers
import trl
from datasets import Dataset


def flags():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    shape = {"prompts": 2, "group": 8, "prompt-len": 512, "new-tokens": 64, "tool-tokens": 0}
    for name, default in {**shape, "micro-batch": 2, "warmup": 1, "steps": 2}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    return parser.parse_args()


class Episodes(transformers.TrainerCallback):
    """Plays episodes of the fixed shape from random ids, and keeps the time of each step."""

    def __init__(self, args, vocabulary):
        self.args, self.vocabulary, self.seconds = args, vocabulary, []

    def __call__(self, prompts, trainer):
        start, args = time.perf_counter(), self.args
        prompt_ids = [self._ids(prompt, args.prompt_len) for prompt in prompts]
        written = trainer._generate_single_turn(prompt_ids, None, args.group)[0]
        mask = [1] * args.new_tokens
        if args.tool_tokens:
            written = [ids + self._ids(f"{p} tool", args.tool_tokens) for p, ids in zip(prompts, written, strict=True)]
            so_far = [a + b for a, b in zip(prompt_ids, written, strict=True)]
            written = [a + b for a, b in zip(written, trainer._generate_single_turn(so_far, None, 1)[0], strict=True)]
            mask = mask + [0] * args.tool_tokens + mask
        assert len(written) == args.prompts * args.group and {len(ids) for ids in written} == {len(mask)}
        self.generate_s = time.perf_counter() - start
        masks = {"env_mask": [mask] * len(written)} if args.tool_tokens else {}
        return {"prompt_ids": prompt_ids, "completion_ids": written, "logprobs": None, **masks}

    def on_step_begin(self, *_, **__):
        self.start = time.perf_counter()

    def on_step_end(self, *_, **__):
        self.seconds.append((self.generate_s, time.perf_counter() - self.start))

    def _ids(self, seed, count):
        return random.Random(seed).choices(range(self.vocabulary), k=count)


def checksum(completions, **_):
    return [zlib.crc32(text.encode()) / 2**32 for text in completions]


def main():
    args = flags()
    # As on CUDA, logits are then made only for the positions that are scored. As shipped, TRL is slower on a CPU.
    trl.trainer.utils._use_triton = lambda device: True
    model = transformers.AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    episodes, steps = Episodes(args, model.config.vocab_size), args.warmup + args.steps
    with tempfile.TemporaryDirectory() as scratch:
        algorithm = {"loss_type": "dapo", "beta": 0.0, "epsilon_high": 0.28, "num_generations": args.group}
        lengths = {"max_completion_length": args.new_tokens, "generation_kwargs": {"min_new_tokens": args.new_tokens}}
        speed = {"use_cpu": True, "bf16": False, "gradient_checkpointing": False, "optim": "adamw_torch_fused"}
        batches = {
            "per_device_train_batch_size": args.micro_batch,
            "gradient_accumulation_steps": args.prompts * args.group // args.micro_batch,
        }
        quiet = {"report_to": "none", "save_strategy": "no", "disable_tqdm": True}
        config = trl.GRPOConfig(scratch, max_steps=steps, **algorithm, **lengths, **speed, **batches, **quiet)
        names = Dataset.from_dict({"prompt": [str(i) for i in range(args.prompts * steps)]})
        trl.GRPOTrainer(model, checksum, config, names, callbacks=[episodes], rollout_func=episodes).train()
    generate, total = map(statistics.fmean, zip(*episodes.seconds[args.warmup :], strict=True))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    figures = {"generate_s": generate, "train_s": total - generate, "total_s": total, "peak_rss_gib": peak}
    print(json.dumps({"trl": trl.__version__, **vars(args), **{name: round(x, 2) for name, x in figures.items()}}))


if __name__ == "__main__":
    main()
