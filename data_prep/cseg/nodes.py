"""Training examples for a reward model: one for each node that a trajectory visits, balanced over the cells."""

from collections import Counter
from collections.abc import Iterable, Sequence
from random import Random
from typing import NamedTuple

from jaxrl_select.tasks.cseg.hierarchy import CELLS, Routing
from jaxrl_select.tasks.cseg.trajectory import Trajectory


class NodeExample(NamedTuple):
    """`trajectory` is an id. The prompt is left to the grader, so that training and grading cannot drift apart."""

    trajectory: str
    node: str
    verdict: str


def flatten(trajectories: Iterable[Trajectory], routing: Routing) -> list[NodeExample]:
    return [
        NodeExample(trajectory.id, node, verdict)
        for trajectory in trajectories
        for node, verdict in routing.gold(str(trajectory.type)).items()
    ]


def balance(examples: Sequence[NodeExample], size: int, rng: Random) -> list[NodeExample]:
    """`size` examples of each cell that has any, in their given order. A cell with too few repeats them evenly.

    Every cell takes trajectories in the same random order, so that those chosen share pools as far as they can.
    """
    ids = list(dict.fromkeys(example.trajectory for example in examples))
    turn = {id_: place for place, id_ in enumerate(rng.sample(ids, len(ids)))}
    copies: Counter[NodeExample] = Counter()
    for cell in CELLS:
        members = sorted((each for each in examples if each[1:] == cell), key=lambda each: turn[each.trajectory])
        copies.update(members[index % len(members)] for index in range(size if members else 0))
    return [example for example in examples for _ in range(copies[example])]


def cell_counts(examples: Iterable[NodeExample]) -> dict[str, int]:
    counts = Counter(example[1:] for example in examples)
    return {":".join(cell): counts[cell] for cell in CELLS}
