"""The training loop. Run it again after any interruption, and it goes on as if there had been none."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from jaxrl_select.errors import Outage, UserError
from jaxrl_select.handle import Model
from jaxrl_select.train.checkpoints import Checkpoints
from jaxrl_select.train.display import Display, say
from jaxrl_select.train.journal import ROLLOUTS, Journal
from jaxrl_select.train.objective import Figures, Objective, Row
from jaxrl_select.train.settings import LoggingSettings, StageSettings
from jaxrl_select.train.trainer import Trainer

PATIENCE = 3
"""Training stops after this many steps in a row without an update."""


def train(
    model: Model,
    objective: Objective,
    settings: StageSettings,
    logging: LoggingSettings,
    *,
    stage: str,
    logs: Path,
    checkpoints: Path,
) -> None:
    """Trains `model` in place up to `settings.steps`, from the latest of `checkpoints` if there is one."""
    settings = settings.settled(getattr(objective, "examples", None) if settings.epochs else None)
    trainer = Trainer.start(model, settings)
    with ExitStack() as stack:
        saved = stack.enter_context(closing(Checkpoints(checkpoints, logging.keep_checkpoints)))
        if saved.latest is not None:
            saved.restore(trainer)
            say(f"{stage}: resuming after step {trainer.step}")
        journal = stack.enter_context(closing(Journal(logs, stage, trainer.step + 1 if trainer.step else 0)))
        display = stack.enter_context(closing(Display(stage, trainer.step, settings.steps)))

        def due(every: int) -> bool:
            return every > 0 and (trainer.step % every == 0 or trainer.step == settings.steps)

        def log(figures: Figures, groups: Sequence[Sequence[Row]] = ()) -> None:
            """Before any checkpoint, so that no step that is saved lacks its row, even if its validation fails."""
            try:
                figures |= _validate(objective, model) if due(logging.validate_every) else {}
            finally:
                journal.write(trainer.step, figures, groups[: logging.rollout_groups])
            display.show(trainer.step, figures)

        if trainer.step == 0 and due(logging.validate_every):
            log({})

        reason = f"the episodes and their rewards are in {logs / ROLLOUTS}"
        while trainer.step < settings.steps:
            try:
                batch, figures = trainer.advance(objective)
                log(figures, batch.groups)
            except Outage as error:
                if trainer.step:
                    saved.save(trainer)
                raise Outage(f"{stage} stopped after step {trainer.step}: {error}. The same command resumes") from error
            if trainer.idle:
                reason = batch.why_empty or "the gradient was not finite; try a lower learning rate, or float32"
                say(f"{stage}: step {trainer.step} made no update: {reason}")
            stuck = trainer.idle > 0 and trainer.idle % PATIENCE == 0 and trainer.step < settings.steps
            if stuck or due(logging.checkpoint_every):
                saved.save(trainer)
            if stuck:
                raise UserError(
                    f"{stage} stopped at step {trainer.step}, after {trainer.idle} steps without an update: {reason}. "
                    "The same command goes on from here, with fresh examples"
                )
    if settings.steps and not trainer.optimiser.updates:
        raise UserError(f"none of the {settings.steps} step(s) of {stage} made an update: {reason}")


def _validate(objective: Objective, model: Model) -> Figures:
    start = time.perf_counter()
    figures = {f"validation/{name}": value for name, value in objective.validate(model).items()}
    return {**figures, "time/validation_s": time.perf_counter() - start}
