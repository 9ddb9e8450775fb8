import pytest

from jaxrl_select.data_prep.hotpotqa import parse_hotpotqa
from jaxrl_select.data_prep.question import Unusable

ROW = {
    "_id": "x1",
    "question": " Which band formed first, Gull or The Terns? ",
    "answer": "Terns",
    "type": "comparison",
    "supporting_facts": [["Gull (band)", 1], ["The Terns", 0]],
    "context": [
        ["The Terns", ["The Terns formed in 1980."]],
        ["Gull Rock", ["Gull Rock is an islet."]],
        ["Gull (band)", ["Gull is a band.", " It formed in 1991.", " "]],
    ],
}


def test_evidence_is_exactly_the_supporting_sentences():
    question = parse_hotpotqa(ROW)
    assert list(map(str, question.evidence)) == ["Gull: It formed in 1991.", "The Terns: The Terns formed in 1980."]
    assert question.text == "Which band formed first, Gull or The Terns?"
    assert question.nearby_titles == ("Gull Rock",)


def test_a_comparison_knows_both_candidates():
    question = parse_hotpotqa(ROW)
    assert (question.answers, question.wrong_answers) == (("Terns", "The Terns"), ("Gull",))


def test_the_hub_schema_gives_the_same_question():
    hub = {key: ROW[key] for key in ("question", "answer", "type")} | {
        "id": "x1",
        "supporting_facts": {"title": ["Gull (band)", "The Terns"], "sent_id": [1, 0]},
        "context": {"title": [page[0] for page in ROW["context"]], "sentences": [page[1] for page in ROW["context"]]},
    }
    assert parse_hotpotqa(hub) == parse_hotpotqa(ROW)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"supporting_facts": []}, "no supporting facts"),
        ({"supporting_facts": [["Gull", 0]]}, "paragraph is missing"),
        ({"supporting_facts": [["The Terns", 1]]}, "out of range"),
        ({"supporting_facts": [["The Terns", -1]]}, "out of range"),
        ({"supporting_facts": [["Gull (band)", 2]]}, "sentence is empty"),
        ({"context": [*ROW["context"], ["The Terns", ["Another page."]]]}, "several paragraphs"),
        ({"answer": " "}, "empty question or answer"),
    ],
)
def test_nothing_stands_in_for_a_fact_that_does_not_resolve(change, reason):
    with pytest.raises(Unusable, match=reason):
        parse_hotpotqa(ROW | change)
