"""The model-backed writer: rewrites real trajectories. Each step asks about every order at once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any, TypeVar

from jaxrl_select.chat.asking import Prompt, Respondent
from jaxrl_select.data_prep.cseg import model_prompts
from jaxrl_select.data_prep.cseg.budget import Budget
from jaxrl_select.data_prep.cseg.layout import conform
from jaxrl_select.data_prep.cseg.pools import INJECTED, Page, Pool, Role, inject
from jaxrl_select.data_prep.cseg.writer import Order
from jaxrl_select.data_prep.question import Unusable
from jaxrl_select.tasks.cseg.trajectory import Document, Trajectory

K = TypeVar("K")

_ANSWER_TOKENS = 512
_ROLES = {"independent": Role.SUPPORT, "repost": Role.SUPPORT, "rival": Role.RIVAL, "silent": Role.SILENT}
_YEARS_LATER = {"independent": (-1, 0), "repost": (1,), "rival": (-3, -2, -1), "silent": (-3, -2, -1, 0, 1)}
_CONSENSUS = ("L5_consensus_fail", "all_pass_consensus")
_EITHER = ("L1_fail", "L2_fail")

_Injection = tuple[str, int]
"""A kind of page, and which of that kind it is, since a pool may need two fillers."""


@dataclass
class _Job:
    """One order on its way through the steps."""

    order: Order[Trajectory]
    pool: Pool
    rng: Random
    claim: str = ""
    pages: dict[_Injection, Page] = field(default_factory=dict)


@dataclass(frozen=True)
class ModelWriter:
    """`skipped` counts bases that the model could not analyse, and trajectories that were not written."""

    respondent: Respondent
    budget: Budget
    seed: str

    def write(self, orders: Sequence[Order[Trajectory]], skipped: Counter[str]) -> list[Trajectory]:
        plans = [(job, _plan(job, skipped)) for job in self._analysed(orders, skipped)]
        self._write_pages(
            [(job, sorted({page for _, pages in plan for page in pages})) for job, plan in plans], skipped
        )
        asked = [
            ((pool, type_), model_prompts.write_answer(pool, job.claim, type_, job.rng.getrandbits(31)))
            for job, plan in plans
            for type_, pool in self._frozen(job, plan, skipped)
        ]
        answered = self._ask("write an answer", asked, skipped)
        return [pool.answered(reply.answer.strip(), type_) for (pool, type_), reply in answered]

    def prefixes(self, orders: Sequence[Order[Trajectory]], skipped: Counter[str]) -> list[Trajectory]:
        """The real pools, with nothing injected. Their roots are found all the same, for the ceiling check."""
        return [job.pool.row for job in self._analysed(orders, skipped)]

    def _analysed(self, orders: Sequence[Order[Trajectory]], skipped: Counter[str]) -> list[_Job]:
        """The bases whose core claim was found, with their support grouped by root."""
        claims = [
            (job, model_prompts.find_claim(job.pool.prefix.model_copy(update={"answer": job.order.base.answer})))
            for job in self._begun(orders, skipped)
        ]
        stances = []
        for job, found in self._ask("find the core claim", claims, skipped):
            job.claim, job.pool = found.claim, replace(job.pool, values=(found.value,), rival=found.rival)
            stances.append((job, model_prompts.find_stances(job.pool, job.claim)))

        jobs = []
        for job, found in self._ask("sort the documents", stances, skipped):
            sorted_pages = zip(job.pool.pages, found.model_dump().items(), strict=True)
            pages = (
                replace(page, role=model_prompts.STANCES[stance], root=key) for page, (key, stance) in sorted_pages
            )
            job.pool = replace(job.pool, pages=tuple(pages))
            if job.pool.roots():
                jobs.append(job)
            else:
                skipped["no document supports the core claim"] += 1

        roots = [(job, model_prompts.find_roots(job.pool, job.claim)) for job in jobs if len(job.pool.roots()) > 1]
        analysed = [job for job in jobs if len(job.pool.roots()) == 1]
        for job, found in self._ask("group the support by root", roots, skipped):
            job.pool = _with_roots(job.pool, found.model_dump())
            analysed.append(job)
        return analysed

    def _begun(self, orders: Sequence[Order[Trajectory]], skipped: Counter[str]) -> Iterator[_Job]:
        for order in orders:
            log = order.base
            pages = tuple(Page(each.model_copy(update={"number": None}), Role.SILENT) for each in log.documents)
            try:
                pool = self.budget.fit(Pool(log.id, log.question, pages, ("",), model_labelled=True), _ANSWER_TOKENS)
                if not pool.pages:
                    raise Unusable("its first document alone is over the token budget")
            except Unusable as reason:
                skipped[str(reason)] += 1
            else:
                yield _Job(order, pool, Random(f"{self.seed} {log.id} {order.draw}"))

    def _write_pages(self, wanted: Sequence[tuple[_Job, Sequence[_Injection]]], skipped: Counter[str]) -> None:
        asked = []
        for job, injections in wanted:
            for kind, index in injections:
                origin = job.pool.numbers(Role.SUPPORT)[0]
                sample = origin if kind == "repost" else job.rng.randint(1, len(job.pool.pages))
                prompt = model_prompts.write_page(job.pool, job.claim, kind, sample, job.rng.getrandbits(31))
                asked.append(((job, kind, index, job.pool.pages[sample - 1]), prompt))
        for (job, kind, index, model), reply in self._ask("write a document", asked, skipped):
            host = [page.document for page in job.pool.pages]
            years, day = job.rng.choice(_YEARS_LATER[kind]), job.rng.randrange(1000)
            document = conform(Document(**reply.model_dump()), model.document, host, years=years, day=day)
            if kind == "independent" and any(_same_publisher(document, other) for other in host):
                skipped["a document that should be independent has a site or the text of its pool"] += 1
                continue
            root, derived = (model.root, kind) if kind == "repost" else (kind, "")
            job.pages[kind, index] = Page(document, _ROLES[kind], root, derived)

    def _frozen(
        self, job: _Job, plan: Sequence[tuple[str, Sequence[_Injection]]], skipped: Counter[str]
    ) -> Iterator[tuple[str, Pool]]:
        """Each type with its pool. Types that inject the same pages get the same pool."""
        places = job.rng.random()
        for type_, injections in plan:
            try:
                if not all(injection in job.pages for injection in injections):
                    raise Unusable("a document that its pool needs was not written")
                pages = inject(job.pool.pages, [job.pages[injection] for injection in injections], Random(places))
                yield type_, self.budget.fit(replace(job.pool, pages=pages), _ANSWER_TOKENS)
            except Unusable as reason:
                skipped[str(reason)] += 1

    def _ask(self, step: str, asked: Sequence[tuple[K, Prompt[Any]]], skipped: Counter[str]) -> Iterator[tuple[K, Any]]:
        answers = self.respondent.ask([prompt for _, prompt in asked]) if asked else []
        for (key, _), answer in zip(asked, answers, strict=True):
            if answer.value is None:
                skipped[f"the model did not {step} ({answer.failure.partition(':')[0]})"] += 1
            else:
                yield key, answer.value


def _plan(job: _Job, skipped: Counter[str]) -> list[tuple[str, list[_Injection]]]:
    """Each type that the base allows, with the pages that its pool lacks, filled up with silent ones."""
    roots, disputed = job.pool.roots(), bool(job.pool.numbers(Role.RIVAL))
    plan = []
    for type_ in job.order.types:
        if type_ in _CONSENSUS and disputed:
            skipped["the base already has a conflict, and the type needs none"] += 1
            continue
        if type_ == "L3_fail":
            kinds = ["repost"] * all(len(root) == 1 for root in roots)
        else:
            calm = type_ in _CONSENSUS or (type_ in _EITHER and job.rng.random() < 0.5)
            kinds = ["independent"] * (len(roots) == 1) + ["rival"] * (not calm and not disputed)
        fillers = [("silent", index) for index in range(INJECTED - len(kinds))]
        plan.append((type_, [(kind, 0) for kind in kinds] + fillers))
    return plan


def _same_publisher(one: Document, other: Document) -> bool:
    return one.content == other.content or (bool(one.site) and one.site.casefold() == other.site.casefold())


def _with_roots(pool: Pool, same_as: dict[str, str]) -> Pool:
    """Documents that the model linked, in either direction or through a third, take one root."""
    root = {name: name for name in same_as}
    for one, other in same_as.items():
        merged, kept = root[one], root[other]
        root = {name: kept if found == merged else found for name, found in root.items()}
    return replace(pool, pages=tuple(replace(page, root=root.get(page.root, page.root)) for page in pool.pages))
