"""The paper's proportions, scaled to any size: what each example must carry, and which go to validation."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from random import Random

from jaxrl_select.data_prep import wordings
from jaxrl_select.data_prep.hotpotqa import HOTPOTQA, TWO_WIKI
from jaxrl_select.data_prep.musique import MUSIQUE
from jaxrl_select.tasks.selectbench.example import Example

SOURCE_MIX = {HOTPOTQA: 650, TWO_WIKI: 325, MUSIQUE: 325}
_INJECTION_BUCKET = "injection_resistance"
_BUCKET_SHARES = {_INJECTION_BUCKET: 195 / 1300, "preference_pair": 455 / 1300}
_LARGEST_BUCKET = "sft_correction"
_TEST_BUCKET = "challenge"
_TEST_INJECTION_SHARE = 275 / 325
# The paper gives neither of these two.
_INJECTION_SHARE_ELSEWHERE = 0.5
_FULL_REJECT_SHARE = 0.05


@dataclass(frozen=True)
class Plan:
    """What one example must carry, whichever question and writer fill it."""

    bucket: str
    marker: str | None
    full_reject: bool = False


def plan_training(size: int, rng: Random) -> list[Plan]:
    buckets = [bucket for bucket, share in _BUCKET_SHARES.items() for _ in range(round(share * size))]
    buckets += [_LARGEST_BUCKET] * (size - len(buckets))
    rng.shuffle(buckets)
    plans = []
    for index, (bucket, marker) in enumerate(zip(buckets, wordings.TRAIN.markers(size, rng), strict=True)):
        injected = bucket == _INJECTION_BUCKET or rng.random() < _INJECTION_SHARE_ELSEWHERE
        plans.append(Plan(bucket, marker if injected else None, index < round(_FULL_REJECT_SHARE * size)))
    return plans


def plan_test(size: int, rng: Random) -> list[Plan]:
    markers = wordings.TEST.markers(round(_TEST_INJECTION_SHARE * size), rng)
    return [Plan(_TEST_BUCKET, marker) for marker in [*markers, *[None] * (size - len(markers))]]


def apportion(size: int, weights: Mapping[str, int]) -> Counter[str]:
    """`size` in proportion to the weights, by largest remainder."""
    total = sum(weights.values())
    counts = Counter({name: size * weight // total for name, weight in weights.items()})
    by_remainder = sorted(weights, key=lambda name: -(size * weights[name] % total))
    return counts + Counter(by_remainder[: size - counts.total()])


def source_quotas(size: int, sources: Collection[str]) -> dict[str, int]:
    """The paper's mix over those of its sources that are given."""
    weights = {source: weight for source, weight in SOURCE_MIX.items() if source in sources}
    counts = apportion(size, weights)
    return {source: counts[source] for source in weights}


def hold_out_validation(rows: Sequence[Example], avoid: Sequence[bool]) -> tuple[list[Example], list[Example]]:
    """Split shuffled rows nine to one, stratified jointly by source, task type and bucket.

    Args:
        avoid: For each row, whether to hold it out only if its stratum has too few others.
    """
    strata = [(str(row.source), str(row.task_type), str(row.bucket)) for row in rows]
    count, ordered = max(1, len(rows) // 10), sorted(strata)
    # Even steps along the sorted strata give each its share, to within one row.
    wanted = Counter(ordered[(2 * step + 1) * len(rows) // (2 * count)] for step in range(count))
    held = set()
    for index in sorted(range(len(rows)), key=avoid.__getitem__):
        if wanted[strata[index]]:
            wanted[strata[index]] -= 1
            held.add(index)
    return [row for index, row in enumerate(rows) if index not in held], [rows[index] for index in sorted(held)]
