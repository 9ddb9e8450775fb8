"""The pilot study for any number of models, ending in one table."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from jaxrl_select.chat.settings import RespondentSettings
from jaxrl_select.data.records import atomic_write
from jaxrl_select.data_prep.pilot import prepare_pilot
from jaxrl_select.data_prep.pilot_corruptions import PilotExample
from jaxrl_select.errors import UserError
from jaxrl_select.eval.pilot import evaluate, pilot_table, read_examples
from jaxrl_select.eval.tables import Table, to_latex, to_markdown
from jaxrl_select.experiment.respondents import connect
from jaxrl_select.train.settings import Settings


def _listed(names: Any) -> Any:
    return [name.strip() for name in names.split(",") if name.strip()] if isinstance(names, str) else names


class PilotData(Settings):
    source: str
    size: PositiveInt
    seed: int


class Pilot(Settings):
    """A config whose `kind` is "pilot". `configs/selectbench_pilot.py` explains the keys."""

    kind: Literal["pilot"]
    models: Annotated[list[str], BeforeValidator(_listed), Field(min_length=1)]
    dtype: Literal["float32", "bfloat16"]
    thinking: bool | None
    endpoint: dict[str, Any]
    data: PilotData
    matcher: Literal["clause", "paper"]
    max_reply_tokens: PositiveInt

    def respondents(self) -> list[RespondentSettings]:
        def settings(model: str) -> RespondentSettings:
            own = self.endpoint if RespondentSettings(model=model).is_endpoint else {"dtype": self.dtype}
            return RespondentSettings(model=model, thinking=self.thinking, **own)

        return list(map(settings, self.models))

    @model_validator(mode="after")
    def _models_can_be_reached(self) -> Self:
        self.respondents()
        return self


def run(pilot: Pilot, folder: Path) -> Table:
    """Prepares `data/`, evaluates each model into `eval/`, and returns the table. A second run does what is left."""
    data, models = pilot.data, named(pilot.respondents())
    prepare_pilot(folder / "data", source=[data.source] if data.source else [], size=data.size, seed=data.seed)
    places = {name: folder / "eval" / name for name in models}
    options = {"matcher": pilot.matcher, "max_reply_tokens": pilot.max_reply_tokens}
    return tabulate(models, read_examples(folder / "data"), places, folder, **options)


def named(models: Sequence[RespondentSettings]) -> dict[str, RespondentSettings]:
    """Each model under a name for its rows and its folder: the last part of its own, or all of it if that repeats."""

    def name(model: RespondentSettings, *, whole: bool) -> str:
        text = model.served_model if model.served_model and not whole else model.model.rstrip("/").split("://")[-1]
        short = text if whole or (model.is_endpoint and not model.served_model) else text.rpartition("/")[2]
        return re.sub(r"[^\w.-]+", "_", short).strip("._") or "model"

    for whole in (False, True):
        if len(found := {name(model, whole=whole): model for model in models}) == len(models):
            return found
    raise UserError(f"a model is given twice among {', '.join(model.model for model in models)}")


def tabulate(
    models: Mapping[str, RespondentSettings],
    examples: Sequence[PilotExample],
    places: Mapping[str, Path],
    out: Path,
    **options: Any,
) -> Table:
    """Evaluates each model into its place, one in memory at a time, and writes the table of them all into `out`."""
    for settings in models.values():
        _ = connect(settings).identity  # a misspelt last model is found before the first has run
    summaries = {
        name: evaluate(connect(settings), examples, places[name], notes={"model": settings.model}, **options)
        for name, settings in models.items()
    }
    table = pilot_table(summaries)
    for name, render in (("pilot.md", to_markdown), ("pilot.tex", to_latex)):
        with atomic_write(out / name) as draft:
            draft.write_text(render(table), encoding="utf-8")
    return table
