"""`compare`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from jaxrl_select.cli.flags import Command


def compare(args: Namespace) -> None:
    """Test whether evaluated models differ, and write a report."""
    from jaxrl_select.eval.compare import compare as compare_folders
    from jaxrl_select.eval.terminal import print_comparison

    print_comparison(compare_folders(args.folders, args.out))
    print(f"Report: {(args.out / 'report.html').resolve()}")


def _compare_flags(parser: ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="two or more, with records.jsonl")
    parser.add_argument("--out", required=True, type=Path)


COMMANDS = (Command("compare", compare, _compare_flags),)
