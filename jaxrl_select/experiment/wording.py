"""Which prompts a generative grader is asked with: those that the user names, or else those it was trained on."""

from pathlib import Path

from jaxrl_select.chat.settings import RespondentSettings
from jaxrl_select.data.records import located, write_json
from jaxrl_select.eval.results import read_object
from jaxrl_select.tasks.cseg.prompts import WORDINGS, PoolFirst, Prompts, Templates

RECORD = "cseg_prompts.json"
"""In an exported model's folder, and in the work folder that trained it."""


def prompts_for(model: RespondentSettings, named: str | Path | None = None) -> Prompts:
    """`named` is `full`, `terse`, or a file like the authors' prompt_config.json."""
    if named:
        return WORDINGS[str(named)] if str(named) in WORDINGS else _read(Path(named).expanduser())
    if model.is_endpoint:
        return PoolFirst()
    if not (folder := Path(model.model).expanduser()).is_dir():
        from jaxrl_select.model import huggingface  # JAX

        folder = huggingface.locate(model.model, model.revision or None)
    return _read(folder / RECORD) if (folder / RECORD).exists() else PoolFirst()


def record(prompts: Prompts, folder: Path) -> None:
    write_json(folder / RECORD, prompts.record)


def _read(path: Path) -> Prompts:
    if (wording := read_object(path).get("wording")) is None:
        return Templates.read(path)
    with located(str(path)):
        if str(wording) not in WORDINGS:
            raise ValueError(f"its wording must be {' or '.join(WORDINGS)}, not {wording!r:.60}")
    return WORDINGS[wording]
