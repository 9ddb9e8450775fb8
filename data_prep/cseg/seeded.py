"""The seeded writer: pools and answers from templates, so that every label holds by construction."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from jaxrl_select.data_prep.cseg.answers import Planner, put_in_words
from jaxrl_select.data_prep.cseg.budget import Budget
from jaxrl_select.data_prep.cseg.claims import Claim
from jaxrl_select.data_prep.cseg.pools import Pool
from jaxrl_select.data_prep.cseg.scenarios import SCENARIOS, Scene
from jaxrl_select.data_prep.cseg.wordings import Wordings
from jaxrl_select.data_prep.cseg.writer import Order
from jaxrl_select.data_prep.question import Unusable
from jaxrl_select.tasks.cseg.trajectory import Trajectory

_ANSWER_TOKENS = 128
_PREFIX_WEIGHTS = (1, 2, 2)  # of the scenarios. One root caps the label at 3, so it teaches a policy the least.
_TRIES = 20


@dataclass(frozen=True)
class SeededWriter:
    """What it writes for an order depends only on that order, the peers and the seed.

    Attributes:
        peers: The bases of the same split, whose pages fill pools as off-topic results.
        documents: The fewest in a pool, before truncation.
    """

    peers: Sequence[Claim]
    wordings: Wordings
    budget: Budget
    documents: int
    seed: str

    def write(self, orders: Sequence[Order[Claim]], skipped: Counter[str]) -> list[Trajectory]:
        written = []
        for order in orders:
            try:
                written += self._answers(order, skipped)
            except Unusable as reason:
                skipped[str(reason)] += len(order.types)
        return written

    def prefixes(self, orders: Sequence[Order[Claim]], skipped: Counter[str]) -> list[Trajectory]:
        prefixes = []
        for order in orders:
            (scenario,) = self._rng(order, "scenario").choices(SCENARIOS, _PREFIX_WEIGHTS)
            try:
                prefixes.append(self._fitted(self._scene(order).pools[scenario]).row)
            except Unusable as reason:
                skipped[str(reason)] += 1
        return prefixes

    def _answers(self, order: Order[Claim], skipped: Counter[str]) -> list[Trajectory]:
        scene = self._scene(order)
        pools = {name: self._fitted(pool) for name, pool in scene.pools.items()}
        planner = Planner(pools, scene.seasonal, self._rng(order, "plans"))
        written: dict[str, Trajectory] = {}
        for type_ in order.types:
            plan = planner.plan(type_)
            notes = {"flaw": plan.flaw} if plan.flaw else {}
            # The wording follows the form and not the type, so the same answer recurs under different labels.
            voices = (self._rng(order, f"{plan.form} {plan.ending} {attempt}") for attempt in range(_TRIES))
            rows = (plan.pool.answered(put_in_words(plan, self.wordings, voice), type_, **notes) for voice in voices)
            if row := next((row for row in rows if row.id not in written), None):
                written[row.id] = row
            else:
                skipped["no new wording is left for the pool"] += 1
        return list(written.values())

    def _scene(self, order: Order[Claim]) -> Scene:
        return Scene(order.base, self.peers, self.wordings, self.documents, self._rng(order, "scene"))

    def _fitted(self, pool: Pool) -> Pool:
        return self.budget.fit(pool, _ANSWER_TOKENS)

    def _rng(self, order: Order[Claim], purpose: str) -> Random:
        return Random(f"{self.seed} {order.base.id} {order.draw} {purpose}")
