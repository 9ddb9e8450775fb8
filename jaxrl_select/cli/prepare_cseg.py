"""`prepare cseg`."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxrl_select.cli import flags
from jaxrl_select.errors import UserError

if TYPE_CHECKING:
    from jaxrl_select.chat.asking import Respondent

_SIZES = {
    "test-size": "benchmark trajectories (default: 1160)",
    "train-size": "reward-model trajectories, of which a tenth are validation (default: 4607)",
    "cell-size": "node examples in each of the 15 cells (default: 488)",
    "policy-size": "prefixes for the answer policy, of which a tenth are validation (default: 2624)",
    "policy-test-size": "held-out prefixes (default: 512)",
    "warm-start-size": "trajectories for the policy to imitate, of the nine types equally (default: 1152)",
    "documents": "the fewest in a pool (default: 6)",
    "max-tokens": "of a question, its pool and an answer (default: 20480)",
}


def prepare(args: Namespace) -> None:
    """Build CSEG's benchmark and training data from source files, or with none from the built-in fictional world."""
    from jaxrl_select.data_prep.cseg.contents import describe_cseg

    print(*describe_cseg(args.out, _review(args) if args.review else _build(args)), sep="\n")


def _build(args: Namespace) -> dict[str, Any]:
    from jaxrl_select.chat.settings import RespondentSettings
    from jaxrl_select.data.records import located
    from jaxrl_select.data_prep.cseg.budget import TokenCounter
    from jaxrl_select.data_prep.cseg.prepare import Recipe, prepare_cseg

    if not args.model:
        _refuse(args, list(RespondentSettings.model_fields), "is for a model that writes; name one with --model")
    with located("the flags"):
        recipe = Recipe(**flags.given(args, *Recipe.model_fields))
    writer = flags.respondent(args, remember=True) if args.model else None
    judges = [_judge(text) for text in args.judge or ()]
    tokens = TokenCounter.of(args.tokenizer) if args.tokenizer else None
    manifest = prepare_cseg(args.out, recipe, sources=args.source or (), model=writer, judges=judges, tokens=tokens)
    for number, model in enumerate([writer, *judges], start=1):
        if model:
            spent = ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in vars(model.usage).items())
            print(f"{'writer and ' * (model is writer)}judge {number}: {spent}")
    return manifest


def _review(args: Namespace) -> dict[str, Any]:
    from jaxrl_select.chat.settings import RespondentSettings
    from jaxrl_select.data_prep.cseg.prepare import Recipe
    from jaxrl_select.data_prep.cseg.review import apply_review

    building = ["source", "judge", "tokenizer", *Recipe.model_fields, *RespondentSettings.model_fields]
    _refuse(args, building, "has no use with --review, which builds nothing anew")
    return apply_review(args.review, args.out)


def _refuse(args: Namespace, names: list[str], why: str) -> None:
    if idle := flags.given(args, *names):
        raise UserError(f"--{min(idle).replace('_', '-')} {why}")


def _judge(text: str) -> "Respondent":
    """It takes none of the writer's flags, which are meant for another model and perhaps another provider."""
    from jaxrl_select.data.records import located

    with located("--judge"):
        settings = json.loads(text) if text.lstrip().startswith("{") else {"model": text}
    return flags.respondent(Namespace(), remember=True, **settings)


def _prepare_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument(
        "--source",
        nargs="+",
        action="extend",
        metavar="FILE",
        help="HotpotQA, 2WikiMultiHopQA or MuSiQue files or globs; with --model, a search agent's trajectories",
    )
    parser.add_argument(
        "--review", type=Path, metavar="FILE", help="a prepared folder's edited review.jsonl, to apply to a copy of it"
    )
    for name, meaning in _SIZES.items():
        parser.add_argument(f"--{name}", type=int, metavar="N", help=meaning)
    parser.add_argument("--tokenizer", metavar="MODEL", help="counts the tokens (default: one for every 3 bytes)")
    parser.add_argument("--routing", choices=["paper", "released"], help="of the paths (default: paper)")
    parser.add_argument("--seed", type=int, help="(default: 42)")
    parser.add_argument(
        "--judge",
        action="append",
        metavar="MODEL",
        help='a further grader that must agree, or its settings as JSON: {"model": URL, "served_model": NAME}',
    )
    flags.model_flags(parser, "the model that rewrites trajectories (default: a seeded program)", required=False)
    flags.form_flags(parser)


COMMANDS = (flags.Command("prepare cseg", prepare, _prepare_flags),)
