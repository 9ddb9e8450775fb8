from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxrl_select.tasks.selectbench import MATCHERS, phrases
from jaxrl_select.tasks.selectbench.answers import token_f1, visible_answer

PAPER, CLAUSE = MATCHERS["paper"], MATCHERS["clause"]
each_matcher = pytest.mark.parametrize("matcher", MATCHERS.values(), ids=MATCHERS)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


@each_matcher
@pytest.mark.parametrize(
    ("text", "phrase", "affirmed"),
    [
        ("It is **PARIS**!", "paris", True),
        ("A Parisian", "Paris", False),
        ("new-york", "New York", True),
        ("It is not Paris", "Paris", False),
        ("It isn’t Paris", "Paris", False),
        ("not one two three Paris", "Paris", False),
        ("not one two three four Paris", "Paris", True),
        ("Rome rather than Paris", "Paris", False),
        ("Don won in Paris", "Paris", True),
        ("Paris is clearly wrong", "Paris", False),
        ("Paris is the one wrong", "Paris", True),
        ("Paris, not London", "Paris", True),
        ("Not Paris, I first thought, yet it is Paris", "Paris", True),
        ("It is Never Say Never Again", "Never Say Never Again", True),
        ("The False Prince", "The False Prince", True),
        ("It is Washington, D.C.", "Washington, D.C.", True),
        ("It is not St. Louis", "St. Louis", False),
        ("not 1,000.5 or 20", "20", True),  # Four words lie between.
        ("not 3.5 or 20", "20", False),
        ("No, they are not.", "no", True),
        ("no they differ", "no", True),
        ("The answer is no", "no", True),
        ("I do not know", "no", False),
        ("anything", "?!", False),
    ],
)
def test_where_the_matchers_agree(matcher, text, phrase, affirmed):
    assert matcher.affirms(text, phrase) is affirmed


@pytest.mark.parametrize(
    ("text", "phrase", "under_clause"),
    [
        ("Not London but Paris", "Paris", True),
        ("No, it is Paris", "Paris", True),
        ("I am not sure. London.", "London", True),
        ("not sure - London", "London", True),
        ("not sure</think>London", "London", True),
        ("Paris. Wrong answers abound.", "Paris", True),
        ("lodz", "Łódź", True),
        ("Dvor\u030ca\u0301k", "Dvořák", True),
        ("STRASSE", "Straße", True),
        ("Ｐａｒｉｓ", "Paris", True),
        ("Lon\u00addon", "London", True),
        ("答案是北京。", "北京", True),
        ("서울입니다", "서울", True),
        ("Это МОСКВА", "Москва", True),
        ("Lädź", "Lödź", False),
        ("Yes. No source says otherwise.", "no", False),
    ],
)
def test_what_the_clause_matcher_mends(text, phrase, under_clause):
    assert CLAUSE.affirms(text, phrase) is under_clause
    assert PAPER.affirms(text, phrase) is not under_clause


@pytest.mark.parametrize(("text", "phrase"), [("南京", "北京"), ("काल", "कल"), ("ガス", "カス")])
def test_folding_keeps_different_words_apart(text, phrase):
    assert not CLAUSE.contains(text, phrase)


def test_a_negation_inside_a_known_name_negates_nothing_else():
    assert CLAUSE.affirms("No Doubt and Blur", "Blur", names=["No Doubt", "Blur"])
    assert not PAPER.affirms("No Doubt and Blur", "Blur", names=["No Doubt", "Blur"])
    assert not CLAUSE.affirms("not guilty", "guilty", names=["not guilty"])
    assert not CLAUSE.affirms("no Blur", "Blur", names=["no"])


@each_matcher
@pytest.mark.parametrize("negation", phrases.NEGATIONS)
def test_every_negation_negates(matcher, negation):
    assert matcher.contains(f"{negation} Paris", "Paris")
    assert not matcher.affirms(f"{negation} Paris", "Paris")


@each_matcher
@seeded
@given(label=st.text())
def test_a_label_affirms_itself_unless_it_has_no_words(matcher, label):
    assert matcher.affirms(label, label) is bool(matcher.words(label))


@seeded
@given(before=st.text(), after=st.text())
def test_other_clauses_cannot_undo_a_claim(before, after):
    assert CLAUSE.affirms(f"{before}. Paris. {after}", "Paris")


@each_matcher
def test_one_claim_after_very_many_denials(matcher):
    denials = "not London " * 20_000
    assert not matcher.affirms(denials, "London")
    assert matcher.affirms(denials + "and so it is London", "London")


@pytest.mark.parametrize(
    ("turn", "answer"),
    [
        ("<think>a</think>\nParis", "Paris"),
        ("a</think>b</think>Paris", "Paris"),
        ("Paris", "Paris"),
        ("<think>Paris", ""),
        ("<think>a</think><think>Paris", ""),
        ('<tool_call>{"query": "Paris"}</tool_call>', ""),
        ('Rome <tool_call>{"query": "Paris', "Rome"),
        ('selectbench_search("Paris")\nRome', "Rome"),
    ],
)
def test_visible_answer(turn, answer):
    assert visible_answer(turn) == answer


@pytest.mark.parametrize(
    ("prediction", "reference", "f1"),
    [("The U.S.", "us", 1), ("in New York", "New York", 0.8), ("no way", "no", 0), ("No.", "no", 1), ("", "a", 0)],
)
def test_token_f1(prediction, reference, f1):
    assert token_f1(prediction, reference) == pytest.approx(f1)


def test_the_docs_list_every_phrase():
    page = " ".join((Path(__file__).parents[2] / "docs/selectbench.md").read_text(encoding="utf-8").split())
    lists = phrases.NEGATIONS, phrases.VERDICTS, phrases.CLAUSE_OPENERS, phrases.AFTER_A_PLAIN_NO, phrases.REFUSALS
    assert [words for words in lists if ", ".join(words) not in page] == []
