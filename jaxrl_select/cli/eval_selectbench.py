"""`eval selectbench` and `score selectbench`."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from jaxrl_select.cli.flags import Command, at_least, given, local_model_flags
from jaxrl_select.cli.process import start_jax

_SCORING = ("matcher", "length_free", "length_limit")


def eval_(args: Namespace) -> None:
    """Evaluate a model, decoding greedily."""
    from jaxrl_select.eval.selectbench import load_examples
    from jaxrl_select.tasks.selectbench import SelectBench

    task = SelectBench(**given(args, *_SCORING, "system_prompt"))
    load_examples(args.data, task)  # bad data is refused before a model is downloaded
    start_jax()
    from jaxrl_select import sharding
    from jaxrl_select.configs import base
    from jaxrl_select.engine.settings import EngineSettings
    from jaxrl_select.eval.terminal import print_summary
    from jaxrl_select.experiment.evaluation import evaluate
    from jaxrl_select.experiment.models import Runtime, Setup
    from jaxrl_select.experiment.settings import EpisodeSettings
    from jaxrl_select.model.huggingface import locate

    limits = EpisodeSettings(**{**base.get_config().episode, **given(args, *EpisodeSettings.model_fields)})
    folder = locate(args.model, args.revision)
    setup = Setup(folder, task, limits, Runtime(args.dtype, sharding.make_mesh(-1), EngineSettings.for_platform()))
    print_summary(evaluate(setup, folder, args.data, args.out, args.limit))


def score(args: Namespace) -> None:
    """Score replies that were made elsewhere."""
    from jaxrl_select.eval import selectbench
    from jaxrl_select.eval.terminal import print_summary
    from jaxrl_select.tasks.selectbench import SelectBench

    print_summary(selectbench.score(SelectBench(**given(args, *_SCORING)), args.data, args.responses, args.out))


def _scoring_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--data", required=True, type=Path, help="a file of examples, or a prepared folder")
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument("--matcher", choices=["clause", "paper"], help="(default: clause)")
    parser.add_argument("--length-free", type=at_least(0), help="tokens that cost no penalty (default: 768)")
    parser.add_argument("--length-limit", type=at_least(1), help="where the penalty reaches -1 (default: 1024)")


def _eval_flags(parser: ArgumentParser) -> None:
    _scoring_flags(parser)
    local_model_flags(parser)
    parser.add_argument("--limit", type=at_least(1), help="only the first N examples")
    parser.add_argument("--system-prompt", help="in place of the task's own")
    parser.add_argument("--max-prompt-tokens", type=at_least(1), help="before the first turn (default: 768)")
    parser.add_argument("--max-reply-tokens", type=at_least(1), help="over both turns (default: 3072)")
    parser.add_argument("--thinking", action=BooleanOptionalAction, help="for templates that have it (on)")


def _score_flags(parser: ArgumentParser) -> None:
    _scoring_flags(parser)
    parser.add_argument("--responses", required=True, type=Path, help="a file with one reply for each example")


COMMANDS = (Command("eval selectbench", eval_, _eval_flags), Command("score selectbench", score, _score_flags))
