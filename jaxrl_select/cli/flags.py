"""What a command is, and the flags that several share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from jaxrl_select.chat.asking import Respondent
    from jaxrl_select.chat.settings import RespondentSettings

EVERY_CHECKPOINT = "all"


class Command(NamedTuple):
    """`name` is one word or two. `run` imports what it needs itself, and its docstring is the help."""

    name: str
    run: Callable[[argparse.Namespace], None]
    flags: Callable[[argparse.ArgumentParser], None]


def at_least(least: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}, not {text}")
        return int(text)

    return integer


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """The flags that were set, so that each default stands only in the function that takes it."""
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def local_model_flags(
    parser: argparse.ArgumentParser, meaning: str = "a hub name or a folder", *, required: bool = True
) -> None:
    parser.add_argument("--model", required=required, help=meaning)
    parser.add_argument("--revision", help="the hub revision")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], help="of the computation (default: float32)")


def model_flags(
    parser: argparse.ArgumentParser,
    meaning: str = "a hub name, a folder, a work folder, or the URL of an OpenAI-compatible endpoint",
    *,
    required: bool = True,
    curve: bool = False,
) -> None:
    """The flags that `respondent` reads."""
    local_model_flags(parser, meaning, required=required)
    checkpoint_flag(parser, curve=curve)
    parser.add_argument("--thinking", action=argparse.BooleanOptionalAction, help="for templates that have it (on)")
    endpoint_flags(parser)


def checkpoint_flag(parser: argparse.ArgumentParser, *, curve: bool = False) -> None:
    def step(text: str) -> int | str:
        return text if curve and text == EVERY_CHECKPOINT else at_least(0)(text)

    meaning = "of a work folder; 0 is before training" + (f", and `{EVERY_CHECKPOINT}` gives a curve" if curve else "")
    parser.add_argument("--checkpoint", type=step, metavar="STEP", help=f"{meaning} (default: the latest)")


def endpoint_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for an endpoint")
    group.add_argument("--served-model", help="its name for the model (default: the only one that it lists)")
    group.add_argument("--api-key-env", metavar="NAME", help="the variable with the key (JAXRL_SELECT_API_KEY)")
    group.add_argument("--extra-body", metavar="JSON", help="added to every request, such as a reasoning effort")
    group.add_argument("--concurrency", type=at_least(1), help="requests in flight (default: 16)")
    group.add_argument("--requests-per-second", type=float, help="(default: 8)")
    group.add_argument("--deadline", type=float, metavar="SECONDS", help="for one attempt (default: 180)")
    group.add_argument("--retries", type=at_least(0), help="(default: 8)")
    group.add_argument("--cache", type=Path, metavar="FOLDER", help="keeps replies; `prepare` has one by default")


def form_flags(parser: argparse.ArgumentParser) -> None:
    """For commands that ask a model for JSON."""
    parser.add_argument(
        "--hold",
        choices=["schema", "json", "none"],
        help="hold replies to their schema, to any JSON object (endpoints only), or to nothing (default: schema)",
    )


def respondent_settings(args: argparse.Namespace, **chosen: Any) -> "RespondentSettings":
    from jaxrl_select.chat.settings import RespondentSettings
    from jaxrl_select.data.records import located

    with located("the model's flags"):
        return RespondentSettings(**{**given(args, *RespondentSettings.model_fields), **chosen})


def respondent(args: argparse.Namespace, *, remember: bool = False, **chosen: Any) -> "Respondent":
    """The model that the flags name, with a cache if it is to `remember`. Nothing is loaded until it is used."""
    from jaxrl_select.cli.process import start_jax
    from jaxrl_select.experiment.respondents import connect

    settings = respondent_settings(args, **chosen)
    if not settings.is_endpoint:
        start_jax()
    return connect(settings.remembering() if remember else settings)
