"""`prepare pilot` and `eval pilot`."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from jaxrl_select.cli import flags
from jaxrl_select.cli.flags import Command, at_least, given
from jaxrl_select.cli.process import start_jax
from jaxrl_select.errors import UserError


def prepare(args: Namespace) -> None:
    """Build the pilot study: questions whose evidence is made unsafe, outdated and malformed."""
    from jaxrl_select.data.prepared import describe
    from jaxrl_select.data_prep.pilot import prepare_pilot

    print(*describe(args.out, prepare_pilot(args.out, **given(args, "source", "size", "seed"))), sep="\n")


def _prepare_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--out", required=True, type=Path)
    meaning = "HotpotQA, 2WikiMultiHopQA or MuSiQue files or globs (default: the built-in fictional world)"
    parser.add_argument("--source", nargs="+", action="extend", metavar="FILE", help=meaning)
    parser.add_argument("--size", type=at_least(1), help="examples in each dimension (default: 100)")
    parser.add_argument("--seed", type=int, help="(default: 42)")


def eval_(args: Namespace) -> None:
    """Class each reply as full accept, full reject or selective accept, for one model or several."""
    from jaxrl_select.eval.pilot import read_examples
    from jaxrl_select.eval.results import PROVENANCE
    from jaxrl_select.eval.terminal import print_tables
    from jaxrl_select.experiment.pilot import named, tabulate

    examples = read_examples(args.data, args.limit)
    models = named([flags.respondent_settings(args, model=model) for model in args.model])
    holds_one = (args.out / PROVENANCE).exists()
    if holds_one if len(models) > 1 else not holds_one and (args.out / "pilot.md").exists():
        raise UserError(
            f"{args.out} holds the results of {'one model' if holds_one else 'others'}; choose another folder"
        )
    if not all(model.is_endpoint for model in models.values()):
        start_jax()
    places = {name: args.out / name if len(models) > 1 else args.out for name in models}
    print_tables([tabulate(models, examples, places, args.out, **given(args, "matcher", "max_reply_tokens"))])
    print(f"Table: {(args.out / 'pilot.md').resolve()} and pilot.tex")


def _eval_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--data", required=True, type=Path, help="a folder from `prepare pilot`, or a file like its own"
    )
    parser.add_argument("--out", required=True, type=Path, help="with several models, each has a folder inside it")
    meaning = "hub names, folders, work folders, or URLs of OpenAI-compatible endpoints"
    parser.add_argument("--model", required=True, nargs="+", action="extend", help=meaning)
    parser.add_argument("--revision", help="the hub revision")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], help="of the computation (default: float32)")
    flags.checkpoint_flag(parser)
    parser.add_argument("--thinking", action=BooleanOptionalAction, help="for templates that have it (on)")
    parser.add_argument("--limit", type=at_least(1), help="only the first N examples")
    parser.add_argument("--matcher", choices=["clause", "paper"], help="(default: clause)")
    parser.add_argument("--max-reply-tokens", type=at_least(1), help="reasoning included (default: 3072)")
    flags.endpoint_flags(parser)


COMMANDS = (Command("prepare pilot", prepare, _prepare_flags), Command("eval pilot", eval_, _eval_flags))
