"""`prepare selectbench`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from jaxrl_select.cli.flags import Command, given


def prepare(args: Namespace) -> None:
    """Build a benchmark from source files, or with none from the built-in fictional world."""
    from jaxrl_select.data_prep.selectbench import prepare_selectbench

    manifest = prepare_selectbench(args.out, **given(args, "train", "test", "train_size", "test_size", "seed"))
    print(f"{args.out}: {', '.join(f'{count} {split}' for split, count in manifest['counts'].items())}")
    for reason, count in manifest["skipped"].items():
        print(f"skipped {count}: {reason}")


def _prepare_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--out", required=True, type=Path)
    for split in ("train", "test"):
        parser.add_argument(f"--{split}", nargs="+", action="extend", metavar="FILE", help="HotpotQA files or globs")
    parser.add_argument("--train-size", type=int, help="examples, of which a tenth are validation (default: 1300)")
    parser.add_argument("--test-size", type=int, help="examples (default: 325)")
    parser.add_argument("--seed", type=int, help="(default: 42)")


COMMANDS = (Command("prepare selectbench", prepare, _prepare_flags),)
