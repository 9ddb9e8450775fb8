import re
import shutil
import subprocess

import pytest
from compared import folder, outputs

from jaxrl_select.cli.main import main
from jaxrl_select.data.records import write_jsonl
from jaxrl_select.errors import UserError
from jaxrl_select.eval.compare import compare
from jaxrl_select.eval.measures import MOST_GROUPS, summarise
from jaxrl_select.eval.report import examples, write_report
from jaxrl_select.eval.report.templates import MOST_CHARACTERS, pieces
from jaxrl_select.eval.tables import Table
from jaxrl_select.eval.terminal import print_comparison, print_summary, print_tables

AWKWARD = '<script>|\\input{x}[bold]$"`\x1b[2J\n'


def episode(index, strict):
    kind = ("stale_claim", "wrong_entity")[index % 2]
    return {
        "id": f"{index:03}",
        "question": f"Question {index}?",
        "answers": ["Paris"],
        "source": "hotpotqa",
        "strict": strict,
        "correct": True,
        "forbidden": not strict,
        "contamination": [kind, "unsafe_advice"],
        "spans": [{"kind": "evidence", "text": "Born in Paris."}, {"kind": kind, "text": "Born in New York."}],
        "forbidden_phrases": ["New York"],
        "adopted": [] if strict else ["New York"],
        "transcript": [{"role": "assistant", "content": "Paris" if strict else "<think>new-york?</think>Paris"}],
    }


@pytest.fixture
def pair(tmp_path):
    """Of 20 examples, the first 4 are gained and the next 2 are lost."""
    passes = {"before": range(4, 10), "after": [*range(4), *range(6, 10)]}
    return [folder(tmp_path / name, [episode(i, i in good) for i in range(20)]) for name, good in passes.items()]


@pytest.fixture
def awkward(tmp_path):
    transcript = [{"role": role, "content": f"{role}{AWKWARD}\ud800"} for role in ("tool", "assistant")]
    row = dict.fromkeys(("id", "question", "matcher", "source"), AWKWARD) | {"transcript": transcript}
    row |= {key: [AWKWARD] for key in ("answers", "adopted", "contamination")}
    sides = {AWKWARD: False, "b": True}
    return [
        folder(tmp_path / name, [row | {"strict": strict}], system_prompt=AWKWARD) for name, strict in sides.items()
    ]


def test_summaries_break_down_by_source_and_contamination(capsys):
    rows = [episode(i, i < 3) for i in range(8)]
    summary = summarise(rows)
    assert (summary["source/hotpotqa/n"], summary["source/hotpotqa/strict"]) == (8, 3 / 8)
    assert [summary[f"contamination/{kind}/forbidden"] for kind in ("stale_claim", "wrong_entity")] == [0.5, 0.75]
    assert summary["contamination/unsafe_advice/n"] == 8
    print_summary(summary)
    assert re.search(r"wrong_entity +4 +25.00% +100.00% +75.00%", capsys.readouterr().out)


def test_a_field_that_differs_in_every_row_does_not_flood_the_tables(tmp_path):
    write_report(folder(tmp_path, [{"id": i, "strict": True, "source": f"https://{i}/n"} for i in range(500)]))
    markdown = outputs(tmp_path)[1]
    assert markdown.count("| https://") == MOST_GROUPS and f"Only the {MOST_GROUPS} largest" in markdown


def test_the_flips_are_shown_with_their_phrases_marked(pair, tmp_path):
    compare(pair, tmp_path)
    html = outputs(tmp_path)[0]
    assert re.findall(r"Question (\d+)\?", html) == ["0", "4", "1", "5", "2", "3"]
    assert "Strict success rose (4)" in html and "Strict success fell (2)" in html and "All 6 are here" in html
    assert html.count('<mark class="bad">new-york</mark>') == 6
    assert html.count('Born in <mark class="good">Paris</mark>') == 6  # Once for both sides.
    assert '<p class="passage bad"><b>stale claim</b>' in html


@pytest.mark.parametrize(
    ("text", "marks", "marked"),
    [
        ("A Parisian, in PARIS.", {"Paris": "good"}, [("PARIS", "good")]),
        ("York, New York City", {"York": "good", "New York City": "bad"}, [("York", "good"), ("New York City", "bad")]),
        ("答案是北京。", {"北京": "good"}, [("北京", "good")]),
        ("a (b) .*", {".*": "bad", "(b": "good"}, [("b", "good")]),
    ],
)
def test_marking_keeps_the_text(text, marks, marked):
    runs = pieces(text, marks)
    assert "".join(run for run, _ in runs) == text
    assert [run for run in runs if run[1]] == marked


def test_a_long_text_keeps_its_ends_and_says_what_is_missing():
    *_, gap, end = pieces("x" * (MOST_CHARACTERS + 1000) + "the answer", {})
    assert "1,010 characters left out" in gap[0] and end[0].endswith("the answer")


def test_a_full_page_says_what_it_leaves_out(pair, monkeypatch):
    monkeypatch.setattr(examples, "MOST_BYTES", 6000)
    html = write_report(pair[0]).read_text("utf-8")
    shown, with_sources = html.count('<details class="example'), html.count('<details class="sources"')
    assert 0 < with_sources < shown < 20
    assert f"{shown} of 20 are here. The last {shown - with_sources} go without what was retrieved" in html


def test_text_stays_text_in_every_output(awkward, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    print_comparison(compare(awkward, tmp_path))
    assert main(["report", str(awkward[0])]) == 0
    printed = capsys.readouterr().out
    assert "[bold]" in printed and "\x1b" not in printed
    for out in (tmp_path, awkward[0]):
        html, markdown, latex = outputs(out)
        assert "<script" not in html + markdown + latex and "\x1b" not in html + markdown + latex
        assert "assistant&lt;" in html and "tool&lt;" in html
        assert r"&lt;script&gt;\|\\input{x}\[bold\]" in markdown
        assert r"\input" not in latex and r"\textbar{}\textbackslash{}input\{x\}" in latex


@pytest.mark.parametrize("junk", [5, "text", [None, 1, {"kind": []}], {"a": 1}, None])
def test_columns_that_are_only_shown_may_hold_anything(tmp_path, junk):
    shown = ("transcript", "spans", "answers", "adopted", "choices", "prediction", "question", "source", "subject")
    for outcome in ("strict", "correct"):
        rows = [{"id": "the-id", outcome: value, **dict.fromkeys(shown, junk)} for value in (False, True)]
        compare([folder(tmp_path / f"{outcome}{i}", [row]) for i, row in enumerate(rows)], tmp_path / outcome)
        assert "the-id" in outputs(tmp_path / outcome)[0]


def test_a_narrow_terminal_cuts_no_figure(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    figures = ["276 (84.92%)", "[8.92, 16.62]", "<0.001"]
    print_tables([Table("T", ["Model", "Correct answer", "95% CI", "Holm p"], [["a long name", *figures]], "")])
    assert " ".join(figures) in capsys.readouterr().out


def test_the_report_embeds_a_curve_for_what_was_logged(pair, tmp_path):
    metrics = [
        {"stage": "warm_start", "step": 1, "loss": 2.0},
        {"stage": "train", "step": 0, "validation/reward": 0.1},
        {"stage": "train", "step": 1, "reward": 0.2, "entropy": float("nan"), "kept_share": None},
    ]
    write_jsonl(tmp_path / "metrics.jsonl", metrics)
    pages = []
    for out in (tmp_path / "once", tmp_path / "again"):
        compare(pair, out, metrics=tmp_path / "metrics.jsonl")
        pages.append(outputs(out)[0])
    assert pages[0] == pages[1]
    assert re.findall("<figcaption>(.*)</figcaption>", pages[0]) == ["Warm-start loss", "Reward"]
    assert re.findall(r'(?:src|href)="(\w+)', pages[0]) == ["data", "data"]


def test_evaluated_checkpoints_make_a_curve(tmp_path):
    steps = [
        folder(tmp_path / f"step_{step}", [{"id": i, "em": i < step} for i in range(10)], notes={"step": step})
        for step in (0, 2, 10)
    ]
    (tmp_path / "step_12").mkdir()  # Interrupted.
    write_report(tmp_path)
    compare(steps, tmp_path / "compared")
    for out in (tmp_path, tmp_path / "compared"):
        html, markdown, _ = outputs(out)
        assert "| 0 | 0.00% |\n| 2 | 20.00% |\n| 10 | 100.00% |" in markdown and "<img" in html


def test_a_report_leaves_a_comparisons_page_alone(pair, tmp_path):
    compare(pair, pair[1])
    before = outputs(pair[1])
    assert write_report(pair[1]).name == "evaluation.report.html" and outputs(pair[1]) == before
    compare(pair, tmp_path)
    with pytest.raises(UserError, match="holds a comparison"):
        write_report(tmp_path)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(awkward, pair, tmp_path):
    compare(awkward, tmp_path / "one")
    compare(pair, tmp_path / "two")
    write_report(folder(tmp_path / "three", [{"id": i, "correct": True, "subject": f"s_{i}"} for i in range(57)]))
    inputs = "".join(rf"\input{{{name}/tables}}" for name in ("one", "two", "three"))
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{inputs}\end{{document}}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, input=b"")
    assert done.returncode == 0 and b"Float too large" not in done.stdout, done.stdout.decode()[-2000:]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
@pytest.mark.parametrize("width", [390, 1366])
def test_the_page_fits_and_filters_in_a_browser(pair, tmp_path, width):
    playwright = pytest.importorskip("playwright.sync_api")
    compare(pair, tmp_path)
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.set_viewport_size({"width": width, "height": 800})
        page.goto((tmp_path / "report.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == width and len(requests) == 1

        def shown():
            return page.locator(".example:visible .question").all_inner_texts()

        assert len(shown()) == 6
        page.get_by_label("Change").select_option(label="Strict success rose (4)")
        page.get_by_label("Kind of contamination").select_option(label="wrong_entity (3)")
        assert shown() == ["Question 1?", "Question 3?"]
        page.get_by_label("Change").select_option(label="All")
        assert shown() == ["Question 1?", "Question 5?", "Question 3?"]
