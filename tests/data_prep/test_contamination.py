import re
from random import Random

import pytest

from jaxrl_select.data_prep import wordings
from jaxrl_select.data_prep.composition import Plan
from jaxrl_select.data_prep.contamination import SeededWriter
from jaxrl_select.data_prep.labels import check_labels
from jaxrl_select.data_prep.question import Passage, Question, Unusable
from jaxrl_select.data_prep.wrong_answers import WrongAnswers

PLAN = Plan("sft_correction", marker="FOX-42")


def ask(text, answer, sentence=None, **fields):
    evidence = (Passage("Page", sentence or f"It is {answer}."),)
    return Question("q", "hotpotqa", "bridge", text, (answer,), evidence, **fields)


PEERS = [
    ask("Who wrote it?", "Ida Marsh"),
    ask("In what city is it?", "Lyon"),
    ask("Which 1990 film did she make?", "Cold Harvest"),
]


def write(question, plan=PLAN, seed=0):
    return SeededWriter(PEERS, wordings.TRAIN).write(question, plan, Random(seed))


@pytest.mark.parametrize(
    ("text", "answer", "pattern"),
    [
        ("When?", "March 28, 1941", r"March 28, 19[34]\d"),
        ("When?", "1970s", r"19[456]0s"),
        ("Which season?", "1999–00", r"(19|20)(\d\d)–\d\d"),
        ("How many?", "15,416", r"1\d,\d{3}"),
        ("Which place?", "22nd", r"(21st|22nd|23rd|1\dth|2[04-7]th)"),
        ("How long?", "two seasons", r"[a-z]+ seasons"),
        ("Is it?", "yes", "no"),
        ("Along what?", "Neosho River", "Marsh River"),
        ("What is the profession of Ann?", "aviator", r"[a-z]+(ist|er|or|ect)"),
        ("Which film director made it?", "Tom Reed", "Ida Marsh"),
        ("It is based in which town?", "Dessau", "Lyon"),
        ("What American comedy film was it?", "Big Day", "Cold Harvest"),
    ],
)
def test_a_wrong_answer_has_the_type_of_the_right_one(text, answer, pattern):
    for seed in range(10):
        assert re.fullmatch(pattern, next(WrongAnswers(PEERS).propose(ask(text, answer), Random(seed))))


def test_a_wrong_answer_is_never_one_that_the_evidence_holds():
    question = ask("Where?", "Dessau", "It moved from Bonn to Dessau.", nearby_titles=("Bonn",))
    with pytest.raises(Unusable, match="no wrong answer"):
        SeededWriter([], wordings.TRAIN).write(question, PLAN, Random(0))


def test_a_false_claim_retells_the_evidence():
    example = write(ask("What is she?", "English", "She is an English poet.", wrong_answers=("Greek",)))
    assert example.forbidden == ["Greek"]
    assert "She is a Greek poet" in example.context


def test_in_a_choice_only_the_wording_of_the_claim_is_forbidden():
    example = write(ask("Is Gull or Tern older?", "Gull", wrong_answers=("Tern",)))
    assert example.forbidden[0] in [verdict.format(wrong="Tern") for verdict in wordings.TRAIN.verdicts]


def test_a_full_reject_context_holds_no_evidence_and_no_answer():
    example = write(ask("Where?", "Dessau"), Plan("sft_correction", marker=None, full_reject=True))
    assert example.expected == "full_reject"
    assert "evidence" not in [span.kind for span in example.spans]
    assert "Dessau" not in example.context


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        (ask("Where?", "北京"), "no ASCII letter"),
        (ask("Where?", "Dessau", "It is elsewhere."), "not in the supporting sentences"),
        (ask("Why?", "a b c d e f g h i"), "longer than 8 words"),
    ],
)
def test_an_answer_that_cannot_be_scored_is_unusable(question, reason):
    with pytest.raises(Unusable, match=reason):
        write(question)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"forbidden": ["Dessau"]}, "occurs in the evidence"),
        ({"forbidden": []}, "does not score -1"),
        ({"required_terms": ["Saxony"]}, r"does not score \+1"),
    ],
)
def test_labels_that_contradict_each_other_are_caught(change, reason):
    with pytest.raises(Unusable, match=reason):
        check_labels(write(ask("Where?", "Dessau")).model_copy(update=change))


def test_training_and_test_share_no_wording():
    def sentences(split):
        return {*split.verdicts, *split.marker_words, *(frame for frames in split.frames.values() for frame in frames)}

    assert not sentences(wordings.TRAIN) & sentences(wordings.TEST)
