"""`prepare cseg`: from bases to the benchmark, the reward model's data and the answer policy's prefixes."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, field_validator

from jaxrl_select.chat.asking import Respondent
from jaxrl_select.data.prepared import Splits, list_skips, prepare_folder
from jaxrl_select.data.records import expand, read_rows
from jaxrl_select.data_prep.composition import apportion
from jaxrl_select.data_prep.cseg import nodes
from jaxrl_select.data_prep.cseg.budget import Budget, TokenCounter
from jaxrl_select.data_prep.cseg.claims import generate_claims, read_claims
from jaxrl_select.data_prep.cseg.contents import contents
from jaxrl_select.data_prep.cseg.filling import BENCHMARK_COUNTS, TYPES_AN_ORDER, Filler
from jaxrl_select.data_prep.cseg.logs import is_log, read_logs
from jaxrl_select.data_prep.cseg.model_writer import ModelWriter
from jaxrl_select.data_prep.cseg.review import REJECTED, review_file
from jaxrl_select.data_prep.cseg.seeded import SeededWriter
from jaxrl_select.data_prep.cseg.wordings import Wordings
from jaxrl_select.errors import UserError
from jaxrl_select.tasks.cseg.gate import CitationGate
from jaxrl_select.tasks.cseg.generative import GenerativeGrader
from jaxrl_select.tasks.cseg.grading import Grader
from jaxrl_select.tasks.cseg.hierarchy import ROUTINGS, TYPES
from jaxrl_select.tasks.cseg.rules import RuleGrader
from jaxrl_select.tasks.cseg.trajectory import Trajectory

# The share of a source's bases that each split takes, in percent. Those of a split of size 0 go to the others.
_SHARES = {"test": 15, "train": 36, "validation": 4, "policy_train": 33, "policy_validation": 4, "policy_test": 8}
_SEEDED_DRAWS = 32


class Recipe(BaseModel):
    """Sizes default to those of Zhao et al.

    Attributes:
        train_size: Trajectories for the reward model. A tenth of them are validation.
        policy_size: Prefixes for the answer policy. A tenth of them are validation.
        warm_start_size: Trajectories on the policy's training bases, of the nine types equally.
        cell_size: Node examples in each of the 15 (node, verdict) cells.
        documents: The fewest in a pool, before truncation.
        max_tokens: Of a question, its pool and an answer.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    test_size: PositiveInt = 1160
    train_size: NonNegativeInt = 4607
    policy_size: NonNegativeInt = 2624
    policy_test_size: NonNegativeInt = 512
    warm_start_size: NonNegativeInt = 1152
    cell_size: PositiveInt = 488
    documents: int = Field(default=6, ge=6, le=200)
    max_tokens: PositiveInt = 20_480
    routing: Literal["paper", "released"] = "paper"
    seed: int = 42

    @field_validator("train_size", "policy_size")
    @classmethod
    def _leaves_validation(cls, size: int) -> int:
        if size == 1:
            raise ValueError("must be 0, or at least 2, with one for validation")
        return size

    @property
    def sizes(self) -> dict[str, int]:
        held, policy_held = (max(size // 10, min(size, 1)) for size in (self.train_size, self.policy_size))
        sizes = {
            "test": self.test_size,
            "train": self.train_size - held,
            "validation": held,
            "policy_train": self.policy_size - policy_held,
            "policy_validation": policy_held,
            "policy_test": self.policy_test_size,
            "policy_warm_start": self.warm_start_size,
        }
        return {split: size for split, size in sizes.items() if size}


def prepare_cseg(
    out: Path,
    recipe: Recipe | None = None,
    *,
    sources: Sequence[str] = (),
    model: Respondent | None = None,
    judges: Sequence[Respondent] = (),
    tokens: TokenCounter | None = None,
) -> dict[str, Any]:
    """Build the splits in `out`, unless they are there already, and return the manifest.

    Args:
        sources: Paths or globs of multi-hop questions, or with `model` of trajectories. None for the generated world.
        model: Rewrites the trajectories and regrades them. Without it, the seeded writer and the rule checker do.
        judges: Further graders, each of which must give a trajectory the same path.
    """
    recipe, tokens, paths = recipe or Recipe(), tokens or TokenCounter(), expand(sources) if sources else []
    _check_sources(paths, has_model=model is not None)
    routing = ROUTINGS[recipe.routing]
    graders: list[Grader] = [CitationGate(GenerativeGrader(model, routing)) if model else RuleGrader(routing)]
    graders += [GenerativeGrader(judge, routing) for judge in judges]
    settings = {
        **recipe.model_dump(),
        "tokenizer": tokens.name,
        "writer": model.identity if model else "seeded",
        "judges": [grader.identity for grader in graders],
    }
    build = _Build(recipe, paths, model, graders, Budget(recipe.max_tokens, tokens))
    return prepare_folder(out, "cseg", settings=settings, sources={"source": paths}, build=build.run)


def _check_sources(paths: Sequence[Path], *, has_model: bool) -> None:
    if has_model and not paths:
        raise UserError("--model rewrites real trajectories; name them with --source, or leave --model out")
    for path in paths:
        if (holds_logs := is_log(next(read_rows(path))[1])) and not has_model:
            raise UserError(f"{path} holds trajectories, which only a model can rewrite; name one with --model")
        if has_model and not holds_logs:
            raise UserError(
                f"{path} holds no trajectories (rows with messages, or with question, documents and answer); "
                "for multi-hop questions, leave --model out"
            )


@dataclass
class _Build:
    recipe: Recipe
    paths: Sequence[Path]
    model: Respondent | None
    judges: Sequence[Grader]
    budget: Budget
    skipped: Counter[str] = field(default_factory=Counter)

    def run(self) -> tuple[Splits, dict[str, Any]]:
        bases, unchecked = self._bases()
        splits = self._fill(bases)
        examples = self._node_examples(splits)
        rows = {split: [row.row() for row in found] for split, found in splits.items()}
        rows |= {split: [example._asdict() for example in found] for split, found in examples.items()}
        missing = {split: size - len(splits[split]) for split, size in self.recipe.sizes.items()}
        return rows, {
            "skipped": self.skipped,
            "bases": {**{split: len(found) for split, found in bases.items()}, "without_reference": unchecked},
            "missing": {split: count for split, count in missing.items() if count},
            "cells": nodes.cell_counts(nodes.flatten(splits.get("train", []), ROUTINGS[self.recipe.routing])),
            **contents(splits),
            **review_file(splits["test"], splits.get(REJECTED, [])),
        }

    def _bases(self) -> tuple[Mapping[str, Sequence[Any]], int]:
        """Each split's own bases, and how many had no outcome check."""
        recipe, unchecked = self.recipe, 0
        bases: list[Any]
        if not self.paths:
            return self._generated_bases(), 0
        if self.model:
            bases, unchecked = read_logs(self.paths, recipe.documents, self.skipped)
        else:
            bases = read_claims(self.paths, recipe.seed, self.skipped)
        Random(f"{recipe.seed} bases").shuffle(bases)
        wanted = {split: share for split, share in _SHARES.items() if split in map(_bases_of, recipe.sizes)}
        if len(bases) < len(wanted):
            raise UserError(
                f"{len(wanted)} splits need bases of their own, but only {len(bases)} rows are usable "
                f"(skipped: {list_skips(self.skipped)}); add source files"
            )
        return _divide(bases, Counter(list(wanted)) + apportion(len(bases) - len(wanted), wanted)), unchecked

    def _generated_bases(self) -> dict[str, list[Any]]:
        counts: Counter[str] = Counter()
        for split, size in self.recipe.sizes.items():
            orders = size if _is_prefixes(split) else math.ceil(size / TYPES_AN_ORDER)
            counts |= Counter({_bases_of(split): orders + TYPES_AN_ORDER})  # a few more, for off-topic pages
        test = generate_claims(counts.pop("test"), benchmark=True, seed=self.recipe.seed)
        others = generate_claims(counts.total(), benchmark=False, seed=self.recipe.seed)
        return {"test": test, **_divide(others, apportion(len(others), counts) if counts else {})}

    def _fill(self, bases: Mapping[str, Sequence[Any]]) -> dict[str, list[Trajectory]]:
        splits = {}
        for split, size in self.recipe.sizes.items():
            filler = self._filler(split, bases[_bases_of(split)])
            if _is_prefixes(split):
                splits[split] = filler.prefixes(size)
            else:
                weights = dict.fromkeys(TYPES, 1) if split == "policy_warm_start" else BENCHMARK_COUNTS
                filled = filler.trajectories(apportion(size, weights))
                splits[split] = filled.kept
                if split == "test" and filled.rejected:
                    splits[REJECTED] = filled.rejected
            # What a model has been paid to write or judge is kept, and the manifest says what is missing.
            if len(splits[split]) < (1 if self.model or len(self.judges) > 1 else size):
                raise UserError(
                    f"the {split} split needs {size} rows, but its {len(filler.bases)} bases gave {len(splits[split])} "
                    f"(skipped: {list_skips(self.skipped)}); lower its size or add source files"
                )
        # An id is a hash, so this order is a shuffle.
        return {split: sorted(rows, key=lambda row: row.id) for split, rows in splits.items()}

    def _filler(self, split: str, bases: Sequence[Any]) -> Filler[Any]:
        seed = f"{self.recipe.seed} {split}"
        if self.model:
            return Filler(bases, 1, ModelWriter(self.model, self.budget, seed), self.judges, self.budget, self.skipped)
        writer = SeededWriter(bases, Wordings(benchmark=split == "test"), self.budget, self.recipe.documents, seed)
        return Filler(bases, _SEEDED_DRAWS, writer, self.judges, self.budget, self.skipped)

    def _node_examples(self, splits: Mapping[str, Sequence[Trajectory]]) -> dict[str, list[nodes.NodeExample]]:
        if "train" not in splits:
            return {}
        train, validation = (
            nodes.flatten(splits[split], ROUTINGS[self.recipe.routing]) for split in ("train", "validation")
        )
        balanced = nodes.balance(train, self.recipe.cell_size, Random(f"{self.recipe.seed} cells"))
        return {"train_nodes": balanced, "validation_nodes": validation}


def _bases_of(split: str) -> str:
    return "policy_train" if split == "policy_warm_start" else split


def _is_prefixes(split: str) -> bool:
    return split.startswith("policy_") and split != "policy_warm_start"


def _divide(bases: list[Any], counts: Mapping[str, int]) -> dict[str, list[Any]]:
    remaining = iter(bases)
    return {split: [next(remaining) for _ in range(count)] for split, count in counts.items()}
