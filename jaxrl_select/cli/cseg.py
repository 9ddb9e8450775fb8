"""`grade`, `eval cseg` and `score cseg`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxrl_select.cli import flags
from jaxrl_select.cli.compare import show_report
from jaxrl_select.cli.evaluating import chosen_model, evaluate_each, show
from jaxrl_select.cli.flags import Command, at_least, given
from jaxrl_select.errors import UserError

if TYPE_CHECKING:
    from jaxrl_select.chat.settings import RespondentSettings
    from jaxrl_select.eval.cseg import Data
    from jaxrl_select.tasks.cseg import Citations, Grader

_RULES = "rules"


def grade(args: Namespace) -> None:
    """Give each trajectory in a search agent's log its CSEG label and path. Run it again to resume."""
    from jaxrl_select.eval import cseg
    from jaxrl_select.eval.cseg_metrics import summarise
    from jaxrl_select.eval.cseg_tables import cseg_tables
    from jaxrl_select.eval.terminal import print_tables
    from jaxrl_select.tasks.cseg import Citations
    from jaxrl_select.tasks.cseg.gate import CitationGate

    citations = Citations(**given(args, "pattern"))
    log = cseg.load_log(args.data, citations, args.limit)
    grader = _rules(args, log, citations) if args.model == _RULES else _grader(args, chosen_model(args), citations)
    rows = cseg.grade(CitationGate(grader, citations), log, args.out, {"model": args.model})
    print_tables(cseg_tables({"Value": summarise(rows)}))
    show_report(args.out)


def eval_(args: Namespace) -> None:
    """Evaluate a grader on labelled trajectories."""
    from jaxrl_select.eval import cseg

    benchmark = cseg.load_benchmark(args.data, args.limit)

    def evaluate(model: "RespondentSettings", out: Path, notes: Mapping[str, Any]) -> Mapping[str, Any]:
        return cseg.evaluate(_grader(args, model), benchmark, out, notes)

    if args.model == _RULES:
        show(cseg.evaluate(_rules(args, benchmark), benchmark, args.out, {"model": _RULES}), args.out)
    else:
        evaluate_each(args, chosen_model(args), evaluate)


def score(args: Namespace) -> None:
    """Score a grader's verdicts that were made elsewhere."""
    from jaxrl_select.eval import cseg
    from jaxrl_select.tasks.cseg import ROUTINGS

    show(
        cseg.score(cseg.load_benchmark(args.data, args.limit), args.responses, ROUTINGS[args.routing], args.out),
        args.out,
    )


def _grader(args: Namespace, model: "RespondentSettings", citations: "Citations | None" = None) -> "Grader":
    from jaxrl_select.experiment.graders import open_grader
    from jaxrl_select.experiment.settings import GraderSettings
    from jaxrl_select.tasks.cseg import ROUTINGS

    chosen = model.model_dump(exclude_unset=True) | given(args, "prompts", "max_reply_tokens")
    return open_grader(GraderSettings(**chosen), ROUTINGS[args.routing], citations)


def _rules(args: Namespace, data: "Data", citations: "Citations | None" = None) -> "Grader":
    from jaxrl_select.chat.settings import RespondentSettings
    from jaxrl_select.tasks.cseg import ROUTINGS
    from jaxrl_select.tasks.cseg.rules import RuleGrader, facts_of

    if unused := given(args, "prompts", "max_reply_tokens", *RespondentSettings.model_fields).keys() - {"model"}:
        raise UserError(f"--model {_RULES} asks no model, so --{min(unused).replace('_', '-')} would do nothing")
    if not any(map(facts_of, data.trajectories.values())):
        raise UserError(f"--model {_RULES} needs the pools of `prepare cseg`, and no row of {data.file} has its facts")
    return RuleGrader(ROUTINGS[args.routing], citations)


def _data_flags(parser: ArgumentParser, out: str) -> None:
    parser.add_argument("--data", required=True, type=Path, help="a file of trajectories, or a prepared folder")
    parser.add_argument("--out", required=True, type=Path, help=out)
    parser.add_argument("--limit", type=at_least(1), help="only the first N rows")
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
        metavar="NAME",
        help="full, terse, or the authors' prompt_config.json (default: what the model was trained on, or else full); "
        "with any but full, --hold defaults to none",
    )
    parser.add_argument("--max-reply-tokens", type=at_least(1), help="at one node, with reasoning (default: 4096)")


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
