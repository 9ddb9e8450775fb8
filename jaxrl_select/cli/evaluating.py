"""What the `eval` commands share: one model or every checkpoint of a run, and showing the result."""

from argparse import Namespace
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxrl_select.cli import flags
from jaxrl_select.cli.compare import show_report
from jaxrl_select.cli.process import start_jax

if TYPE_CHECKING:
    from jaxrl_select.chat.settings import RespondentSettings

Evaluate = Callable[["RespondentSettings", Path, Mapping[str, Any]], Mapping[str, Any]]
"""Given one model, a folder, and notes that name the model for its provenance, returns the summary."""


def chosen_model(args: Namespace, **chosen: Any) -> "RespondentSettings":
    """What the flags name, with `--checkpoint all` left to `evaluate_each`. JAX is started for a local model."""
    every = args.checkpoint == flags.EVERY_CHECKPOINT
    model = flags.respondent_settings(args, **chosen, checkpoint=0 if every else args.checkpoint)
    if not model.is_endpoint:
        start_jax()
    return model


def evaluate_each(args: Namespace, model: "RespondentSettings", evaluate: Evaluate) -> None:
    if model.is_endpoint:
        show(evaluate(model, args.out, {"model": model.model}), args.out)
        return
    from jaxrl_select.experiment.weights import find_weights, work_folder

    def at(step: int | None, out: Path) -> Mapping[str, Any]:
        notes = {"model": model.model} | ({} if step is None else {"step": step})
        return evaluate(model.model_copy(update={"checkpoint": step}), out, notes)

    if args.checkpoint == flags.EVERY_CHECKPOINT:
        _curve(model, args.out, at)
    elif work_folder(model.model):
        # The step is fixed here, since a running job may save another before the weights are read.
        show(at(find_weights(model.model, model.revision, model.checkpoint).step, args.out), args.out)
    else:
        show(at(model.checkpoint, args.out), args.out)


def show(summary: Mapping[str, Any], out: Path) -> None:
    from jaxrl_select.eval.terminal import print_summary

    print_summary(summary)
    show_report(out)


def _curve(model: "RespondentSettings", out: Path, at: Callable[[int, Path], object]) -> None:
    from jaxrl_select.eval.benchmarks import of_summary
    from jaxrl_select.eval.report.curves import checkpoints
    from jaxrl_select.eval.steps import produce_curve
    from jaxrl_select.eval.terminal import print_tables
    from jaxrl_select.experiment.weights import all_weights
    from jaxrl_select.train.display import say

    def announced(step: int, folder: Path) -> None:
        say(f"step {step}: {folder}")
        at(step, folder)

    steps = list(all_weights(model.model, model.revision))
    curve = produce_curve(out, Path(model.model), steps, announced)
    benchmark = of_summary(curve[0]["benchmark"], curve[0])
    if table := checkpoints(benchmark, {point["step"]: point for point in curve}).table:
        print_tables([table])
        show_report(out)
    else:  # one step makes no curve
        show(curve[0], out)
