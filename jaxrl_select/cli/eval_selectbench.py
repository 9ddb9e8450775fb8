"""`eval selectbench` and `score selectbench`."""

import functools
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxrl_select.cli.evaluating import chosen_model, evaluate_each, show
from jaxrl_select.cli.flags import Command, at_least, given, model_flags
from jaxrl_select.errors import UserError

if TYPE_CHECKING:
    from jaxrl_select.chat.settings import RespondentSettings
    from jaxrl_select.eval.selectbench import Split

_SCORING = ("matcher", "length_free", "length_limit")
_TASK = (*_SCORING, "system_prompt")
_EPISODE = ("max_prompt_tokens", "max_reply_tokens", "thinking")
_EPISODES_A_REQUEST = 4  # in one chunk, for each request that may be in flight


def eval_(args: Namespace) -> None:
    """Evaluate a model, decoding greedily."""
    from jaxrl_select.eval.selectbench import read_split
    from jaxrl_select.tasks.selectbench import SelectBench

    model = chosen_model(args)
    if model.is_endpoint and args.max_prompt_tokens:
        raise UserError("--max-prompt-tokens cannot be set for an endpoint, whose tokenizer is unknown here")
    chosen = _defaults(model) | given(args, *_TASK, *_EPISODE, "dtype")
    if args.system_prompt_file:
        chosen["system_prompt"] = _read_prompt(args.system_prompt_file)
    # Bad data is refused before a model is downloaded.
    split = read_split(SelectBench(**{key: chosen[key] for key in _TASK}), args.data, args.limit)
    evaluate_each(args, model, functools.partial(_remote if model.is_endpoint else _local, split, chosen))


def score(args: Namespace) -> None:
    """Score replies that were made elsewhere."""
    from jaxrl_select.eval import selectbench
    from jaxrl_select.tasks.selectbench import SelectBench

    show(selectbench.score(SelectBench(**given(args, *_SCORING)), args.data, args.responses, args.out), args.out)


def _defaults(model: "RespondentSettings") -> dict[str, Any]:
    """A work folder is evaluated as its own run would do it, so that the result can be set beside eval/before."""
    from jaxrl_select.configs import base

    configs = [base.get_config().to_dict()]
    if not model.is_endpoint:
        from jaxrl_select.experiment.weights import work_folder

        if (work := work_folder(model.model)) and (own := work.experiment()).task.name == "selectbench":
            configs.append(own.model_dump())
    sections = [section for each in configs for section in (each["task"], each["episode"], {"dtype": each["dtype"]})]
    return {key: value for section in sections for key, value in section.items()}


def _read_prompt(path: Path) -> str:
    from jaxrl_select.data.records import open_text

    with open_text(path) as stream:
        if not (text := stream.read().strip()):
            raise UserError(f"{path} is empty")
    return text


def _local(
    split: "Split", chosen: Mapping[str, Any], model: "RespondentSettings", out: Path, notes: Mapping[str, Any]
) -> Mapping[str, Any]:
    from jaxrl_select.experiment.evaluation import on_selectbench
    from jaxrl_select.experiment.models import Runtime, Setup
    from jaxrl_select.experiment.settings import EpisodeSettings
    from jaxrl_select.experiment.weights import find_weights

    weights = find_weights(model.model, model.revision, model.checkpoint)
    limits = EpisodeSettings(**{key: chosen[key] for key in EpisodeSettings.model_fields})
    setup = Setup(weights.folder, split.task, limits, Runtime.everywhere(chosen["dtype"]))
    return on_selectbench(setup, weights, split, out, notes)


def _remote(
    split: "Split", chosen: Mapping[str, Any], model: "RespondentSettings", out: Path, notes: Mapping[str, Any]
) -> Mapping[str, Any]:
    from jaxrl_select.chat.endpoint import Endpoint
    from jaxrl_select.chat.remote import RemotePlayer
    from jaxrl_select.eval.results import NOTES
    from jaxrl_select.eval.selectbench import evaluate

    endpoint, tokens = Endpoint(model), chosen["max_reply_tokens"]
    provenance = {**endpoint.identity, "max_reply_tokens": tokens, NOTES: notes}
    play = RemotePlayer(endpoint, split.task, tokens).play
    return evaluate(play, split, out, provenance, chunk=_EPISODES_A_REQUEST * model.concurrency)


def _scoring_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--data", required=True, type=Path, help="a file of examples, or a prepared folder")
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument("--matcher", choices=["clause", "paper"], help="(default: clause)")
    parser.add_argument("--length-free", type=at_least(0), help="tokens that cost no penalty (default: 768)")
    parser.add_argument("--length-limit", type=at_least(1), help="where the penalty reaches -1 (default: 1024)")


def _eval_flags(parser: ArgumentParser) -> None:
    _scoring_flags(parser)
    model_flags(parser, curve=True)
    parser.epilog = "For a work folder, the defaults are those of its own config."
    parser.add_argument("--limit", type=at_least(1), help="only the first N examples")
    prompt = parser.add_mutually_exclusive_group()
    prompt.add_argument("--system-prompt", metavar="TEXT", help="in place of the task's own")
    prompt.add_argument("--system-prompt-file", type=Path, metavar="FILE", help="the same, from a file")
    parser.add_argument("--max-prompt-tokens", type=at_least(1), help="before the first turn (default: 768)")
    parser.add_argument("--max-reply-tokens", type=at_least(1), help="over both turns (default: 3072)")


def _score_flags(parser: ArgumentParser) -> None:
    _scoring_flags(parser)
    parser.add_argument("--responses", required=True, type=Path, help="a file with one reply for each example")


COMMANDS = (Command("eval selectbench", eval_, _eval_flags), Command("score selectbench", score, _score_flags))
