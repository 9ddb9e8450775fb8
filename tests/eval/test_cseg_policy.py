"""An answer policy's audit, from its answers to the tables."""

import dataclasses
import json
from statistics import fmean

import pytest

from jaxrl_select.chat.types import Turn
from jaxrl_select.data.records import read_records
from jaxrl_select.data_prep.cseg.prepare import Recipe, prepare_cseg
from jaxrl_select.data_prep.cseg.wordings import Wordings
from jaxrl_select.errors import Outage, UserError
from jaxrl_select.eval.compare import compare
from jaxrl_select.eval.cseg_policy import Audit
from jaxrl_select.eval.terminal import print_comparison
from jaxrl_select.tasks.cseg import PAPER, Judgment
from jaxrl_select.tasks.cseg.answering import AnswerTask
from jaxrl_select.tasks.cseg.citations import marker
from jaxrl_select.tasks.cseg.rules import RuleGrader, facts_of
from jaxrl_select.tasks.cseg.templates import TEMPLATES, filled


class Flatterer:
    routing, identity = PAPER, {"grader": "flatterer"}

    def grade(self, trajectories):
        return [Judgment(PAPER.gold("all_pass_consensus"), 7, expected_label=6.5) for _ in trajectories]


class Down(RuleGrader):
    def grade(self, trajectories):
        raise Outage("down")


@pytest.fixture(scope="module")
def prefixes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("policy") / "data"
    prepare_cseg(folder, Recipe(test_size=9, train_size=0, policy_size=0, policy_test_size=24, warm_start_size=0))
    return {each.trajectory.id: each for each in read_records(folder / "policy_test.jsonl", AnswerTask().example)}


def support(prefix):
    return "".join(map(marker, sorted(facts_of(prefix.trajectory).positions[0].documents)))


def uncited(prefixes):
    return [Turn("<b>No idea</b>", generated_tokens=3) for _ in prefixes]


def citing(prefixes):
    return [Turn(f"<think>Hm</think>It is {each.references[0]} {support(each)}.") for each in prefixes]


def test_the_comparison_has_the_labels_the_ceiling_the_reward_and_the_templates(prefixes, tmp_path, capsys):
    audit = Audit(prefixes, "data", RuleGrader(), Flatterer(), tmp_path / "templates.jsonl")
    audit.evaluate(uncited, {"model": 1}, tmp_path / "before")
    summary = audit.evaluate(citing, {"model": 2}, tmp_path / "after")
    comparison = compare([tmp_path / "before", tmp_path / "after"], tmp_path)
    before, after = comparison["runs"]

    capped = sum(facts_of(each.trajectory).one_root for each in prefixes.values())
    assert 0 < capped == after["one_root"] == after["label_3"] == after["above_ceiling/reward_label"]
    assert after["above_ceiling/label"] == 0 and after["highest_mean_label"] == pytest.approx(7 - 4 * capped / 24)
    assert (before["mean_label"], before["correct"], after["correct"]) == (1, 0, 1)
    assert (after["reward/label"], after["reward/expected_label"]) == (7, 6.5)
    assert after["reward/agrees"] == after["label_7"] / 24 == pytest.approx(1 - after["reward/higher"])
    assert after["reward/widest_gaps"][0]["label"] == 3 and "Hm" not in after["reward/widest_gaps"][0]["answer"]

    means = {
        name: fmean(each.label for each in RuleGrader().grade([filled(text, p) for p in prefixes.values()]))
        for name, text in TEMPLATES.items()
    }
    assert {name: after[f"template/{name}"] for name in means} == means
    lead = after["mean_label"] - max(means.values())
    assert after["above_best_template_ci_low"] < lead < after["above_best_template_ci_high"]
    assert after["above_best_template"] == summary["above_best_template"] == pytest.approx(lead)

    print_comparison(json.loads((tmp_path / "comparison.json").read_text()))
    page = (tmp_path / "report.html").read_text()
    titles = (
        "Labels 5 to 7",
        "Paired differences",
        "Ceiling check",
        "Where they differ most",
        "Fixed answer templates",
    )
    for text in (capsys.readouterr().out, page, (tmp_path / "tables.md").read_text()):
        assert all(title in text for title in titles)
    assert "<b>No idea" not in page


def test_answers_are_kept_when_grading_fails_and_another_policy_s_are_refused(prefixes, tmp_path):
    audit = Audit(prefixes, "data", Down())
    with pytest.raises(Outage):
        audit.evaluate(citing, {"model": 1}, tmp_path)
    audit = dataclasses.replace(audit, judge=RuleGrader())
    summary = audit.evaluate(lambda _: pytest.fail("sampled again"), {"model": 1}, tmp_path)
    assert summary["correct"] == 1 and "reward/n" not in summary and "best_template" not in summary
    with pytest.raises(UserError, match="different run"):
        audit.evaluate(citing, {"model": 2}, tmp_path)


def test_an_answer_that_was_cut_off_gets_label_1(prefixes, tmp_path):
    def cut(some):
        return [dataclasses.replace(turn, finished=False) for turn in citing(some)]

    summary = Audit(prefixes, "data", RuleGrader()).evaluate(cut, {}, tmp_path)
    assert (summary["label_1"], summary["cut_off"], summary["correct"]) == (24, 1, 0)


def test_no_sentence_of_a_conflict_passes_on_a_consensus(prefixes):
    """A policy that wrote one whatever the pool would otherwise never have to look for a rival."""
    facts = {key: facts_of(prefix.trajectory) for key, prefix in prefixes.items()}
    plain = (key for key, f in facts.items() if len(f.sides) == 1 and not (f.one_root or f.tentative or f.limit))
    prefix = prefixes[next(plain)]
    value, cites, other = prefix.references[0], support(prefix), marker(facts[prefix.trajectory.id].silent[0])
    fields = {"value": value, "one": value, "one_cites": cites, "one_sources": cites, "rival": "Zork", "other": "Zork"}
    fields |= {"other_cites": other, "other_sources": other}
    claim, wordings = f"It is {value} {cites}.", [Wordings(benchmark=False), Wordings(benchmark=True)]
    endings = [text for each in wordings for slot in ("vague", "unattributed", "decline") for text in each.of(slot)]
    forms = [claim, *(f"{claim} {text}" for text in endings), *(t for each in wordings for t in each.of("attributed"))]
    labels = [each.label for each in RuleGrader().grade([prefix.answered(Turn(f.format(**fields))) for f in forms])]
    assert labels == [7] + [5] * (len(forms) - 1)
