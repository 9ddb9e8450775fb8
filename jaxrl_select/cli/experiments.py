"""`run`, `train`, `export` and `bench step`."""

import dataclasses
import json
import resource
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from jaxrl_select.cli.flags import Command, at_least, local_model_flags
from jaxrl_select.cli.process import start_jax
from jaxrl_select.errors import UserError


def run(args: Namespace) -> None:
    """Run every stage of an experiment. Run it again to resume."""
    from jaxrl_select.eval.terminal import print_comparison, print_tables
    from jaxrl_select.experiment import pilot
    from jaxrl_select.experiment.loading import load_config

    experiment = load_config(args.config, args.overrides)
    start_jax()
    if isinstance(experiment, pilot.Pilot):
        print_tables([pilot.run(experiment, args.workdir)])
        return
    from jaxrl_select.experiment import stages

    print_comparison(stages.run(experiment, args.workdir))
    print(f"Report: {(args.workdir / 'report.html').resolve()}")


def train(args: Namespace) -> None:
    """Train and export, without evaluating. Run it again to resume."""
    from jaxrl_select.experiment.loading import load_config
    from jaxrl_select.experiment.settings import Experiment

    if not isinstance(experiment := load_config(args.config, args.overrides), Experiment):
        raise UserError(f"{args.config} is a pilot study, which trains nothing; use `run`")
    start_jax()
    from jaxrl_select.experiment import stages

    print(f"Model: {stages.train(experiment, args.workdir).resolve()}")


def _experiment_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--config", required=True, help="a file, or the name of a shipped config, such as quickstart")
    parser.add_argument("--workdir", required=True, type=Path, help="where everything is written")
    parser.epilog = "Change any key of the config with --config.KEY=VALUE, as in --config.train.steps=50."


def export(args: Namespace) -> None:
    """Write a work folder's latest checkpoint as a Hugging Face folder."""
    start_jax()
    from jaxrl_select.experiment import stages

    print(f"Model after step {stages.export(args.workdir, args.out)}: {args.out.resolve()}")


def _export_flags(parser: ArgumentParser) -> None:
    parser.add_argument("workdir", type=Path)
    parser.add_argument("--out", required=True, type=Path, help="a new folder")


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


def _bench_flags(parser: ArgumentParser) -> None:
    local_model_flags(parser)
    parser.set_defaults(dtype="float32")
    for flag, least, default, meaning in (
        ("--prompts", 1, 2, "prompts a step"),
        ("--group", 2, 8, "episodes for each prompt"),
        ("--prompt-len", 1, 512, "tokens in a prompt"),
        ("--new-tokens", 1, 64, "tokens in each turn of the model"),
        ("--tool-tokens", 0, 0, "if not 0, this much tool text and a second turn follow the first"),
        ("--warmup", 0, 1, "steps before the clock starts"),
        ("--steps", 1, 2, "steps timed"),
    ):
        parser.add_argument(flag, type=at_least(least), default=default, help=f"{meaning} (default: {default})")


COMMANDS = (
    Command("run", run, _experiment_flags),
    Command("train", train, _experiment_flags),
    Command("export", export, _export_flags),
    Command("bench step", bench, _bench_flags),
)
