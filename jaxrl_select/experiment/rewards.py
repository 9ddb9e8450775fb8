"""From a config's `rewards` to what gives them."""

from collections.abc import Mapping
from typing import Any

from jaxrl_select.data.records import sha256
from jaxrl_select.experiment.loading import load_function
from jaxrl_select.experiment.settings import RewardSettings
from jaxrl_select.tasks.protocol import Rewarder, Task
from jaxrl_select.tasks.weighted import Part, Weighted


def combined(
    settings: RewardSettings, task: Task, judge: Rewarder | None, cseg: Rewarder | None
) -> tuple[Rewarder | None, Mapping[str, Any] | None]:
    """The weighted sum, and the digests of the user's files in it. The outcome alone needs no sum.

    Args:
        judge: What gives the outcome in the task's place, if anything.
    """
    if settings.is_outcome_alone:
        return judge, None
    parts, digests = {}, {}
    if weight := settings.outcome.weight:
        parts["outcome"] = Part(weight, judge.reward, judge.totals) if judge else Part(weight, task.reward)
    if cseg:
        parts["cseg"] = Part(settings.cseg.weight, cseg.reward, cseg.totals)
    for name, own in settings.own_parts.items():
        function, path = load_function(f"rewards.{name}.function", own.function)
        parts[name], digests[name] = Part(own.weight, function), sha256(path)
    return Weighted(parts), digests
