"""The decision tree of Zhao et al. (arXiv 2610.17827), as data: its edges, and where each type of answer ends."""

from collections.abc import Mapping
from dataclasses import dataclass

Verdicts = Mapping[str, str]
"""Each node's verdict. Those that a routing returns are in the order of the path."""

ROOT = "L1"
LABELS = range(1, 8)

# A verdict leads to the next node, or to a label.
_EDGES: dict[str, dict[str, str | int]] = {
    "L1": {"pass": "L2", "fail": 1},
    "L2": {"pass": "L3", "fail": 2},
    "L3": {"pass": "L4", "fail": 3},
    "L4": {"consistent": "L5_consensus", "conflict_identified": "L5_conflict", "conflict_missed": 4},
    "L5_consensus": {"pass": 7, "fail": 5},
    "L5_conflict": {"pass": "L6", "fail": 5},
    "L6": {"pass": 7, "fail": 6},
}
NODES = {node: tuple(edges) for node, edges in _EDGES.items()}
"""Each node's verdicts, the failing one last. A node comes after all that lead to it."""

CELLS = tuple((node, verdict) for node, verdicts in NODES.items() for verdict in verdicts)

LABEL_NAMES = {
    1: "No relevant citation",
    2: "One source",
    3: "One evidence root",
    4: "Conflict missed",
    5: "Scope or attribution lost",
    6: "Poorly adjudicated",
    7: "Grounded",
}

# A type passes every node on its way but for these.
_ENDS = {
    "L1_fail": {"L1": "fail"},
    "L2_fail": {"L2": "fail"},
    "L3_fail": {"L3": "fail"},
    "L4_conflict_missed": {"L4": "conflict_missed"},
    "L5_consensus_fail": {"L4": "consistent", "L5_consensus": "fail"},
    "L5_conflict_fail": {"L4": "conflict_identified", "L5_conflict": "fail"},
    "L6_fail_conflict": {"L4": "conflict_identified", "L6": "fail"},
    "all_pass_consensus": {"L4": "consistent"},
    "all_pass_conflict": {"L4": "conflict_identified"},
}
TYPES = tuple(_ENDS)
"""The nine types of trajectory."""

EXTRA_TYPE = "L6_fail_consensus"
"""A tenth that only the released routing can reach. Figures leave it out, and count it."""

ALIASES = {"L7_pass_consensus": "all_pass_consensus", "L7_pass_conflict": "all_pass_conflict"}
"""The released data's names for two types."""


@dataclass(frozen=True)
class Routing:
    name: str
    edges: Mapping[str, Mapping[str, str | int]]

    def follow(self, verdicts: Verdicts) -> tuple[dict[str, str], str | int]:
        """The verdicts on the path from the root, and where it ends: at a label, or at a node that has no verdict."""
        taken: dict[str, str] = {}
        at: str | int = ROOT
        while isinstance(at, str) and at in verdicts:
            taken[at] = verdicts[at]
            at = self.edges[at][verdicts[at]]
        return taken, at

    def label_probabilities(self, probabilities: Mapping[str, Mapping[str, float]]) -> dict[int, float]:
        """Each label's probability: that of every path to it, which is the product of its verdicts'."""
        reached: dict[str | int, float] = dict.fromkeys([*NODES, *LABELS], 0.0) | {ROOT: 1.0}
        for node, verdict in CELLS:
            reached[self.edges[node][verdict]] += reached[node] * probabilities[node][verdict]
        return {label: reached[label] for label in LABELS}

    def gold(self, type_: str) -> dict[str, str]:
        """The verdicts on the path of one of the nine types."""
        return self.follow(dict.fromkeys(NODES, "pass") | _ENDS[type_])[0]


PAPER = Routing("paper", _EDGES)
RELEASED = Routing("released", {**_EDGES, "L5_consensus": {"pass": "L6", "fail": 5}})
"""The authors' code sends a passed `L5_consensus` on to `L6`, where the paper's text stops."""

ROUTINGS = {routing.name: routing for routing in (PAPER, RELEASED)}

TYPE_LABELS = {**{type_: int(PAPER.follow(PAPER.gold(type_))[1]) for type_ in TYPES}, EXTRA_TYPE: 6}


def path_of(verdicts: Verdicts) -> list[str]:
    """The stored form of a path: `["L1:pass", "L2:fail"]`."""
    return [f"{node}:{verdict}" for node, verdict in verdicts.items()]


def verdicts_of(path: list[str]) -> dict[str, str]:
    return {node: verdict for node, _, verdict in (step.partition(":") for step in path)}


def checked_verdict(node: str, verdict: object) -> str:
    if node not in NODES:
        raise ValueError(f"{node!r} is not a node; the nodes are {', '.join(NODES)}")
    if not isinstance(verdict, str) or verdict not in NODES[node]:
        raise ValueError(f"the verdict at {node} must be one of {', '.join(NODES[node])}, not {verdict!r:.60}")
    return verdict
