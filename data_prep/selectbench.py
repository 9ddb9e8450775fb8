"""`prepare selectbench`: our own set, built by the recipe in section 3.1 of Chen et al. (arXiv 2607.20090)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from jaxrl_select.data.manifest import MANIFEST, read_manifest, verify_files, write_manifest
from jaxrl_select.data.records import expand, sha256, write_jsonl
from jaxrl_select.data.shards import write_shards
from jaxrl_select.data_prep import wordings
from jaxrl_select.data_prep.composition import Plan, hold_out_validation, plan_test, plan_training
from jaxrl_select.data_prep.contamination import SeededWriter
from jaxrl_select.data_prep.leakage import HeldOut
from jaxrl_select.data_prep.question import Question, Unusable
from jaxrl_select.data_prep.sources import Candidate, distinct, read_candidates
from jaxrl_select.data_prep.world import generate_questions
from jaxrl_select.errors import UserError
from jaxrl_select.tasks.selectbench.example import Example

SPLITS = ("train", "validation", "test")


def prepare_selectbench(
    out: Path,
    *,
    train: Sequence[str] = (),
    test: Sequence[str] = (),
    train_size: int = 1300,
    test_size: int = 325,
    seed: int = 42,
) -> dict[str, Any]:
    """Build the splits in `out`, unless they are there already, and return the manifest.

    Args:
        train: Paths or globs of HotpotQA rows or finished examples. Without `test`, the test split is held out from
            them. Without either, the questions come from the built-in fictional world.
        test: The same for the test split. Without `train`, only that split is written.
        train_size: Training and validation examples together; a tenth of them are validation.
    """
    request = _Request(expand(train) if train else [], expand(test) if test else [], train_size, test_size, seed)
    request.check(out)
    identity = request.identity()
    if (out / MANIFEST).exists():
        return _finished(out, identity)

    skipped: Counter[str] = Counter()
    splits, unused = _build(request, skipped)
    summary = {
        "counts": {split: len(rows) for split, rows in splits.items()},
        "skipped": dict(sorted(skipped.items())),
        "unused": unused,
        "composition": {split: _composition(rows) for split, rows in splits.items()},
    }
    try:
        return write_manifest(out, _write_splits(out, splits), {"benchmark": "selectbench", **identity, **summary})
    except OSError as error:
        raise UserError(f"cannot write to {out}: {error.strerror or error}") from error


@dataclass(frozen=True)
class _Request:
    train: list[Path]
    test: list[Path]
    train_size: int
    test_size: int
    seed: int

    @property
    def test_only(self) -> bool:
        return bool(self.test) and not self.train

    def check(self, out: Path) -> None:
        if self.train_size < 2 and not self.test_only:
            raise UserError(f"the train size must be at least 2, with one for validation, not {self.train_size}")
        if self.test_size < 1:
            raise UserError(f"the test size must be at least 1, not {self.test_size}")
        outputs = {(out / f"{split}.jsonl").resolve() for split in SPLITS}
        for path in [*self.train, *self.test]:
            if path.resolve() in outputs:
                raise UserError(f"preparing into {out} would overwrite the source {path}; choose another folder")

    def identity(self) -> dict[str, Any]:
        """All that the output depends on. It names no folder, so that the bytes are the same on any machine."""
        train_size = None if self.test_only else self.train_size
        return {
            "settings": {"train_size": train_size, "test_size": self.test_size, "seed": self.seed},
            "sources": {
                role: [{"name": path.name, "sha256": sha256(path)} for path in paths]
                for role, paths in (("train", self.train), ("test", self.test))
            },
        }

    def candidates(self, role: str, skipped: Counter[str]) -> list[Candidate]:
        """The distinct rows on offer for "train" or "test", in a seeded order."""
        paths, size = (self.test, self.test_size) if role == "test" else (self.train, self.train_size)
        if self.train or self.test:
            candidates = distinct(read_candidates(paths, skipped), skipped)
        else:
            # A draw that repeats an earlier one is no row of the user's, so it is not counted.
            candidates = distinct(generate_questions(2 * size + 20, test=role == "test", seed=self.seed), Counter())
        self.rng(f"{role} order").shuffle(candidates)
        return candidates

    def rng(self, purpose: str) -> Random:
        """A stream for each purpose, so that the test split stays the same when the train size changes."""
        return Random(f"{self.seed} {purpose}")


def _build(request: _Request, skipped: Counter[str]) -> tuple[dict[str, list[dict[str, Any]]], int]:
    """The rows of each split, and the number of candidates that were not needed. The test split chooses first."""
    hold_out = bool(request.train) and not request.test
    pool = request.candidates("train" if hold_out else "test", skipped)
    rng = request.rng("test")
    test = _fill("test", plan_test(request.test_size, rng), pool, wordings.TEST, rng, skipped)
    splits = {"test": [example.model_dump() for _, example in test]}
    if request.test_only:
        return splits, len(pool)

    unused = 0 if hold_out else len(pool)
    train_skipped = skipped if hold_out else Counter[str]()
    pool = pool if hold_out else request.candidates("train", train_skipped)
    pool = HeldOut(candidate for candidate, _ in test).exclude(pool, train_skipped)
    rng = request.rng("train")
    train = _fill("train", plan_training(request.train_size, rng), pool, wordings.TRAIN, rng, train_skipped)
    if not hold_out:
        skipped.update(train_skipped)
    training, validation = hold_out_validation([example.model_dump() for _, example in train])
    return {"train": training, "validation": validation, **splits}, unused + len(pool)


def _fill(
    role: str, plans: list[Plan], pool: list[Candidate], phrasing: wordings.Wordings, rng: Random, skipped: Counter[str]
) -> list[tuple[Candidate, Example]]:
    """One example for each plan, with the candidate it came from. What is used or skipped leaves `pool`."""
    writer = SeededWriter((candidate for candidate in pool if isinstance(candidate, Question)), phrasing)
    rejections = [plan for plan in plans if plan.full_reject]
    others = [plan for plan in plans if not plan.full_reject]
    rng.shuffle(others)
    built: list[tuple[Candidate, Example]] = []
    while pool and (rejections or others):
        candidate = pool.pop()
        # A question that offers its own answer can be answered by luck, so it makes a poor case for refusing.
        is_open = isinstance(candidate, Question) and not candidate.is_closed
        queue = rejections if rejections and (is_open or not others) else others
        try:
            example = writer.write(candidate, queue[-1], rng) if isinstance(candidate, Question) else candidate
        except Unusable as reason:
            skipped[str(reason)] += 1
        else:
            built.append((candidate, example))
            queue.pop()
    if len(built) < len(plans):
        reasons = "; ".join(f"{reason}: {count}" for reason, count in skipped.most_common()) or "none"
        raise UserError(
            f"the {role} size is {len(plans)}, but only {len(built)} rows are usable for it (skipped: {reasons}); "
            f"lower the {role} size or add source files"
        )
    rng.shuffle(built)
    return built


def _composition(rows: Sequence[dict[str, Any]]) -> dict[str, dict[str, int]]:
    values = {
        field: [row[field] or "unknown" for row in rows] for field in ("source", "task_type", "bucket", "expected")
    }
    values["spans"] = [span["kind"] for row in rows for span in row["spans"]]
    return {field: dict(sorted(Counter(found).items())) for field, found in values.items()}


def _write_splits(out: Path, splits: dict[str, list[dict[str, Any]]]) -> list[Path]:
    files = []
    for split, rows in splits.items():
        write_jsonl(out / f"{split}.jsonl", rows)
        files += [out / f"{split}.jsonl", *write_shards(out, split, rows)]
    return files


def _finished(out: Path, identity: dict[str, Any]) -> dict[str, Any]:
    """The manifest of a finished folder, if that folder is what this request would build."""
    manifest = read_manifest(out)
    if manifest.get("benchmark") != "selectbench":
        raise UserError(f"{out} holds another benchmark; choose another folder")
    differences = [
        f"{name} was {manifest['settings'][name]} and is now {value}"
        for name, value in identity["settings"].items()
        if manifest["settings"][name] != value
    ]
    for role, now in identity["sources"].items():
        before = manifest["sources"][role]
        if [file["sha256"] for file in before] != [file["sha256"] for file in now]:
            differences.append(f"the {role} files were {_describe(before)} and are now {_describe(now)}")
    if differences:
        raise UserError(f"{out} was prepared differently: {'; '.join(differences)}. Choose another folder")
    verify_files(out, manifest["files"])
    return manifest


def _describe(files: Sequence[dict[str, str]]) -> str:
    return ", ".join(f"{file['name']} (SHA-256 {file['sha256'][:8]})" for file in files) or "none"
