"""`eval mmlu` and `eval hotpotqa`: whether training has cost general ability."""

import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxrl_select.cli import flags
from jaxrl_select.cli.evaluating import chosen_model, evaluate_each
from jaxrl_select.cli.flags import Command, at_least
from jaxrl_select.errors import UserError

if TYPE_CHECKING:
    from jaxrl_select.chat.settings import RespondentSettings

_SHORT_REPLY, _REASONED_REPLY = 64, 3072


def mmlu(args: Namespace) -> None:
    """Score MMLU by the likeliest letter, as lm-evaluation-harness does."""
    if (model := chosen_model(args)).is_endpoint:
        raise UserError(
            "MMLU compares the log-probabilities of four letters after plain text, and a chat endpoint can only give "
            "a reply under its template, which scores far lower; name the model's folder or hub name"
        )
    from jaxrl_select.eval.mmlu_data import read_items
    from jaxrl_select.eval.results import digests

    subjects = [name.strip() for names in args.subjects for name in names.split(",")]
    items, files = read_items(args.data, args.shots, subjects)
    from jaxrl_select.experiment.evaluation import on_mmlu
    from jaxrl_select.experiment.models import Runtime
    from jaxrl_select.experiment.weights import find_weights

    def evaluate(model: "RespondentSettings", out: Path, notes: Mapping[str, Any]) -> Mapping[str, Any]:
        runtime, weights = Runtime.everywhere(model.dtype), find_weights(model.model, model.revision, model.checkpoint)
        summary = on_mmlu(runtime, weights, items[: args.limit], out, {**notes, "files": digests(files)})
        if count := summary["fewer_shots"]:
            print(f"{count} question(s) had fewer than {args.shots} shots, to fit the model", file=sys.stderr)
        return summary

    evaluate_each(args, model, evaluate)


def hotpotqa(args: Namespace) -> None:
    """Ask clean HotpotQA questions, with their paragraphs or closed-book."""
    model = chosen_model(args)
    if not model.is_endpoint and model.thinking is None:
        model = model.model_copy(update={"thinking": False})
    from jaxrl_select.eval import hotpotqa
    from jaxrl_select.experiment.respondents import connect

    quiz = hotpotqa.read_quiz(args.data, closed_book=args.closed_book, exclude=args.exclude, limit=args.limit)
    for reason, count in quiz.skipped.items():
        print(f"skipped {count}: {reason}", file=sys.stderr)
    tokens = args.max_reply_tokens or (_SHORT_REPLY if model.thinking is False else _REASONED_REPLY)

    def evaluate(model: "RespondentSettings", out: Path, notes: Mapping[str, Any]) -> Mapping[str, Any]:
        return hotpotqa.evaluate(connect(model), quiz, out, max_reply_tokens=tokens, notes=notes)

    evaluate_each(args, model, evaluate)


def _shared_flags(parser: ArgumentParser, models: str) -> None:
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument("--limit", type=at_least(1), help="only the first N questions")
    flags.local_model_flags(parser, models)
    flags.checkpoint_flag(parser, curve=True)


def _mmlu_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--data", required=True, help="a folder of the original CSV files or the hub's Parquet ones")
    _shared_flags(parser, "a hub name, a folder or a work folder")
    parser.add_argument("--shots", type=at_least(0), default=5, help="solved dev questions before each (default: 5)")
    parser.add_argument("--subjects", nargs="+", default=[], metavar="NAME", help="only these, such as anatomy")


def _hotpotqa_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--data", required=True, nargs="+", help="files, globs or hub addresses of HotpotQA rows")
    _shared_flags(parser, "a hub name, a folder, a work folder, or the URL of an OpenAI-compatible endpoint")
    parser.add_argument("--closed-book", action="store_true", help="ask without the paragraphs")
    parser.add_argument("--exclude", type=Path, help="a SelectBench test file or prepared folder, to leave out")
    parser.add_argument("--thinking", action=BooleanOptionalAction, help="(default: off; an endpoint's own choice)")
    parser.add_argument(
        "--max-reply-tokens", type=at_least(1), help=f"(default: {_SHORT_REPLY} without thinking, or {_REASONED_REPLY})"
    )
    flags.endpoint_flags(parser)


COMMANDS = (Command("eval mmlu", mmlu, _mmlu_flags), Command("eval hotpotqa", hotpotqa, _hotpotqa_flags))
