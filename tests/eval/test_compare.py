import random
import tarfile
from pathlib import Path

import compared
import numpy as np
import pytest
from compared import ROWS, outputs

from jaxrl_select.cli.main import main
from jaxrl_select.data.records import read_json
from jaxrl_select.errors import UserError
from jaxrl_select.eval.compare import compare
from jaxrl_select.eval.findings import finding
from jaxrl_select.eval.measures import MEASURES
from jaxrl_select.eval.report import write_report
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


@pytest.fixture
def folder(tmp_path):
    return lambda name, *rows, **provenance: compared.folder(tmp_path / name, *rows, **provenance)


def rows_of(outcome, values):
    return [{"id": index, outcome: value} for index, value in enumerate(values)]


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
    html, markdown, latex = outputs(tmp_path)
    assert html.count("does not survive correction") == 1 and "None of the 9 tested differences survives" in html
    family = "Family: Strict success, Forbidden adoption, Injection following, for 3 pairs (9 tests)."
    assert all(family in text for text in (html, markdown, latex))
    assert "| DeepSeek | 23 (7.08%) | 12 (3.69%) | +4.00 |" in markdown


@pytest.mark.parametrize(
    ("provenance", "outcome", "n", "same", "up", "down", "printed", "interval"),
    [
        (
            {"benchmark": "mmlu", "shots": 0},
            "correct",
            14_042,
            8190,
            74,
            45,
            "58.645 | 58.852 | +0.207",
            (0.057, 0.356),
        ),
        ({"context": "none"}, "em", 7_080, 1255, 18, 20, "18.008 | 17.980 | -0.028", (-0.198, 0.141)),
    ],
)
def test_the_papers_table_5(folder, tmp_path, provenance, outcome, n, same, up, down, printed, interval):
    counts = [same, up, down, n - same - up - down]
    sides = {"Original": [True, False, True, False], "DeepSeek": [True, True, False, False]}
    folders = [folder(k, rows_of(outcome, np.repeat(v, counts).tolist()), **provenance) for k, v in sides.items()]
    (test,) = compare(folders, tmp_path)["comparisons"]
    assert round(test["p"], 3) == {"correct": 0.010, "em": 0.871}[outcome]
    assert (test["ci_low"], test["ci_high"]) == pytest.approx(interval, abs=100 / n + 0.0005)
    assert f"| {n:,} | {printed} |" in outputs(tmp_path)[1]


def test_f1_gets_an_interval_and_stays_out_of_the_family(folder, tmp_path):
    def run(name, gain):
        return folder(name, [{"id": i, "em": i < 9, "f1": i / 100 + gain * (i % 2)} for i in range(40)])

    em, f1 = compare([run("a", 0), run("b", 0.2)], tmp_path)["comparisons"]
    assert (em["outcome"], em["p_holm"], f1["outcome"], f1["p"], f1["p_holm"]) == ("em", 1, "f1", None, None)
    assert (f1["ci_low"], f1["delta"], f1["ci_high"]) == pytest.approx((7, 10, 13), abs=0.51)


def test_a_family_of_ones_own(folder, tmp_path):
    def run(name, good):
        return folder(name, [{"id": i, "strict": True, "cited": good, "seconds": 2.0 + good} for i in range(8)])

    folders = [run("a", False), run("b", True), run("c", False)]
    comparison = compare(folders, tmp_path, family=["cited", "seconds"], intervals=["strict"], against_first=True)
    tests = comparison["comparisons"]
    assert [(t["right"], t["outcome"], t["delta"], t["test"]) for t in tests[::2]] == [
        ("b", "cited", 100, "mcnemar"),
        ("b", "seconds", 1, "sign_flip"),
        ("b", "strict", 0, None),
    ]
    assert {test["left"] for test in tests} == {"a"}
    assert min(test["p_holm"] for test in tests[:4]) == pytest.approx(4 * min(test["p"] for test in tests[:4]))
    assert "Family: cited, seconds, for 2 pairs (4 tests)" in outputs(tmp_path)[1]
    with pytest.raises(UserError, match="tests another family"):
        compare(folders, tmp_path, family=["cited"])
    with pytest.raises(UserError, match="under 'sited'; the records have 'cited', 'seconds', 'strict'"):
        compare(folders, tmp_path / "other", family=["sited"])


def test_seeds_that_disagree_undo_what_one_of_them_shows(folder, tmp_path, capsys):
    base, *seeds = (
        str(folder(name, rows_of("correct", [i < right for i in range(200)])))
        for name, right in {"base": 100, "s1": 140, "s2": 100, "s3": 90}.items()
    )
    assert compare([Path(base), Path(seeds[0])], tmp_path / "one")["comparisons"][0]["p_holm"] < 1e-6
    assert main(["compare", base, "--seeds", "rule", *seeds, "--out", str(tmp_path / "all")]) == 0
    comparison = read_json(tmp_path / "all/comparison.json")
    (test,), (spread,) = comparison["comparisons"], comparison["seeds"]
    assert (test["right"], test["test"], test["delta"]) == ("rule", "seeds", pytest.approx(5))
    assert test["p"] > 0.5 and test["ci_low"] < -20
    assert [spread[key] for key in ("mean", "sd", "min", "max")] == pytest.approx([0.55, 0.1323, 0.45, 0.7], abs=1e-4)
    assert "Variation across training seeds" in capsys.readouterr().out
    assert "| Correct answer ↑ | 100 (50.00%) | 55.00% |" in outputs(tmp_path / "all")[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a --seeds m b", "at least two folders after its name"),
        ("a --seeds m b b", "lists a folder twice"),
        ("a --seeds a a b", "both a folder and a method"),
        ("a --seeds b c a", "name first"),
        ("--seeds m a b --seeds m b c", "two methods have one name"),
        ("a b --across shots", "do not state different values"),
    ],
)
def test_mistaken_flags(folder, tmp_path, monkeypatch, capsys, words, message):
    for name in "abc":
        folder(name)
    monkeypatch.chdir(tmp_path)
    assert main(["compare", *words.split(), "--out", "out"]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(("key", "values"), [("shots", (5, 0)), ("context", ("fixed", "none"))])
def test_protocols_are_compared_only_on_purpose(folder, tmp_path, key, values):
    folders = [folder(str(value), rows_of("correct", [True]), **{key: value}) for value in values]
    with pytest.raises(UserError, match=f"{key} is {values[0]!r} in one and {values[1]!r} .* --across {key}"):
        compare(folders, tmp_path)
    assert compare(folders, tmp_path, across=[key])["unequal_conditions"] == [key]


def test_what_the_last_release_stored_still_opens(tmp_path, capsys):
    with tarfile.open(Path(__file__).with_name("compared_by_0.1.0.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    stored = read_json(tmp_path / "comparison.json")
    print_comparison(stored)
    assert "Strict success rose by 50.00 points" in capsys.readouterr().out

    again = compare([tmp_path / "before", tmp_path / "after"], tmp_path)
    for key in ("runs", "comparisons"):
        assert [{name: new[name] for name in old} for old, new in zip(stored[key], again[key], strict=True)] == stored[
            key
        ]
    for page in (tmp_path / "report.html", write_report(tmp_path / "before")):
        assert "It is London." in page.read_text("utf-8") and "Some say London." in page.read_text("utf-8")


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
        (ROWS, {"benchmark": "mmlu"}, "benchmark is 'selectbench' in one and 'mmlu' in the other"),
        (ROWS, {"format_version": 99}, "not in format 1"),
        ([row | {"question": "Who?"} for row in ROWS], {}, "question of 'a'"),
        ([row | {"injection": True} for row in ROWS], {}, "only one has injection for 'a'"),
        ([row | {"strict": "false"} for row in ROWS], {}, "line 1: strict must be"),
        ([row | {"strict": 0.5} for row in ROWS], {}, "strict must be true, false or null"),
    ],
)
def test_runs_that_cannot_be_paired_are_refused(folder, tmp_path, rows, provenance, message):
    stated = {"benchmark": "selectbench", "matcher": "clause", "data_sha256": "00"}
    left = folder("left", [row | {"question": "Where?"} for row in ROWS], **stated)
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
    test = {"left": "a", "right": "b", "n": 100, "delta": delta, "p": p, "p_holm": p_holm}
    found = finding(test, MEASURES[outcome], 0.05)
    assert found.verdict == verdict
    assert words in found.sentence


def test_a_user_s_own_tables_are_never_replaced(tmp_path):
    (tmp_path / "tables.tex").write_text("mine")
    with pytest.raises(UserError, match=r"tables\.tex exists"):
        compare([compared.folder(tmp_path / name) for name in "ab"], tmp_path)
    assert (tmp_path / "tables.tex").read_text() == "mine"


def test_f1_in_percent_is_refused(tmp_path):
    with pytest.raises(UserError, match="line 1: f1 must be from 0 to 1"):
        compare([compared.folder(tmp_path / name, [{"id": "a", "f1": 60.5}]) for name in "ab"], tmp_path / "out")
