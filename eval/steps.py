"""The evaluations of one training run's checkpoints, side by side in one folder."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from jaxrl_select.data.records import write_jsonl
from jaxrl_select.errors import UserError
from jaxrl_select.eval.results import CURVE, NOTES, PROVENANCE, SUMMARY, read_object


def produce_curve(
    out: Path, work: Path, steps: Iterable[int], evaluate: Callable[[int, Path], object]
) -> list[dict[str, Any]]:
    """Evaluates each step into a folder of its own, and returns every summary that `out` holds, with its `step`.

    Steps that were evaluated earlier stay on the curve after training has deleted their checkpoints.
    """
    if (out / PROVENANCE).exists():
        raise UserError(f"{out} holds a single evaluation; choose another folder for the curve")
    folders = {step: out / f"step_{step:06d}" for step in steps}
    finished = {path.parent.name.removeprefix("step_"): path.parent for path in out.glob(f"step_*/{SUMMARY}")}
    earlier = {int(step): folder for step, folder in finished.items() if step.isdecimal()}
    # The others are checked by their weights, which these no longer have.
    for folder in (folder for step, folder in earlier.items() if step not in folders):
        made_by = read_object(folder / PROVENANCE).get(NOTES, {}).get("model", "another model")
        if Path(made_by).resolve() != work.resolve():
            raise UserError(f"{folder} is an evaluation of {made_by}, not of {work}; choose another folder")
    for step, folder in folders.items():
        evaluate(step, folder)
    curve = [{"step": step, **read_object(folder / SUMMARY)} for step, folder in sorted((earlier | folders).items())]
    write_jsonl(out / CURVE, curve)
    return curve
