"""What every grader is, whether it writes its verdicts, classifies, or applies rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

from jaxrl_select.tasks.cseg.hierarchy import NODES, Routing, Verdicts, path_of
from jaxrl_select.tasks.cseg.trajectory import Trajectory


@dataclass(frozen=True)
class Judgment:
    """What a grader made of one trajectory.

    Attributes:
        verdicts: Those on its path, in order. If it is ungraded, those before the node that failed.
        label: None if it is ungraded. Then `failure` says why.
        reasons: By node.
        completion_tokens: Summed over its nodes.
        probabilities: Of each verdict, by node, from a grader that has them. They may cover nodes off the path.
        expected_label: The mean label under those probabilities, where they cover every node.
    """

    verdicts: Verdicts
    label: int | None
    failure: str = ""
    reasons: Mapping[str, str] = field(default_factory=dict)
    completion_tokens: int = 0
    probabilities: Mapping[str, Mapping[str, float]] | None = None
    expected_label: float | None = None

    @classmethod
    def along(
        cls,
        routing: Routing,
        verdicts: Verdicts,
        reasons: Mapping[str, str] | None = None,
        *,
        failure: str = "",
        completion_tokens: int = 0,
        probabilities: Mapping[str, Mapping[str, float]] | None = None,
    ) -> Self:
        """Follows `verdicts` from the root, and ignores those off the path. One that is missing leaves it ungraded."""
        taken, end = routing.follow(verdicts)
        kept = {node: reasons[node] for node in taken if reasons and node in reasons}
        if isinstance(end, int):
            return cls(taken, end, "", kept, completion_tokens, probabilities, _expected(routing, probabilities or {}))
        return cls(taken, None, f"{end}: {failure or 'no verdict'}", kept, completion_tokens, probabilities)

    @property
    def path(self) -> list[str]:
        return path_of(self.verdicts)


def _expected(routing: Routing, probabilities: Mapping[str, Mapping[str, float]]) -> float | None:
    if probabilities.keys() != NODES.keys():
        return None
    return sum(label * chance for label, chance in routing.label_probabilities(probabilities).items())


class Grader(Protocol):
    @property
    def routing(self) -> Routing: ...

    @property
    def identity(self) -> Mapping[str, Any]:
        """All but the routing that decides its judgments, as JSON for a provenance. `grader` names its kind."""

    def grade(self, trajectories: Sequence[Trajectory]) -> list[Judgment]:
        """A judgment for each, in order. Give many at once. One that cannot be judged is ungraded, not an error."""
