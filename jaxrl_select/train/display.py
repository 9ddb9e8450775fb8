"""Progress on standard error: a line for each step, and in a terminal a bar under them."""

import collections
import statistics
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from jaxrl_select.train.objective import Figures

_SHOWN = (
    "reward",
    "reward/judge_agrees",
    "kept_share",
    "entropy",
    "kl",
    "node_loss",
    "validation/exact_accuracy",
    "loss",
    "grad_norm",
    "validation/reward",
    "validation/loss",
    "validation/balanced_accuracy",
)


def say(message: str) -> None:
    """One line for the user. Nothing in it is read as markup."""
    Console(stderr=True).print(message, markup=False, highlight=False, emoji=False, soft_wrap=True)


class Display:
    def __init__(self, stage: str, done: int, steps: int):
        console = Console(stderr=True)
        columns = TextColumn(stage), BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}")
        self._bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        self._task = self._bar.add_task("", completed=done, total=steps)
        self._stage, self._steps = stage, steps
        self._recent: collections.deque[float] = collections.deque(maxlen=10)
        self._bar.start()

    def show(self, step: int, figures: Figures) -> None:
        hidden = "loss" if "reward" in figures else ""  # a policy-gradient loss says nothing about progress
        parts = [f"{name} {figures[name]:.3g}" for name in _SHOWN if name in figures and name != hidden]
        if "time/step_s" in figures:
            self._recent.append(figures["time/step_s"])
            # The median passes over the steps that compiled.
            left = timedelta(seconds=round(statistics.median(self._recent) * (self._steps - step)))
            self._bar.update(self._task, completed=step, description=f"{left} left")
            parts.append(f"{self._recent[-1]:.1f} s, {left} left")
        say("  ".join([f"{self._stage} {step}/{self._steps}", *parts]))

    def close(self) -> None:
        if not self._bar.disable:
            self._bar.stop()
