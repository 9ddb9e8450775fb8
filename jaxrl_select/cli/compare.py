"""`compare` and `report`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from jaxrl_select.cli.flags import Command, given
from jaxrl_select.errors import UserError
from jaxrl_select.eval.tables import printable


def compare(args: Namespace) -> None:
    """Test whether evaluated models differ, and write a report."""
    from jaxrl_select.eval.compare import compare as compare_folders
    from jaxrl_select.eval.terminal import print_comparison

    seeds = {name: [Path(folder) for folder in folders] for name, *folders in args.seeds}
    if len(seeds) < len(args.seeds):
        raise UserError("two methods have one name; give each --seeds a name of its own, and then its folders")
    for name, folders in seeds.items():
        if Path(name) not in folders and ((Path(name) / "records.jsonl").exists() or Path(name).is_file()):
            raise UserError(f"--seeds takes the method's name first and then its folders, but {name!r} holds records")
    options = given(args, "metrics", "family", "intervals", "against_first", "across")
    print_comparison(compare_folders(args.folders, args.out, seeds=seeds, **options))
    _point_to(args.out / "report.html")


def report(args: Namespace) -> None:
    """Write the report of one evaluation, beside its records."""
    show_report(args.folder, args.metrics)


def show_report(path: Path, metrics: Path | None = None) -> None:
    """Writes an evaluation's report, and says where it is. For the commands that finish one."""
    from jaxrl_select.eval.report import write_report

    _point_to(write_report(path, metrics=metrics))


def _point_to(page: Path) -> None:
    print(f"Report: {printable(str(page.resolve()))}")


def _compare_flags(parser: ArgumentParser) -> None:
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER", help="with a records.jsonl, or such a file")
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument(
        "--seeds",
        nargs="+",
        action="append",
        default=[],
        metavar=("NAME", "FOLDER"),
        help="a method, and a folder for each of its training seeds; give it once for each method",
    )
    parser.add_argument("--family", nargs="+", metavar="OUTCOME", help="to test together (default: the benchmark's)")
    parser.add_argument("--intervals", nargs="+", metavar="OUTCOME", help="more outcomes, with an interval and no test")
    parser.add_argument("--against-first", action="store_true", help="compare each with the first, not every pair")
    parser.add_argument("--across", nargs="+", choices=["shots", "context"], help="let the runs differ in this")
    _metrics_flag(parser)


def _report_flags(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="that eval or score wrote, or a file of records")
    _metrics_flag(parser)


def _metrics_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--metrics", type=Path, metavar="FILE", help="a training run's metrics.jsonl, to draw")


COMMANDS = (Command("compare", compare, _compare_flags), Command("report", report, _report_flags))
