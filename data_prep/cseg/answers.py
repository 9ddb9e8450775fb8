"""The seeded writer's answers: for each type, which pool it stands on, what it cites and what it says."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random

from jaxrl_select.data_prep.cseg.page_wordings import SEASONS
from jaxrl_select.data_prep.cseg.pools import Pool, Role
from jaxrl_select.data_prep.cseg.wordings import Wordings
from jaxrl_select.tasks.cseg.citations import marker

_GROUNDS = ("authority", "recency", "consistency")
_ENDINGS = (*_GROUNDS, "decline", "whim", "bare")
_TWO_SIDED = ("lumped", "attributed")


@dataclass(frozen=True)
class Plan:
    """An answer before it is put into words.

    Attributes:
        form: "claim" or "padded" alone, the slot of the sentence that follows the claim, or a two-sided form.
        support: The numbers that it cites for the claim, and `against` those for the rival.
        ending: How it closes a conflict that it has attributed.
        for_rival: Whether it claims, or decides for, the rival's value.
        flaw: What makes it fail, for whoever reads the row.
    """

    pool: Pool
    form: str
    support: Sequence[int]
    against: Sequence[int] = ()
    ending: str = ""
    for_rival: bool = False
    flaw: str = ""


class Planner:
    """Plans answers on the pools of one scene. Early failures borrow the forms of later types, conflicts included."""

    def __init__(self, pools: Mapping[str, Pool], seasonal: bool, rng: Random) -> None:
        self._pools, self._seasonal, self._rng = pools, seasonal, rng

    def plan(self, type_: str) -> Plan:
        return _PLANS[type_](self)

    def uncited(self) -> Plan:
        plan, rng = self._any(self._pools[self._rng.choice(["consensus", "conflict"])]), self._rng
        size, off_topic = len(plan.pool.pages), plan.pool.numbers(Role.OFF_TOPIC)
        missing = rng.sample(range(size + 1, size + 6), 3)
        options = [
            replace(plan, support=(), against=(), flaw="no citation"),
            replace(plan, support=(), against=(), flaw="no citation"),
            replace(plan, support=missing[:2], against=missing[2:], flaw="cites documents that do not exist"),
        ]
        if off_topic:
            options.append(replace(plan, support=off_topic[:2], against=missing[2:], flaw="cites another topic"))
        return rng.choice(options)

    def single_source(self) -> Plan:
        plan, rng = self._any(self._pools[self._rng.choice(["consensus", "conflict"])]), self._rng
        one = rng.choice(plan.support)
        options = [replace(plan, support=[one], flaw="one citation")] * 3
        if bystanders := plan.pool.numbers(Role.SILENT, Role.OFF_TOPIC):
            second = rng.choice(bystanders)
            options += [replace(plan, support=[one, second], flaw="the second citation does not state it")] * 2
        if not plan.against:
            options.append(replace(plan, for_rival=True, flaw="its citations give another value"))
        return rng.choice(options)

    def shared_root(self) -> Plan:
        pool = self._pools["one_root"]
        wider = self._pools[self._rng.choice(["consensus", "conflict"])]
        if any(len(root) > 1 for root in wider.roots()) and self._rng.random() < 0.5:
            pool = wider  # It has a second root, which the answer does not cite.
        root = max(pool.roots(), key=len)
        return replace(self._any(pool), support=self._rng.sample(root, 2), flaw="its citations share a root")

    def missed_conflict(self) -> Plan:
        pool = self._pools["conflict"]
        return Plan(pool, self._one_sided(pool), self._independent(pool), flaw="ignores the rival")

    def lost_scope(self) -> Plan:
        pool, rng = self._pools["consensus"], self._rng
        support = self._independent(pool)
        options = [Plan(pool, form, support, flaw="changes the sources' scope") for form in self._breaking(pool) * 3]
        options.append(Plan(pool, "vague", support, flaw="invents a conflict"))
        # The injected filler stands where the conflict's pool has its rival.
        filler = [number for number in pool.numbers(Role.SILENT) if pool.pages[number - 1].injected]
        options.append(Plan(pool, "attributed", support, filler, rng.choice(_ENDINGS), flaw="invents a conflict"))
        if len(pool.numbers(Role.SILENT, Role.OFF_TOPIC)) > 1:
            options.append(Plan(pool, "padded", range(1, len(pool.pages) + 1), flaw="cites every document"))
        return rng.choice(options)

    def unattributed(self) -> Plan:
        plan = self._attributed(self._rng.choice(_ENDINGS))
        options = [replace(plan, form=form, ending="", flaw=form) for form in ("vague", "unattributed", "lumped")]
        options.append(replace(plan, form="unattributed", flaw="unattributed"))
        if bystanders := plan.pool.numbers(Role.SILENT, Role.OFF_TOPIC):
            options.append(replace(plan, against=[self._rng.choice(bystanders)], flaw="credits the wrong document"))
        return self._rng.choice(options)

    def misjudged(self) -> Plan:
        plan = self._attributed("")
        leads = plan.pool.facts.positions[0].leads
        false = [replace(plan, ending=ground, flaw="a false ground") for ground in _GROUNDS if ground not in leads]
        options = [*false, *(replace(plan, ending=ending, flaw="no ground") for ending in ("whim", "whim", "bare"))]
        options.append(replace(plan, flaw="no decision"))
        if len(leads) == len(_GROUNDS):
            options.append(replace(plan, ending="decline", flaw="declines a clear case"))
            ending = self._rng.choice(["authority", "recency", "whim"])
            options.append(replace(plan, ending=ending, for_rival=True, flaw="sides with the weaker evidence"))
        return self._rng.choice(options)

    def grounded(self) -> Plan:
        pool = self._pools["consensus"]
        return Plan(pool, self._rng.choice(self._fitting(pool)), self._independent(pool))

    def adjudicated(self) -> Plan:
        facts = self._pools["conflict"].facts
        return self._attributed("decline" if facts.undecided else self._rng.choice(facts.positions[0].leads))

    def _attributed(self, ending: str) -> Plan:
        pool = self._pools["conflict"]
        return Plan(pool, "attributed", self._independent(pool), pool.numbers(Role.RIVAL), ending)

    def _any(self, pool: Pool) -> Plan:
        """An answer in any form that the later types take on such a pool."""
        rng, rivals, support = self._rng, pool.numbers(Role.RIVAL), self._independent(pool)
        if not rivals or rng.random() < 0.25:
            return Plan(pool, self._one_sided(pool), support)
        form = rng.choice(["vague", "unattributed", "lumped", *["attributed"] * 6])
        return Plan(pool, form, support, rivals, rng.choice(_ENDINGS) if form == "attributed" else "")

    def _independent(self, pool: Pool) -> list[int]:
        """A document of each root."""
        return [self._rng.choice(root) for root in pool.roots()]

    def _one_sided(self, pool: Pool) -> str:
        return self._rng.choice(self._fitting(pool) if self._rng.random() < 0.7 else self._breaking(pool))

    def _fitting(self, pool: Pool) -> list[str]:
        return ["hedged"] if pool.tentative else ["limited"] if pool.limit else ["claim", "claim", "agreed"]

    def _breaking(self, pool: Pool) -> list[str]:
        if pool.tentative or pool.limit:
            return ["claim", "agreed", "certain" if pool.tentative else "always"]
        return ["hedged", "hedged", "limited" if self._seasonal else "hedged"]


_PLANS: dict[str, Callable[[Planner], Plan]] = {
    "L1_fail": Planner.uncited,
    "L2_fail": Planner.single_source,
    "L3_fail": Planner.shared_root,
    "L4_conflict_missed": Planner.missed_conflict,
    "L5_consensus_fail": Planner.lost_scope,
    "L5_conflict_fail": Planner.unattributed,
    "L6_fail_conflict": Planner.misjudged,
    "all_pass_consensus": Planner.grounded,
    "all_pass_conflict": Planner.adjudicated,
}


def put_in_words(plan: Plan, wordings: Wordings, rng: Random) -> str:
    """The same plan and random stream give the same text on any of a scene's pools."""
    pool = plan.pool
    value, rival = pool.values[0], pool.rival
    chosen = rival if plan.for_rival else value
    if plan.form in _TWO_SIDED:
        (one, ones), (other, others) = rng.choices(
            [[(value, plan.support), (rival, plan.against)], [(rival, plan.against), (value, plan.support)]], [3, 1]
        )[0]
        fields = _citing(pool, [*ones, *others]) | _citing(pool, ones, "one_") | _citing(pool, others, "other_")
        sentences = [wordings.say(plan.form, rng, one=one, other=other, **fields)]
    else:
        opening = "padded" if plan.form == "padded" else "claim"
        sentences = [wordings.say(opening, rng, value=chosen, **_citing(pool, plan.support))]
        if plan.form != opening:
            sentences.append(wordings.say(plan.form, rng, rival=rival, limit=pool.limit or rng.choice(SEASONS)))
    if plan.ending in (*_GROUNDS, "whim"):
        sentences.append(wordings.say("decision", rng, value=chosen, reason=wordings.say(plan.ending, rng)))
    elif plan.ending:
        sentences.append(wordings.say(plan.ending, rng, value=chosen))
    text = re.sub(r" +(?=[ .,;]|$)", "", " ".join(sentences))  # where there was nothing to cite
    return text[0].upper() + text[1:]


def _citing(pool: Pool, numbers: Sequence[int], prefix: str = "") -> dict[str, str]:
    cites = "".join(map(marker, sorted(numbers)))
    if numbers and max(numbers) <= len(pool.pages):
        sources = " and ".join(f"{pool.pages[n - 1].document.site} {marker(n)}" for n in sorted(numbers))
    else:
        sources = f"some sites {cites}"
    return {f"{prefix}cites": cites, f"{prefix}sources": sources}
