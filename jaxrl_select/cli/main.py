"""`jaxrl-select`: the flags of every command. Nothing slow is imported until one runs."""

import argparse
import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from jaxrl_select.cli import commands
from jaxrl_select.errors import UserError

_OVERRIDE = "--config."


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # tables have arrows, which not every encoding does
    try:
        args, rest = _parser().parse_known_args(argv)
        if rest and "config" not in args:
            raise UserError(f"unrecognized arguments: {' '.join(rest)}")
        args.overrides = _overrides(rest)
        args.run(args)
    except (UserError, OSError) as error:
        print(f"jaxrl-select: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("jaxrl-select: interrupted", file=sys.stderr)
        return 130
    return 0


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any):
        super().__init__(**options, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see `{self.prog} --help`")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="jaxrl-select", description="Train and measure how a language model uses retrieved evidence.")
    group = parser.add_subparsers(required=True, metavar="COMMAND")
    for run, flags in (
        (commands.run, _experiment_flags),
        (commands.train, _experiment_flags),
        (commands.export, _export_flags),
        (commands.prepare, _prepare_flags),
        (commands.eval_, _eval_flags),
        (commands.score, _score_flags),
        (commands.compare, _compare_flags),
        (commands.bench, _bench_flags),
    ):
        command = group.add_parser(run.__name__.rstrip("_"), help=run.__doc__, description=run.__doc__)
        command.set_defaults(run=run)
        flags(command)
    return parser


def _experiment_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", required=True, help="a file, or smoke, quickstart or selectbench_dapo_rule")
    parser.add_argument("--workdir", required=True, type=Path, help="where everything is written")
    parser.epilog = "Change any key of the config with --config.KEY=VALUE, as in --config.train.steps=50."


def _export_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", type=Path)
    parser.add_argument("--out", required=True, type=Path, help="a new folder")


def _prepare_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("benchmark", choices=["selectbench"])
    parser.add_argument("--out", required=True, type=Path)
    for split in ("train", "test"):
        parser.add_argument(f"--{split}", nargs="+", action="extend", metavar="FILE", help="HotpotQA files or globs")
    parser.add_argument("--train-size", type=int, help="examples, of which a tenth are validation (default: 1300)")
    parser.add_argument("--test-size", type=int, help="examples (default: 325)")
    parser.add_argument("--seed", type=int, help="(default: 42)")


def _scoring_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("benchmark", choices=["selectbench"])
    parser.add_argument("--data", required=True, type=Path, help="a file of examples, or a prepared folder")
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument("--matcher", choices=["clause", "paper"], help="(default: clause)")
    parser.add_argument("--length-free", type=_at_least(0), help="tokens that cost no penalty (default: 768)")
    parser.add_argument("--length-limit", type=_at_least(1), help="where the penalty reaches -1 (default: 1024)")


def _model_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", required=True, help="a hub name or a folder")
    parser.add_argument("--revision", help="the hub revision")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32", help="of the computation")


def _eval_flags(parser: argparse.ArgumentParser) -> None:
    _scoring_flags(parser)
    _model_flags(parser)
    parser.add_argument("--limit", type=_at_least(1), help="only the first N examples")
    parser.add_argument("--system-prompt", help="in place of the task's own")
    parser.add_argument("--max-prompt-tokens", type=_at_least(1), help="before the first turn (default: 768)")
    parser.add_argument("--max-reply-tokens", type=_at_least(1), help="over both turns (default: 3072)")
    parser.add_argument("--thinking", action=argparse.BooleanOptionalAction, help="for templates that have it (on)")


def _score_flags(parser: argparse.ArgumentParser) -> None:
    _scoring_flags(parser)
    parser.add_argument("--responses", required=True, type=Path, help="a file with one reply for each example")


def _compare_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="two or more, with records.jsonl")
    parser.add_argument("--out", required=True, type=Path)


def _bench_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", choices=["step"])
    _model_flags(parser)
    for flag, least, default, meaning in (
        ("--prompts", 1, 2, "prompts a step"),
        ("--group", 2, 8, "episodes for each prompt"),
        ("--prompt-len", 1, 512, "tokens in a prompt"),
        ("--new-tokens", 1, 64, "tokens in each turn of the model"),
        ("--tool-tokens", 0, 0, "if not 0, this much tool text and a second turn follow the first"),
        ("--warmup", 0, 1, "steps before the clock starts"),
        ("--steps", 1, 2, "steps timed"),
    ):
        parser.add_argument(flag, type=_at_least(least), default=default, help=f"{meaning} (default: {default})")


def _at_least(least: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}, not {text}")
        return int(text)

    return integer


def _overrides(words: Sequence[str]) -> dict[str, str]:
    """Keys and values from `--config.KEY=VALUE` and `--config.KEY VALUE`."""
    overrides, remaining = {}, iter(words)
    for word in remaining:
        if not word.startswith(_OVERRIDE):
            raise UserError(f"unrecognized argument {word!r}; a change is --config.KEY=VALUE, with any glob in quotes")
        key, equals, value = word.removeprefix(_OVERRIDE).partition("=")
        if not equals and (value := next(remaining, "--")).startswith("--"):
            raise UserError(f"{word} needs a value")
        overrides[key] = value
    return overrides
