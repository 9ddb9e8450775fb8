"""What a stage writes as it goes: `metrics.jsonl`, TensorBoard events and sample rollouts."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

from jaxrl_select.data.records import atomic_write, located, write_jsonl
from jaxrl_select.train.objective import Figures, Row

METRICS, TENSORBOARD, ROLLOUTS = "metrics.jsonl", "tensorboard", "rollouts"


class Journal:
    """Opening it forgets the stage's rows from `first_step` on: a killed run logged those after its last checkpoint."""

    def __init__(self, folder: Path, stage: str, first_step: int):
        from tensorboardX import SummaryWriter  # slow to import

        self._folder, self._stage = folder, stage
        kept = self._rows_before(first_step)
        with atomic_write(folder / METRICS) as temporary:
            temporary.write_bytes(b"".join(kept))
        self._board = SummaryWriter(str(folder / TENSORBOARD / stage), purge_step=first_step)

    def write(self, step: int, figures: Figures, groups: Sequence[Sequence[Row]] = ()) -> None:
        finite = {name: value for name, value in figures.items() if math.isfinite(value)}
        row = {"stage": self._stage, "step": step, **dict.fromkeys(figures), **finite}  # JSON has no NaN
        with (self._folder / METRICS).open("a", encoding="utf-8") as metrics:
            metrics.write(json.dumps(row) + "\n")
        for name, value in finite.items():
            self._board.add_scalar(name, value, step)
        self._board.flush()
        if groups:
            write_jsonl(self._folder / ROLLOUTS / f"step_{step:06}.jsonl", (row for group in groups for row in group))

    def close(self) -> None:
        self._board.close()

    def _rows_before(self, step: int) -> list[bytes]:
        path, kept = self._folder / METRICS, []
        for number, line in enumerate(path.read_bytes().splitlines(keepends=True) if path.exists() else [], start=1):
            if line.endswith(b"\n") and line.strip():  # the last one may have been cut off
                with located(f"{path}, line {number}"):
                    row = json.loads(line)
                if row["stage"] != self._stage or row["step"] < step:
                    kept.append(line)
        return kept
