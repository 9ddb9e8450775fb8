"""What each command does. Imports are local, so that a command pays only for what it uses."""

import dataclasses
import json
import resource
import sys
from argparse import Namespace
from typing import Any

from jaxrl_select.cli.process import start_jax

_SCORING = ("matcher", "length_free", "length_limit")


def run(args: Namespace) -> None:
    """Run every stage of an experiment. Run it again to resume."""
    from jaxrl_select.experiment.loading import load_config

    experiment = load_config(args.config, args.overrides)
    start_jax()
    from jaxrl_select.eval.terminal import print_comparison
    from jaxrl_select.experiment import stages

    print_comparison(stages.run(experiment, args.workdir))
    print(f"Report: {(args.workdir / 'report.html').resolve()}")


def train(args: Namespace) -> None:
    """Train and export, without evaluating. Run it again to resume."""
    from jaxrl_select.experiment.loading import load_config

    experiment = load_config(args.config, args.overrides)
    start_jax()
    from jaxrl_select.experiment import stages

    print(f"Model: {stages.train(experiment, args.workdir).resolve()}")


def export(args: Namespace) -> None:
    """Write a work folder's latest checkpoint as a Hugging Face folder."""
    start_jax()
    from jaxrl_select.experiment import stages

    print(f"Model after step {stages.export(args.workdir, args.out)}: {args.out.resolve()}")


def prepare(args: Namespace) -> None:
    """Build a benchmark from source files, or with none from the built-in fictional world."""
    from jaxrl_select.data_prep.selectbench import prepare_selectbench

    manifest = prepare_selectbench(args.out, **_given(args, "train", "test", "train_size", "test_size", "seed"))
    print(f"{args.out}: {', '.join(f'{count} {split}' for split, count in manifest['counts'].items())}")
    for reason, count in manifest["skipped"].items():
        print(f"skipped {count}: {reason}")


def eval_(args: Namespace) -> None:
    """Evaluate a model, decoding greedily."""
    from jaxrl_select.eval.selectbench import load_examples
    from jaxrl_select.tasks.selectbench import SelectBench

    task = SelectBench(**_given(args, *_SCORING, "system_prompt"))
    load_examples(args.data, task)  # bad data is refused before a model is downloaded
    start_jax()
    from jaxrl_select import sharding
    from jaxrl_select.configs import base
    from jaxrl_select.engine.settings import EngineSettings
    from jaxrl_select.eval.terminal import print_summary
    from jaxrl_select.experiment.evaluation import evaluate
    from jaxrl_select.experiment.models import Runtime, Setup
    from jaxrl_select.experiment.settings import EpisodeSettings
    from jaxrl_select.model.huggingface import locate

    limits = EpisodeSettings(**{**base.get_config().episode, **_given(args, *EpisodeSettings.model_fields)})
    folder = locate(args.model, args.revision)
    setup = Setup(folder, task, limits, Runtime(args.dtype, sharding.make_mesh(-1), EngineSettings.for_platform()))
    print_summary(evaluate(setup, folder, args.data, args.out, args.limit))


def score(args: Namespace) -> None:
    """Score replies that were made elsewhere."""
    from jaxrl_select.eval import selectbench
    from jaxrl_select.eval.terminal import print_summary
    from jaxrl_select.tasks.selectbench import SelectBench

    print_summary(selectbench.score(SelectBench(**_given(args, *_SCORING)), args.data, args.responses, args.out))


def compare(args: Namespace) -> None:
    """Test whether evaluated models differ, and write a report."""
    from jaxrl_select.eval.compare import compare as compare_folders
    from jaxrl_select.eval.terminal import print_comparison

    print_comparison(compare_folders(args.folders, args.out))
    print(f"Report: {(args.out / 'report.html').resolve()}")


def bench(args: Namespace) -> None:
    """Time the trainer's step on a fixed shape. The last line printed is JSON."""
    start_jax()
    from jaxrl_select import handle, sharding
    from jaxrl_select.experiment.bench import Shape, time_step

    shape = Shape(args.prompts, args.group, args.prompt_len, args.new_tokens, args.tool_tokens)
    model = handle.load(args.model, args.dtype, revision=args.revision, mesh=sharding.make_mesh(-1))
    times = time_step(model, shape, warmup=args.warmup, steps=args.steps)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    setting = {"model": args.model, "dtype": args.dtype, **dataclasses.asdict(shape)}
    print(json.dumps({**setting, **times, "peak_rss_gib": round(peak, 2)}))


def _given(args: Namespace, *names: str) -> dict[str, Any]:
    """The flags that were set, so that each default stands only in the function that takes it."""
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}
