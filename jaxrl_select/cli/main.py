"""`jaxrl-select`: finds the command and reports its errors. Nothing slow is imported until one runs."""

import argparse
import io
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from jaxrl_select.cli import (
    compare,
    cseg,
    eval_selectbench,
    experiments,
    pilot,
    prepare_cseg,
    prepare_selectbench,
    retention,
    teach,
)
from jaxrl_select.errors import UserError

_MODULES = (
    experiments,
    prepare_selectbench,
    prepare_cseg,
    eval_selectbench,
    pilot,
    cseg,
    teach,
    retention,
    compare,
)
_VERBS = {
    "prepare": "Build a benchmark.",
    "eval": "Evaluate a model. Run it again to resume.",
    "score": "Score replies that were made elsewhere.",
    "bench": "Time the trainer.",
}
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
        from jaxrl_select.eval.tables import printable

        print(f"jaxrl-select: error: {printable(str(error))}", file=sys.stderr)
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
    groups = {"": parser.add_subparsers(required=True, metavar="COMMAND")}
    for name, run, flags in (command for module in _MODULES for command in module.COMMANDS):
        verb, _, last = name.rpartition(" ")
        if verb not in groups:
            parent = groups[""].add_parser(verb, help=_VERBS[verb], description=_VERBS[verb])
            groups[verb] = parent.add_subparsers(required=True, metavar="WHAT")
        command = groups[verb].add_parser(last, help=run.__doc__, description=run.__doc__)
        command.set_defaults(run=run)
        flags(command)
    return parser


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
