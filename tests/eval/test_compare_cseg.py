import re
from collections import Counter

import numpy as np
import pytest
from compared import folder, outputs
from cseg_samples import BENCH_COUNTS, trajectory

from jaxrl_select.data.records import write_jsonl
from jaxrl_select.errors import UserError
from jaxrl_select.eval.compare import compare
from jaxrl_select.eval.cseg_records import record
from jaxrl_select.eval.report import write_report
from jaxrl_select.eval.report.flow import flow_of
from jaxrl_select.eval.terminal import print_comparison
from jaxrl_select.tasks.cseg import PAPER, RELEASED, Judgment
from jaxrl_select.tasks.cseg.hierarchy import TYPE_LABELS, TYPES, path_of

TYPE_OF = {TYPE_LABELS[type_]: type_ for type_ in TYPES}


def graded(key, as_type, gold=None, **fields):
    """Judged to be of `as_type`, or with None left ungraded at L2."""
    verdicts = PAPER.gold(as_type) if as_type else {"L1": "pass"}
    judgment = Judgment.along(PAPER, verdicts, {node: f"Because of <{node}>." for node in verdicts})
    return record(trajectory(gold, id=str(key)), judgment, PAPER) | {"completion_tokens": 10 * len(verdicts), **fields}


def policy(path, labels, **fields):
    write_jsonl(path, [graded(i, TYPE_OF.get(n), answer=f"{path.stem} says", **fields) for i, n in enumerate(labels)])
    return path


def test_two_graders(tmp_path, capsys):
    mistakes = {"L1_fail": "L3_fail", "L2_fail": None, "L5_consensus_fail": "L5_conflict_fail"}
    weak = folder(tmp_path / "weak", [graded(t, mistakes.get(t, t), t) for t in TYPES])
    comparison = compare([weak, folder(tmp_path / "strong", [graded(t, t, t) for t in TYPES])], tmp_path)
    assert [(t["outcome"], t["n"], t["up"]) for t in comparison["comparisons"]] == [
        ("exact", 9, 2),
        ("path_match", 9, 3),
    ]
    assert [(run["ungraded"], run["exact_accuracy"]) for run in comparison["runs"]] == [(1, 7 / 9), (0, 1)]

    html, markdown, latex = outputs(tmp_path)
    print_comparison(comparison)
    assert "Routing: paper" in html and "Routing: paper" in capsys.readouterr().out
    assert markdown.count("Routing: paper") == markdown.count("## ") == latex.count("Routing: paper")
    matrix = re.findall(r'--share: [\d.]+">(\d*)<', html)[: 7 * 8]  # The weak grader's, with a column for ungraded.
    cells = {(index // 8 + 1, index % 8 + 1): int(count) for index, count in enumerate(matrix) if count}
    assert cells == {(1, 3): 1, (2, 8): 1, (3, 3): 1, (4, 4): 1, (5, 5): 2, (6, 6): 1, (7, 7): 2}
    assert "L1: pass (gold: fail)" in html and "Because of &lt;L3&gt;." in html and "Accuracy against tokens" in html


def test_two_policies_with_the_papers_histograms(tmp_path):
    histograms = {"before": [186, 42, 123, 63, 53, 20, 25], "after": [20, 4, 172, 110, 123, 33, 50]}
    files = [policy(tmp_path / f"{k}.jsonl", np.repeat(range(1, 8), v)) for k, v in histograms.items()]
    mean, share = compare(files, tmp_path)["comparisons"]
    assert (mean["left"], round(mean["left_mean"], 3), round(mean["right_mean"], 3)) == ("before", 2.834, 4.193)
    assert (round(share["left_mean"], 1), round(share["right_mean"], 1)) == (19.1, 40.2)
    html = outputs(tmp_path)[0]
    assert "Mean label rose by 1.359 from before to after. The difference survives" in html
    assert "before says" in html and "after says" in html


def test_an_ungraded_row_is_counted_and_is_no_label(tmp_path):
    files = [
        policy(tmp_path / "a.jsonl", [7, None, 3], grader="x"),
        policy(tmp_path / "b.jsonl", [7, 1, 5], grader="y"),
    ]
    comparison = compare(files, tmp_path)
    mean = comparison["comparisons"][0]
    assert (mean["n"], mean["left_out"], mean["delta"]) == (2, 1, 1)
    assert (comparison["runs"][0]["ungraded"], comparison["runs"][0]["mean_label"]) == (1, 5)
    for text in outputs(tmp_path):
        assert "left ungraded: up to 1 here" in text and "evaluated with different grader" in text


def test_seeds_of_a_policy(tmp_path):
    labels = {"base": [1, 1, 3], "a": [7, 5, None], "b": [7, 7, 3], "c": [5, 7, 3]}
    base, *seeds = (policy(tmp_path / f"{name}.jsonl", each) for name, each in labels.items())
    mean = compare([base], tmp_path, seeds={"trained": seeds})["comparisons"][0]
    assert (mean["test"], mean["left_out"], mean["delta"]) == ("seeds", 1, pytest.approx(16 / 3))
    assert "| 7 Grounded | 0 (0.0%) | 1.3 (" in outputs(tmp_path)[1]


@pytest.mark.parametrize("labels", [[1, 3, 3, None], [None]])
def test_the_audit_of_a_log(tmp_path, labels):
    assert write_report(policy(tmp_path / "log.jsonl", labels)) == tmp_path / "log.report.html"
    html, markdown, _ = outputs(tmp_path, "log.")
    assert f"| 3 One evidence root | {labels.count(3)} (" in markdown and "| Ungraded | 1 (" in markdown
    assert "Flow through the tree" in html and "Confusion" not in html
    assert html.count("Because of &lt;L1&gt;.") == len(labels)


def test_the_flow_of_the_benchmark_under_both_routings():
    for routing, at_l6 in ((PAPER, "309"), (RELEASED, "423")):
        flow = flow_of("", [path_of(routing.gold(type_)) for type_ in Counter(BENCH_COUNTS).elements()], routing)
        assert [box.caption for box in flow.boxes[:7]] == ["1,160", "1,082", "1,003", "819", "219", "460", at_l6]
        assert flow.boxes[-1].caption == "242 (20.9%)"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"routing": "released"}, "routing is 'paper' in one and 'released' in the other"),
        ({"answer": "Another."}, "in the answer of 'x'"),
        ({"documents": []}, "in the documents of 'x'"),
        ({"gold_label": 2}, "in the gold_label of 'x'"),
        ({"label": 0}, "id 'x': label must be a whole number from 1 to 7"),
        ({"label": True}, "label must be"),
        ({"path": ["L1:maybe"]}, "the verdict at L1 must be one of"),
        ({"path": "L1:fail"}, "path must be a list"),
        ({"probabilities": {"L1": {"pass": 1}}}, "probabilities must"),
    ],
)
def test_graders_that_cannot_be_paired_are_refused(tmp_path, change, message):
    row = graded("x", "L1_fail", "L1_fail")
    with pytest.raises(UserError, match=message):
        compare([folder(tmp_path / "a", [row]), folder(tmp_path / "b", [row | change])], tmp_path)
