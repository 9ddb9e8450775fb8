import re
from random import Random

import pytest

from jaxrl_select.data_prep.answer_types import page_sort
from jaxrl_select.data_prep.question import Passage, Question
from jaxrl_select.data_prep.retelling import retell
from jaxrl_select.data_prep.wrong_answers import WrongAnswers, rivals_of


def ask(text, answer, *pages, **fields):
    evidence = tuple(Passage(*page) for page in pages or [("Page", f"It is {answer}.")])
    return Question("q", "hotpotqa", "bridge", text, (answer,), evidence, **fields)


PEERS = [
    ask("?", "x", ("Ida Marsh", "Ida Marsh (born 1950) is a Welsh poet.")),
    ask("?", "x", ("Cold Harvest", "Cold Harvest is a 1990 American thriller film directed by Ida Marsh.")),
    ask("?", "x", ("Tame River", "The Tame River is a river in Peru."), ("Moon River", "Moon River is a song.")),
]


@pytest.mark.parametrize(
    ("text", "answer", "pattern"),
    [
        ("How many?", "Seventeen", r"Three|Four|Five|Six|Seven|Eight|Nine|Ten|Eleven|Twelve"),
        ("Which draft?", "Conscription in the United States", r"Conscription in [A-Z]\w+( [A-Z]\w+)?"),
        ("When?", "March 28, 1941", r"March \d\d?, 19[34]\d"),
        ("When?", "25 April", r"\d\d? April"),
        ("When?", "1970s", r"19[456]0s"),
        ("Which season?", "1999–00", r"(19|20)(\d\d)–\d\d"),
        ("How many?", "15,416", r"1\d,\d{3}"),
        ("How many?", "12,000", r"1?\d,000"),
        ("Which place?", "22nd", r"(21st|23rd|1\dth|2[04-7]th)"),
        ("How long?", "two seasons", r"[a-z]+ seasons"),
        ("During what?", "World War II", r"World War (I|III)"),
        ("Is it?", "yes", "no"),
        ("Along what?", "Neosho River", "Tame River"),
        ("What is the profession of Ann?", "aviator", r"[a-z]+(ist|er|or|ect)"),
        ("Which film director made it?", "Tom Reed", "Tom Marsh"),
        ("Who chaired the evening in which the film won?", "Ann Reed", "Ann Marsh"),
        ("Who is her father?", "Charles Reed, 1st Baronet", "Charles Marsh, 1st Baronet"),
        ("What American comedy film was it?", "Big Day 2", "Cold Harvest"),
        ("What team drafted him?", "Tulsa Pirates", r"[A-Z][\w ]+ Pirates"),
    ],
)
def test_a_wrong_answer_has_the_type_of_the_right_one(text, answer, pattern):
    for seed in range(10):
        assert re.fullmatch(pattern, next(WrongAnswers(PEERS).propose(ask(text, answer), Random(seed))))


@pytest.mark.parametrize(
    ("sentence", "kind"),
    [
        ("Ann Coy (1909 – 1974) was an American stage, radio, film and television actor.", "person"),
        ("Ann Coy is a 2001 animated film directed by an actor.", "film"),
        ("Ann Coy is a county-owned airport in Ohio.", "airport"),
        ("Ann Coy is a racing series.", ""),
        ("Its star is an actor.", ""),
    ],
)
def test_a_page_is_sorted_by_its_definition(sentence, kind):
    assert page_sort(Passage("Ann Coy", sentence)).kind == kind


def test_the_rival_is_the_other_candidate_and_no_bystander():
    hole, gull, ann = ("Hole", "Hole is a band."), ("Gull", "Gull is a band."), ("Ann Lee", "Ann Lee is a singer.")
    assert rivals_of(ask("Which is older, Hole or Gull?", "Gull", hole, gull)) == ["Hole"]
    assert rivals_of(ask("Which is older, Hole, led by Ann Lee, or Gull?", "Gull", ann, gull)) == []


@pytest.mark.parametrize(
    ("answer", "sentence", "wrong", "retold"),
    [
        ("English", "She is an English poet.", "Greek", "She is a Greek poet"),
        ("Salinas", "He (an actor) died in Salinas, California, in 1950.", "Lyon", "He died in Lyon, in 1950"),
        ("heart attack", "He died of a heart attack.", "cholera", "He died of cholera"),
        ("1950", "It was built in 1950, which was late.", "1948", "It was built in 1948"),
        ("American", "He is a Native American actor.", "Greek", None),
        ("Chris Nolan", "It is by Chris Nolan, from a script by Nolan.", "Chris Reed", None),
    ],
)
def test_a_retold_sentence_shows_no_seam(answer, sentence, wrong, retold):
    found = retell(ask("What?", answer, ("Page", sentence)), wrong)
    assert (found and found.sentence) == retold
