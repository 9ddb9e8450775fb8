from collections import Counter

import pytest
from cseg_samples import BENCH_COUNTS, trajectory

from jaxrl_select.errors import UserError
from jaxrl_select.tasks.cseg import PAPER, RELEASED, Citations, Document, Judgment
from jaxrl_select.tasks.cseg.hierarchy import CELLS, NODES, TYPE_LABELS, TYPES


def visits(routing):
    return Counter(node for type_, n in BENCH_COUNTS.items() for node in list(routing.gold(type_)) * n)


def test_the_benchmark_reaches_each_node_as_often_as_the_paper_counts():
    assert sum(BENCH_COUNTS.values()) == 1160 and len(CELLS) == 15
    assert [visits(RELEASED)[node] for node in NODES] == [1160, 1082, 1003, 819, 219, 460, 423]
    assert visits(RELEASED).total() == 5166
    assert [visits(PAPER)[node] for node in NODES] == [1160, 1082, 1003, 819, 219, 460, 309]


@pytest.mark.parametrize("routing", [PAPER, RELEASED])
def test_each_type_has_its_own_path_and_the_papers_label(routing):
    judgments = [Judgment.along(routing, routing.gold(type_)) for type_ in TYPES]
    assert [each.label for each in judgments] == [TYPE_LABELS[type_] for type_ in TYPES] == [1, 2, 3, 4, 5, 5, 6, 7, 7]
    assert len({tuple(each.path) for each in judgments}) == 9


def test_the_routings_part_after_a_passed_consensus():
    verdicts = {**PAPER.gold("all_pass_consensus"), "L6": "fail"}
    assert (Judgment.along(PAPER, verdicts).label, Judgment.along(RELEASED, verdicts).label) == (7, 6)
    assert Judgment.along(PAPER, verdicts).path == [
        "L1:pass",
        "L2:pass",
        "L3:pass",
        "L4:consistent",
        "L5_consensus:pass",
    ]


def test_a_gap_in_the_path_is_no_label():
    judgment = Judgment.along(PAPER, {"L1": "pass", "L3": "fail"}, {"L1": "a", "L3": "b"})
    assert judgment == Judgment({"L1": "pass"}, None, "L2: no verdict", {"L1": "a"})


@pytest.mark.parametrize(
    ("pattern", "text", "numbers"),
    [
        (None, "a[citation:2][citation:10] b [citation:2] 1999 [3]", [2, 10]),
        (None, "見[citation: 1, 3]。[citation:２]", [1, 3, 2]),
        (None, f"[citation:{'9' * 5000}] [citation:] [citation:x]", []),
        (r"\[(\d+)\]", "[1] and [citation:2]", [1]),
        (r"\[\d+(?:,\d+)*\]", "[4,5]", [4, 5]),
        (r"【(\d+)†L\d+】|\^(\d+)", "【7†L12】 ^8", [7, 8]),
    ],
)
def test_citations(pattern, text, numbers):
    assert (Citations(pattern) if pattern else Citations()).numbers(text) == numbers


def test_only_a_number_that_the_pool_has_is_cited():
    documents = [Document(number=5, content="a"), Document(number=0, content="b")]
    answer = "[citation:1][citation:5][citation:0]"
    assert Citations().cited(trajectory(documents=documents, answer=answer)) == [5, 0]
    assert Citations().cited(trajectory(answer=answer)) == [1]


def test_a_broken_pattern_is_named():
    with pytest.raises(UserError, match=r"pattern \[\( is not a regular expression"):
        Citations("[(")
