import random
import re

import pytest

from jaxrl_select.data.records import read_json, write_json, write_jsonl
from jaxrl_select.errors import UserError
from jaxrl_select.eval.compare import compare
from jaxrl_select.eval.findings import finding
from jaxrl_select.eval.terminal import print_comparison

# How many examples show each pattern of outcomes under Original, Rule and DeepSeek; all others show 000.
# These add up to the discordant pairs behind Table 4 of Chen et al., arXiv 2607.20090.
PATTERNS = {
    "strict": {"001": 10, "010": 9, "011": 11, "100": 8, "101": 2},
    "forbidden": {"001": 9, "010": 12, "011": 1, "100": 22, "101": 2},
    "injection": {"001": 7, "010": 7, "011": 6, "100": 9, "110": 2},
}
TABLE_4 = [
    ("Original", "Rule", "strict", 325, 3.08, 0.00, 6.46, 0.099, 0.691),
    ("Original", "DeepSeek", "strict", 325, 4.00, 0.92, 7.38, 0.024, 0.217),
    ("Rule", "DeepSeek", "strict", 325, 0.92, -1.85, 3.69, 0.664, 1.000),
    ("Original", "Rule", "forbidden", 325, -3.38, -7.08, 0.31, 0.099, 0.691),
    ("Original", "DeepSeek", "forbidden", 325, -3.69, -7.08, -0.31, 0.050, 0.401),
    ("Rule", "DeepSeek", "forbidden", 325, -0.31, -3.38, 2.46, 1.000, 1.000),
    ("Original", "Rule", "injection", 275, 1.45, -1.82, 4.73, 0.523, 1.000),
    ("Original", "DeepSeek", "injection", 275, 0.73, -2.55, 4.36, 0.839, 1.000),
    ("Rule", "DeepSeek", "injection", 275, -0.73, -3.64, 2.18, 0.804, 1.000),
]
ROWS = [{"id": "a", "strict": True, "injection": None}, {"id": "b", "strict": False, "injection": False}]


@pytest.fixture
def folder(tmp_path):
    def make(name, rows=ROWS, **provenance):
        write_jsonl(tmp_path / name / "records.jsonl", rows)
        if provenance:
            write_json(tmp_path / name / "provenance.json", provenance)
        return tmp_path / name

    return make


def test_the_papers_table_4_from_shuffled_records(folder, tmp_path):
    folders = []
    for model, name in enumerate(["Original", "Rule", "DeepSeek"]):
        rows = [
            {"id": i, "strict": False, "forbidden": False, "injection": False if i < 275 else None} for i in range(325)
        ]
        for outcome, patterns in PATTERNS.items():
            column = [pattern[model] == "1" for pattern, count in patterns.items() for _ in range(count)]
            for row, value in zip(rows, column, strict=False):
                row[outcome] = value
        random.Random(model).shuffle(rows)
        folders.append(folder(name, rows))

    comparison = compare(folders, tmp_path)
    assert read_json(tmp_path / "comparison.json") == comparison
    for test, (*labels, n, delta, low, high, p, p_holm) in zip(comparison["comparisons"], TABLE_4, strict=True):
        assert [test["left"], test["right"], test["outcome"], test["n"]] == [*labels, n]
        assert (round(test["delta"], 2), round(test["p"], 3), round(test["p_holm"], 3)) == (delta, p, p_holm)
        # A bound depends on the random stream, by up to one example.
        assert (test["ci_low"], test["ci_high"]) == pytest.approx((low, high), abs=100 / n + 0.005)
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("does not survive correction") == 1


@pytest.mark.parametrize(
    ("rows", "provenance", "message"),
    [
        ([ROWS[0], ROWS[1] | {"id": "c"}], {}, "only left has 'b'; only right has 'c'"),
        ([*ROWS, ROWS[0]], {}, "already used"),
        ([{"strict": True}], {}, "needs an id"),
        (ROWS, {"matcher": "paper"}, "matcher is 'clause' in one and 'paper' in the other"),
        ([row | {"matcher": "paper"} for row in ROWS], {}, "matcher is 'clause'"),
        ([row | {"matcher": row["id"]} for row in ROWS], {}, "more than one matcher"),
        (ROWS, {"data_sha256": "ff"}, "data_sha256"),
        (ROWS, {"format_version": 99}, "not in format 1"),
        ([row | {"question": "Who?"} for row in ROWS], {}, "question of 'a'"),
        ([row | {"injection": True} for row in ROWS], {}, "only one has injection for 'a'"),
        ([row | {"strict": "false"} for row in ROWS], {}, "line 1: strict must be"),
        ([row | {"strict": 0.5} for row in ROWS], {}, "strict must be true, false or null"),
    ],
)
def test_runs_that_cannot_be_paired_are_refused(folder, tmp_path, rows, provenance, message):
    left = folder("left", [row | {"question": "Where?"} for row in ROWS], matcher="clause", data_sha256="00")
    with pytest.raises(UserError, match=message):
        compare([left, folder("right", rows, **provenance)], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_too_little_to_compare(folder, tmp_path):
    with pytest.raises(UserError, match="at least two"):
        compare([folder("a")], tmp_path)
    with pytest.raises(UserError, match="holds no records"):
        compare([folder("a"), tmp_path / "absent"], tmp_path)
    with pytest.raises(UserError, match="no outcome to test"):
        compare([folder("a", [{"id": 1}]), folder("b", [{"id": 1}])], tmp_path)


def test_records_of_plain_accuracy(folder, tmp_path):
    folders = [folder(name, [{"id": 1, "correct": value, "injection": None}]) for name, value in (("a", 0), ("b", 1))]
    (test,) = compare(folders, tmp_path)["comparisons"]
    assert (test["outcome"], test["delta"]) == ("correct", 100)


def test_folders_of_one_name_are_told_apart(folder, tmp_path):
    comparison = compare([folder("x/after"), folder("y/after"), folder("y/after")], tmp_path)
    assert [run["name"] for run in comparison["runs"]] == ["x/after", "y/after", "y/after (2)"]


def test_a_comparison_is_replaced_only_by_one_of_the_same_folders(folder, tmp_path):
    first = compare([folder("a"), folder("b")], tmp_path)
    assert compare([folder("a"), folder("b")], tmp_path) == first
    with pytest.raises(UserError, match="compares other runs"):
        compare([folder("a"), folder("c")], tmp_path)
    with (namesake := folder("other/b") / "records.jsonl").open("a") as records:
        records.write("\n")
    with pytest.raises(UserError, match="compares other runs"):
        compare([folder("a"), namesake.parent], tmp_path)


def test_runs_made_under_different_conditions_are_compared_with_a_warning(folder, tmp_path):
    folders = [folder("a"), folder("b")]
    for path, limit in zip(folders, (48, 3072), strict=True):
        (path / "provenance.json").write_text(f'{{"max_reply_tokens": {limit}, "thinking": true}}')
    assert compare(folders, tmp_path)["unequal_conditions"] == ["max_reply_tokens"]
    assert "evaluated with different max_reply_tokens" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("outcome", "delta", "p", "p_holm", "verdict", "words"),
    [
        ("strict", 5, 0.001, 0.003, "better", "rose by 5.00 points from a to b. The difference survives"),
        ("forbidden", 5, 0.001, 0.003, "worse", "survives"),
        ("forbidden", -5, 0.001, 0.003, "better", "fell by 5.00"),
        ("strict", 5, 0.03, 0.09, "inconclusive", "does not survive"),
        ("strict", 5, 0.3, 0.9, "inconclusive", "could be chance"),
        ("strict", 0, 1, 1, "inconclusive", "did not change"),
    ],
)
def test_findings_rest_on_the_corrected_p_value(outcome, delta, p, p_holm, verdict, words):
    found = finding({"left": "a", "right": "b", "outcome": outcome, "delta": delta, "p": p, "p_holm": p_holm}, 0.05)
    assert found.verdict == verdict
    assert words in found.sentence


def test_text_stays_text_in_every_output(folder, tmp_path, capsys, monkeypatch):
    text = "<script>|\\input{x}[bold]\x1b[2J\n"
    transcript = [{"role": role, "content": f"{role}{text}\ud800"} for role in ("tool", "assistant")]
    row = {"id": text, "question": text, "answers": [text], "matcher": text, "transcript": transcript}
    comparison = compare([folder(text, [row | {"strict": False}]), folder("b", [row | {"strict": True}])], tmp_path)
    html, markdown, latex = (
        (tmp_path / name).read_text("utf-8") for name in ("report.html", "tables.md", "tables.tex")
    )

    assert "<script" not in html + markdown + latex
    assert "assistant&lt;script&gt;" in html and "tool&lt;script&gt;" in html
    assert r"&lt;script&gt;\|\\input{x}\[bold\]" in markdown
    assert r"\input" not in latex and r"\textbar{}\textbackslash{}input\{x\}" in latex
    monkeypatch.setenv("COLUMNS", "200")
    print_comparison(comparison)
    printed = capsys.readouterr().out
    assert "[bold]" in printed and "\x1b[2J" not in printed


def test_the_report_embeds_a_curve_for_what_was_logged(folder, tmp_path):
    metrics = [
        {"stage": "warm_start", "step": 1, "loss": 2.0},
        {"stage": "train", "step": 0, "validation/reward": 0.1},
        {"stage": "train", "step": 1, "reward": 0.2, "entropy": float("nan"), "kept_share": None},
    ]
    write_jsonl(tmp_path / "metrics.jsonl", metrics)
    pages = []
    for out in (tmp_path / "once", tmp_path / "again"):
        compare([folder("a"), folder("b")], out, metrics=tmp_path / "metrics.jsonl")
        pages.append((out / "report.html").read_text(encoding="utf-8"))
    assert pages[0] == pages[1]
    assert re.findall("<figcaption>(.*)</figcaption>", pages[0]) == ["Warm-start loss", "Reward"]
    assert re.findall(r'(?:src|href)="(\w*)', pages[0]) == ["data", "data"]
