"""`prepare selectbench`: our own set, built by the recipe in section 3.1 of Chen et al. (arXiv 2607.20090)."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

from jaxrl_select.chat.asking import Respondent
from jaxrl_select.data.prepared import Splits, list_skips, prepare_folder
from jaxrl_select.data.records import expand
from jaxrl_select.data_prep import wordings
from jaxrl_select.data_prep.audits import audit
from jaxrl_select.data_prep.composition import (
    SOURCE_MIX,
    Plan,
    hold_out_validation,
    plan_test,
    plan_training,
    source_quotas,
)
from jaxrl_select.data_prep.contamination import SeededWriter
from jaxrl_select.data_prep.leakage import HeldOut, sharing_evidence
from jaxrl_select.data_prep.model_writer import ModelWriter
from jaxrl_select.data_prep.pool import Pool
from jaxrl_select.data_prep.question import Unusable
from jaxrl_select.data_prep.ramdocs import RAMDOCS
from jaxrl_select.data_prep.sources import distinct, read_sources
from jaxrl_select.data_prep.world import generate_questions
from jaxrl_select.data_prep.writer import Order, Writer
from jaxrl_select.errors import UserError
from jaxrl_select.tasks.selectbench.example import Example

_TEST_SIZE = 325
_MODEL_PATIENCE = 64


def prepare_selectbench(
    out: Path,
    *,
    train: Sequence[str] = (),
    test: Sequence[str] = (),
    train_size: int = 1300,
    test_size: int | None = None,
    seed: int = 42,
    pool_sources: bool = False,
    writer: Respondent | None = None,
) -> dict[str, Any]:
    """Build the splits in `out`, unless they are there already, and return the manifest.

    Args:
        train: Paths, globs or hub addresses of source rows or finished examples. Without `test`, the test split is
            held out from them. Without either, the questions come from the built-in fictional world.
        test: The same for the test split. Without `train`, only that split is written.
        train_size: Training and validation examples together; a tenth of them are validation.
        test_size: By default 325, or all of RAMDocs where that is the test set.
        pool_sources: Draw training rows from all sources alike, not in the paper's mix.
        writer: The model that writes and reviews the contamination. By default a seeded program writes it.
    """
    files = {"train": expand(train), "test": expand(test)}
    test_only = bool(test) and not train
    if train_size < 2 and not test_only:
        raise UserError(f"the train size must be at least 2, with one for validation, not {train_size}")
    if test_size is not None and test_size < 1:
        raise UserError(f"the test size must be at least 1, not {test_size}")
    if test_size is None and {next(read_sources([path]))[0] for path in files["test"]} != {RAMDOCS}:
        test_size = _TEST_SIZE
    build = _Build(files, None if test_only else train_size, test_size, seed, pool_sources, writer)
    return prepare_folder(out, "selectbench", settings=build.settings(), sources=files, build=build.run)


@dataclass(frozen=True)
class _Build:
    """A train size of None means no training splits, and a test size of None every usable row."""

    files: Mapping[str, Sequence[Path]]
    train_size: int | None
    test_size: int | None
    seed: int
    pool_sources: bool
    model: Respondent | None
    reviews: list[Counter[str]] = field(default_factory=list)

    def settings(self) -> dict[str, Any]:
        return {
            "train_size": self.train_size,
            "test_size": self.test_size,
            "seed": self.seed,
            "pool_sources": self.pool_sources or None,
            "writer": dict(self.model.identity) if self.model else None,
        }

    def run(self) -> tuple[Splits, dict[str, Any]]:
        """The test split chooses first. Every file is read before that, so that a bad one wastes no model's time."""
        held_out = bool(self.files["train"]) and not self.files["test"]
        pools = [] if held_out else [self._pool("test", self.test_size or 0)]
        pools += [self._pool("train", self.train_size)] if self.train_size else []
        if self.model:
            self._check_before_paying(pools)
        splits = {"test": self._test(pools[0])}
        if self.train_size:
            examples = self._training(pools[-1], self.train_size, splits["test"])
            training, validation = hold_out_validation(examples, avoid=sharing_evidence(examples))
            splits = {"train": training, "validation": validation, **splits}
        fields = {
            "skipped": sum((pool.skipped() for pool in pools), Counter()),
            "unused": sum(pool.left() for pool in pools),
            "composition": {split: _composition(examples) for split, examples in splits.items()},
            **({"reviews": dict(sorted(sum(self.reviews, Counter()).items()))} if self.model else {}),
            **audit(splits),
        }
        return {split: [example.model_dump() for example in examples] for split, examples in splits.items()}, fields

    def _check_before_paying(self, pools: Sequence[Pool]) -> None:
        """Refuse what no writer could finish."""
        for role, pool, size in (("test", pools[0], self.test_size), ("train", pools[-1], self.train_size)):
            quotas = self._quotas(role, pool, size or 0)
            _check_enough(role, pool, quotas, {source: pool.left(source) for source in quotas})
        if not any(pool.peers() for pool in pools):
            raise UserError("the files hold no question for a model to contaminate; leave out --model")

    def _quotas(self, role: str, pool: Pool, size: int) -> Mapping[str | None, int]:
        """How many examples each source is to give. None stands for any source."""
        is_mixed = len(pool.rows) > 1 and pool.rows.keys() <= SOURCE_MIX.keys()
        if role == "test" or self.pool_sources or not is_mixed:
            return {None: size}
        return dict(source_quotas(size, pool.rows).items())

    def _pool(self, role: str, size: int) -> Pool:
        if any(self.files.values()):
            return Pool(read_sources(self.files[role]), self._rng(f"{role} order"))
        # A draw that repeats an earlier one is no row of the user's, so it is not counted.
        questions = distinct(generate_questions(2 * size + 20, test=role == "test", seed=self.seed), Counter())
        return Pool(((question.source, question) for question in questions), self._rng(f"{role} order"))

    def _test(self, pool: Pool) -> list[Example]:
        rng = self._rng("test")
        plans = plan_test(self.test_size or max(pool.left(), 1), rng)
        return self._fill("test", pool, plans, self._writer(pool, wordings.TEST), rng)

    def _training(self, pool: Pool, size: int, test: Sequence[Example]) -> list[Example]:
        held_out, rng = HeldOut(test), self._rng("train")
        pool.exclude(held_out.reason_against)
        plans = plan_training(size, rng)
        return self._fill("train", pool, plans, _LeakProof(self._writer(pool, wordings.TRAIN), held_out), rng)

    def _fill(self, role: str, pool: Pool, plans: list[Plan], writer: Writer, rng: Random) -> list[Example]:
        """An example for each plan, in a seeded order."""
        quotas, dealt = self._quotas(role, pool, len(plans)), iter(rng.sample(plans, len(plans)))
        patience = _MODEL_PATIENCE if self.model else None
        built = {
            source: pool.fill(list(islice(dealt, quota)), writer, source=source, patience=patience)
            for source, quota in quotas.items()
        }
        _check_enough(role, pool, quotas, {source: len(examples) for source, examples in built.items()})
        examples = [example for part in built.values() for example in part]
        rng.shuffle(examples)
        return examples

    def _writer(self, pool: Pool, phrasing: wordings.Wordings) -> Writer:
        if not self.model:
            return SeededWriter(pool.peers(), phrasing, self.seed)
        writer = ModelWriter(self.model, phrasing, self.seed)
        self.reviews.append(writer.reviews)
        return writer

    def _rng(self, purpose: str) -> Random:
        """A stream for each purpose, so that the test split stays the same when the train size changes."""
        return Random(f"{self.seed} {purpose}")


@dataclass(frozen=True)
class _LeakProof:
    """A writer whose contamination quotes none of the test split's evidence."""

    writer: Writer
    held_out: HeldOut

    def write(self, orders: Sequence[Order]) -> list[Example | Unusable]:
        clean = [Order(self.held_out.without_leaking_pages(question), plan) for question, plan in orders]
        return [self._checked(found) if isinstance(found, Example) else found for found in self.writer.write(clean)]

    def _checked(self, example: Example) -> Example | Unusable:
        reason = self.held_out.reason_against(example)
        return Unusable(reason) if reason else example


def _check_enough(role: str, pool: Pool, quotas: Mapping[str | None, int], usable: Mapping[str | None, int]) -> None:
    faults = [
        (f"the paper's mix takes {quota} from {source}, of which " if source else "")
        + f"only {usable[source]} rows are usable for it (skipped: {list_skips(pool.skipped(source))})"
        for source, quota in quotas.items()
        if usable[source] < quota
    ]
    if faults:
        pooling = "" if None in quotas else ", or let the other sources make up for it with --pool-sources"
        raise UserError(
            f"the {role} size is {sum(quotas.values())}, but {', and '.join(faults)}; "
            f"lower the {role} size or add source files{pooling}"
        )


def _composition(examples: Sequence[Example]) -> dict[str, dict[str, int]]:
    names = ("source", "task_type", "bucket", "expected")
    values = {name: [getattr(example, name) or "unknown" for example in examples] for name in names}
    values["spans"] = [span.kind for example in examples for span in example.spans]
    return {name: dict(sorted(Counter(found).items())) for name, found in values.items()}
