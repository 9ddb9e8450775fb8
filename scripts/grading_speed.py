"""Grading answers on one pool: ours against the same node calls made one by one in transformers. It needs `torch`.

Both sides compute in float32 on the same prompts. Each answer is led along the gold path of one of the nine types,
whatever the model says, and every reply is decoded greedily to the same length, past any stop token. The classifier
reads the same answers with all the backbone's layers, and heads of zeros, which cost what trained ones do. Loading
weights is timed on neither side. Ours are timed twice, on two pools of one size: the first pass also compiles, or reads
compiled programs from disk. The last line printed is JSON.
"""

import argparse
import itertools
import json
import random
import sys
import time
from dataclasses import dataclass, field, replace

from jaxrl_select.chat.settings import RespondentSettings
from jaxrl_select.chat.tokenizer import load_tokenizer
from jaxrl_select.cli.process import start_jax
from jaxrl_select.experiment.respondents import connect
from jaxrl_select.tasks.cseg import PAPER, Document, Trajectory
from jaxrl_select.tasks.cseg.citations import marker
from jaxrl_select.tasks.cseg.generative import Decision, GenerativeGrader
from jaxrl_select.tasks.cseg.hierarchy import TYPES
from jaxrl_select.tasks.cseg.prompts import pool_text

WORDS = "the a bridge river council report opened closed in by after survey found long old town says of new".split()  # noqa: SIM905
DOCUMENTS, ANSWER_WORDS = 10, 60


def flags():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    for name, default in {"answers": 8, "pool-tokens": 4000, "reply-tokens": 64}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--only-ours", action="store_true")
    return parser.parse_args()


def trajectories(args, tokenizer, seed):
    """Answers of the types in turn, on a pool of random words that grows until it has that many tokens."""
    rng = random.Random(seed)
    question, contents = " ".join(rng.choices(WORDS, k=10)) + "?", [[] for _ in range(DOCUMENTS)]
    for content in itertools.cycle(contents):
        documents = [Document(site=f"site{i}.example", content=" ".join(words)) for i, words in enumerate(contents)]
        base = Trajectory(id="0", question=question, documents=documents, answer="")
        if (missing := args.pool_tokens - len(tokenizer.encode(pool_text(base)))) <= 0:
            break
        content += rng.choices(WORDS, k=-(-missing // DOCUMENTS))
    answers = [" ".join([*rng.choices(WORDS, k=ANSWER_WORDS), marker(1), marker(2)]) for _ in range(args.answers)]
    return [
        base.model_copy(update={"id": str(i), "answer": answer, "type": TYPES[i % len(TYPES)]})
        for i, answer in enumerate(answers)
    ]


@dataclass(frozen=True)
class AlongGold(GenerativeGrader):
    """The product's grader, but that every reply is kept and reads as the gold verdict."""

    replies: dict = field(default_factory=dict)

    def prompt(self, trajectory, node):
        def parse(reply):
            self.replies[trajectory.id, node] = reply
            return Decision(PAPER.gold(trajectory.type)[node], "")

        return replace(super().prompt(trajectory, node), parse=parse)


def ours(args, pools):
    respondent = connect(RespondentSettings(model=args.model, hold="none", thinking=False))
    sampler, generate = respondent.sampler, respondent.sampler.generate

    def to_the_limit(requests, sampling, stop_ids):
        completions = generate(requests, sampling, ())
        for completion in completions:
            completion.tokens[-1] = stop_ids[0]  # or the reply would count as cut off, and be asked for again
        return completions

    sampler.generate = to_the_limit
    grader, seconds = AlongGold(respondent, max_reply_tokens=args.reply_tokens), []
    for pool in pools:
        start, read = time.perf_counter(), sampler.cache.tokens_read
        judgments = grader.grade(pool)
        seconds.append(time.perf_counter() - start)
        for trajectory, judgment in zip(pool, judgments, strict=True):
            assert judgment.verdicts == PAPER.gold(trajectory.type), judgment.failure
            assert judgment.completion_tokens == args.reply_tokens * len(judgment.verdicts)
    return grader, {"ours_first_s": seconds[0], "ours_s": seconds[1], "ours_read": sampler.cache.tokens_read - read}


def classifier(args, pools):
    from jaxrl_select import load
    from jaxrl_select.tasks.cseg.sheet import CLASSES, SheetWriter
    from jaxrl_select.train.classifier import ClassifierGrader

    model = load(args.model).with_classes(CLASSES)
    sheet = SheetWriter(model.tokenizer).write(pools[-1][0])
    grader, seconds = ClassifierGrader(lambda: model), []
    for pool in pools:
        start = time.perf_counter()
        assert all(judgment.label for judgment in grader.grade(pool))
        seconds.append(time.perf_counter() - start)
    return {"classifier_first_s": seconds[0], "classifier_s": seconds[1], "classifier_pool": sheet.pool[-1][1] + 1}


def one_by_one(args, folder, tokenizer, grader, pool):
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    model.generation_config = transformers.GenerationConfig(max_new_tokens=args.reply_tokens, do_sample=False)
    model.generate(**tokenizer("Warm up.", return_tensors="pt"), max_new_tokens=2)
    calls = [(trajectory, node) for trajectory in pool for node in PAPER.gold(trajectory.type)]
    start, read, same = time.perf_counter(), 0, 0
    for done, (trajectory, node) in enumerate(calls, start=1):
        messages = grader.prompt(trajectory, node).messages
        inputs = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, enable_thinking=False, return_tensors="pt"
        )
        reply = model.generate(**inputs)[0, inputs["input_ids"].shape[1] :]
        assert len(reply) == args.reply_tokens
        read += inputs["input_ids"].shape[1]
        same += tokenizer.decode(reply[:-1]).strip() == grader.replies[trajectory.id, node]
        print(f"transformers: {done} of {len(calls)} calls, {time.perf_counter() - start:.0f} s", file=sys.stderr)
    figures = {"transformers_s": time.perf_counter() - start, "transformers_read": read}
    return {"transformers": transformers.__version__, "calls": len(calls), "same_replies": same, **figures}


def main():
    args = flags()
    start_jax()
    from jaxrl_select.model.huggingface import locate

    folder = locate(args.model, None)
    tokenizer = load_tokenizer(folder)
    pools = [trajectories(args, tokenizer, seed) for seed in (0, 1)]
    grader, figures = ours(args, pools)
    figures |= classifier(args, pools)
    if not args.only_ours:
        figures |= one_by_one(args, folder, tokenizer, grader, pools[-1])
        figures["speedup"] = figures["transformers_s"] / figures["ours_s"]
        figures["speedup_first"] = figures["transformers_s"] / figures["ours_first_s"]
        figures["classifier_speedup"] = figures["transformers_s"] / figures["classifier_s"]
        figures["classifier_speedup_first"] = figures["transformers_s"] / figures["classifier_first_s"]
    print(json.dumps({**vars(args), **{k: round(v, 2) if isinstance(v, float) else v for k, v in figures.items()}}))


if __name__ == "__main__":
    main()
