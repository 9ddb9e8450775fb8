import functools
import random

import numpy as np
import pytest
from cseg_samples import BENCH_COUNTS, trajectory
from sklearn import metrics

from jaxrl_select.eval.cseg_metrics import summarise
from jaxrl_select.eval.cseg_records import record
from jaxrl_select.eval.cseg_tables import cseg_tables
from jaxrl_select.tasks.cseg import PAPER, RELEASED, Judgment
from jaxrl_select.tasks.cseg.hierarchy import NODES, TYPES


def random_rows(seed, routing, types=TYPES, n=300):
    """Verdicts are right more often than not, and now and then missing."""
    rng, rows = random.Random(seed), []
    for _ in range(n):
        type_ = rng.choice(types)
        verdicts = {node: rng.choice(options) for node, options in NODES.items()}
        verdicts |= {node: verdict for node, verdict in routing.gold(type_).items() if rng.random() < 0.7}
        verdicts = {node: verdict for node, verdict in verdicts.items() if rng.random() > 0.03}
        weights = {node: {verdict: rng.random() for verdict in options} for node, options in NODES.items()}
        chances = {node: {v: w / sum(each.values()) for v, w in each.items()} for node, each in weights.items()}
        judgment = Judgment.along(routing, verdicts, completion_tokens=rng.randrange(99), probabilities=chances)
        rows.append(record(trajectory(type_), judgment, routing))
    return rows


def at(path, node):
    return next((step.split(":")[1] for step in path if step.split(":")[0] == node), "unreached")


@functools.cache
def levenshtein(a, b):
    if not a or not b:
        return len(a) + len(b)
    return min(levenshtein(a[1:], b) + 1, levenshtein(a, b[1:]) + 1, levenshtein(a[1:], b[1:]) + (a[0] != b[0]))


CASES = [(0, PAPER, TYPES, 300), (1, RELEASED, TYPES, 300), (2, PAPER, ("L1_fail", "L6_fail_conflict"), 12)]


@pytest.mark.parametrize("case", CASES)
def test_label_and_path_figures_equal_the_references(case):
    rows = random_rows(*case)
    gold, predicted = np.array([(row["gold_label"], row["label"] or 0) for row in rows]).T
    graded = gold[predicted > 0], predicted[predicted > 0]
    expected = {
        "ungraded": (predicted == 0).sum(),
        "exact_accuracy": metrics.accuracy_score(gold, predicted),
        "macro_recall": metrics.recall_score(gold, predicted, labels=np.unique(gold), average="macro"),
        "mae": metrics.mean_absolute_error(*graded),
        "qwk": metrics.cohen_kappa_score(*graded, labels=range(1, 8), weights="quadratic"),
        "path_edit_distance": np.mean([levenshtein(tuple(row["gold_path"]), tuple(row["path"])) for row in rows]),
        "exact_path_match": np.mean([row["path_match"] for row in rows]),
        "completion_tokens": np.mean([row["completion_tokens"] for row in rows]),
    }
    summary = summarise(rows)
    assert {name: summary[name] for name in expected} == pytest.approx(expected)
    assert summary["exact_accuracy"] == np.mean([row["exact"] for row in rows])
    assert summary["ungraded"] or len(rows) < 100


@pytest.mark.parametrize("case", CASES[:2])
@pytest.mark.parametrize("kind", ["", "unconditional_"])
def test_node_figures_equal_scikit_learns(case, kind):
    rows = random_rows(*case)
    summary = summarise(rows)
    for node, verdicts in NODES.items():
        pairs = np.array([(at(row["gold_path"], node), at(row["path"], node)) for row in rows])
        gold, predicted = (pairs if kind else pairs[pairs[:, 0] != "unreached"]).T
        scores = functools.partial(metrics.precision_recall_fscore_support, gold, predicted, average="macro")
        expected = [
            *scores(labels=verdicts if node == "L4" else ["fail"])[:3],
            scores(labels=verdicts)[2],
            metrics.accuracy_score(gold, predicted),
        ]
        names = ("precision", "recall", "f1", "macro_f1", "accuracy")
        assert [summary[f"{node}_{kind}{name}"] for name in names] == pytest.approx(expected)


def test_the_brier_score_equals_scikit_learns():
    rows, cases = random_rows(0, PAPER), []
    summary = summarise(rows)
    for node in NODES:
        failing = "conflict_missed" if node == "L4" else "fail"
        reaching = [row for row in rows if at(row["gold_path"], node) != "unreached"]
        here = [(at(row["gold_path"], node) == failing, row["probabilities"][node][failing]) for row in reaching]
        assert summary[f"{node}_brier"] == pytest.approx(metrics.brier_score_loss(*zip(*here, strict=True)))
        cases += here
    assert summary["brier"] == pytest.approx(metrics.brier_score_loss(*zip(*cases, strict=True)))


def test_gold_predictions_on_the_benchmarks_counts():
    def row(type_):
        return record(trajectory(type_), Judgment.along(RELEASED, RELEASED.gold(type_)), RELEASED)

    summary = summarise([each for type_, n in BENCH_COUNTS.items() for each in [row(type_)] * n])
    assert [summary[f"{node}_n"] for node in NODES] == [1160, 1082, 1003, 819, 219, 460, 423]
    assert {summary[name] for name in ("exact_accuracy", "qwk", "exact_path_match", "L4_f1", "L6_f1")} == {1}
    assert summary["mae"] == summary["path_edit_distance"] == 0 and "brier" not in summary
    assert {type_: summary[f"type_{type_}_n"] for type_ in TYPES} == BENCH_COUNTS


@pytest.mark.parametrize(
    ("histogram", "mean", "deep"),
    [((186, 42, 123, 63, 53, 20, 25), 2.834, 0.191), ((20, 4, 172, 110, 123, 33, 50), 4.193, 0.402)],
)
def test_the_papers_histograms(histogram, mean, deep):
    summary = summarise([{"label": label} for label, n in enumerate(histogram, start=1) for _ in range(n)])
    assert (round(summary["mean_label"], 3), round(summary["labels_5_to_7"], 3)) == (mean, deep)
    assert tuple(summary[f"label_{label}"] for label in range(1, 8)) == histogram and "qwk" not in summary


def test_with_nothing_graded_no_figure_is_made_up():
    nothing = summarise([record(trajectory("L2_fail"), Judgment.along(PAPER, {}), PAPER)])
    assert [nothing[name] for name in ("mae", "qwk", "mean_label", "L6_f1")] == [None] * 4
    assert (nothing["exact_accuracy"], nothing["L2_recall"], nothing["path_edit_distance"]) == (0, 0, 2)
    tables = cseg_tables({"a": nothing, "b": summarise(random_rows(0, PAPER))})
    assert ["Ungraded ↓", "1"] in [row[:2] for row in tables[0].rows]
    assert all("Routing: paper" in table.note for table in tables)
    assert all(len(row) == len(table.header) for table in tables for row in table.rows)
