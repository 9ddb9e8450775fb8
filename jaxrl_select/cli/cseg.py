"""`grade`, `eval cseg` and `score cseg`."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxrl_select.cli import flags
from jaxrl_select.cli.flags import Command, at_least, given
from jaxrl_select.errors import UserError

if TYPE_CHECKING:
    from jaxrl_select.tasks.cseg import Citations, Grader

_RULES = "rules"


def grade(args: Namespace) -> None:
    """Give each trajectory in a search agent's log its CSEG label and path. Run it again to resume."""
    from jaxrl_select.eval import cseg
    from jaxrl_select.eval.cseg_metrics import summarise
    from jaxrl_select.eval.cseg_tables import distribution
    from jaxrl_select.eval.terminal import print_tables
    from jaxrl_select.tasks.cseg import Citations
    from jaxrl_select.tasks.cseg.gate import CitationGate

    citations = Citations(**given(args, "pattern"))
    log = cseg.load_log(args.data, citations, args.limit)
    rows = cseg.grade(CitationGate(_grader(args, citations), citations), log, args.out, {"model": args.model})
    print_tables([distribution({"Value": summarise(rows)})])
    _print_failures(rows)


def eval_(args: Namespace) -> None:
    """Evaluate a grader on labelled trajectories."""
    from jaxrl_select.eval import cseg
    from jaxrl_select.tasks.cseg import Citations

    benchmark = cseg.load_benchmark(args.data, args.limit)
    _print_results(cseg.evaluate(_grader(args, Citations()), benchmark, args.out, {"model": args.model}), args.out)


def score(args: Namespace) -> None:
    """Score a grader's verdicts that were made elsewhere."""
    from jaxrl_select.eval import cseg
    from jaxrl_select.tasks.cseg import ROUTINGS

    benchmark = cseg.load_benchmark(args.data)
    _print_results(cseg.score(benchmark, args.responses, ROUTINGS[args.routing], args.out), args.out)


def _grader(args: Namespace, citations: "Citations") -> "Grader":
    from jaxrl_select.chat.settings import RespondentSettings
    from jaxrl_select.tasks.cseg import ROUTINGS
    from jaxrl_select.tasks.cseg.generative import GenerativeGrader
    from jaxrl_select.tasks.cseg.prompts import PoolFirst, Templates
    from jaxrl_select.tasks.cseg.rules import RuleGrader

    routing = ROUTINGS[args.routing]
    if args.model == _RULES:
        unused = given(args, "prompts", "max_reply_tokens", *RespondentSettings.model_fields).keys() - {
            "model",
            "dtype",
        }
        if unused:
            raise UserError(f"--model {_RULES} asks no model, so --{min(unused).replace('_', '-')} would do nothing")
        return RuleGrader(routing, citations)
    prompts = Templates.read(args.prompts) if args.prompts else PoolFirst()
    # Other prompts ask for JSON fields of their own, and a checkpoint trained on them should write as it learned to.
    respondent = flags.respondent(args, hold=args.hold or ("none" if args.prompts else "schema"))
    return GenerativeGrader(respondent, routing, prompts, **given(args, "max_reply_tokens"))


def _print_results(summary: Mapping[str, Any], out: Path) -> None:
    from jaxrl_select.data.records import read_records
    from jaxrl_select.eval.cseg_tables import cseg_tables
    from jaxrl_select.eval.results import RECORDS
    from jaxrl_select.eval.terminal import print_tables

    print_tables(cseg_tables({"Value": summary}))
    if summary["ungraded"]:
        _print_failures(read_records(out / RECORDS, dict))


def _print_failures(rows: Sequence[Mapping[str, Any]]) -> None:
    from jaxrl_select.eval.tables import Table
    from jaxrl_select.eval.terminal import print_tables

    if causes := Counter(row["failure"] for row in rows if row["label"] is None):
        commonest = [[cause, f"{count:,}"] for cause, count in causes.most_common(5)]
        note = "The commonest causes. Each row's own is in its `failure`."
        print_tables([Table("Ungraded", ["Cause", "n"], commonest, note)])


def _data_flags(parser: ArgumentParser, out: str) -> None:
    parser.add_argument("--data", required=True, type=Path, help="a file of trajectories, or a prepared folder")
    parser.add_argument("--out", required=True, type=Path, help=out)
    parser.add_argument(
        "--routing",
        choices=["paper", "released"],
        default="paper",
        help="the authors' released code also sends a passed L5_consensus to L6 (default: paper)",
    )


def _grader_flags(parser: ArgumentParser) -> None:
    flags.model_flags(parser, f"a hub name, a folder, an endpoint's URL, or `{_RULES}` for constructed pools")
    flags.form_flags(parser)
    parser.add_argument(
        "--prompts",
        type=Path,
        metavar="FILE",
        help="the authors' prompt_config.json, which their checkpoints expect; --hold then defaults to none",
    )
    parser.add_argument("--max-reply-tokens", type=at_least(1), help="at one node, with reasoning (default: 4096)")
    parser.add_argument("--limit", type=at_least(1), help="only the first N rows")


def _grade_flags(parser: ArgumentParser) -> None:
    _data_flags(parser, "the JSON Lines file to write")
    parser.add_argument(
        "--citation-pattern",
        dest="pattern",
        metavar="REGEX",
        help=r"one citation, such as '\[(\d+)\]' for [1] (default: one that matches [citation:1])",
    )
    _grader_flags(parser)


def _eval_flags(parser: ArgumentParser) -> None:
    _data_flags(parser, "the folder to fill")
    _grader_flags(parser)


def _score_flags(parser: ArgumentParser) -> None:
    _data_flags(parser, "the folder to fill")
    parser.add_argument("--responses", required=True, type=Path, help="a file with the verdicts on each trajectory")


COMMANDS = (
    Command("grade", grade, _grade_flags),
    Command("eval cseg", eval_, _eval_flags),
    Command("score cseg", score, _score_flags),
)
