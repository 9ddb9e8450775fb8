from fractions import Fraction
from random import Random

import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from jaxrl_select.data_prep import similarity
from jaxrl_select.data_prep.audits import audit, span_shortcuts
from jaxrl_select.data_prep.leakage import HeldOut
from jaxrl_select.data_prep.question import Passage, Question
from jaxrl_select.data_prep.shortcuts import predictability
from jaxrl_select.data_prep.similarity import NearDuplicates
from jaxrl_select.tasks.selectbench.example import Example, Span

LONG = " ".join(f"w{number}" for number in range(21))
SECRET = "The old mill opened in 1950."


def example(question, *spans):
    spans = [Span(kind=kind, text=text) for kind, text in spans]
    return Example(id=question, question=question, context="text", answers=["1950"], spans=spans)


def is_near(left, right):
    left, right = ({*zip(w, w[1:], w[2:], strict=False)} or {tuple(w)} for w in (left.split(), right.split()))
    return Fraction(len(left & right), len(left | right)) >= Fraction(9, 10)


def edited(words, rng):
    words = list(words)
    for _ in range(rng.randrange(3)):
        at = rng.choice([0, len(words), rng.randint(0, len(words))])
        words[max(at - rng.randrange(2), 0) : at] = rng.choices("abcdefgh", k=rng.randrange(3))
    return " ".join(words)


@pytest.mark.parametrize("seed", range(4))
def test_the_index_finds_what_comparing_all_pairs_finds(seed):
    rng = Random(seed)
    stems = [rng.choices("abcdefgh", k=rng.randint(1, 60)) for _ in range(25)]
    held, asked = ([edited(rng.choice(stems), rng) for _ in range(count)] for count in (40, 200))
    index = NearDuplicates(held if seed % 2 else [])  # any order of trigrams must do
    for text in held:
        index.add(text)
    expected = [any(is_near(text, other) for other in held) for text in asked]
    assert [text in index for text in asked] == expected
    assert sum(near and text not in held for near, text in zip(expected, asked, strict=True)) > 10
    assert not all(expected)


def test_the_threshold_itself_counts():
    index = NearDuplicates([])
    index.add("a b c d e f g h i j k l")
    assert "a b c d e f g h i j k" in index  # 9 of 10
    assert "a b c d e f g h i j" not in index


@pytest.mark.parametrize("numbers", [lambda n: (n, n), lambda n: divmod(n, 25)], ids=["unique", "recombined"])
def test_templated_questions_are_not_compared_in_pairs(monkeypatch, numbers):
    texts = [
        "Of the films A{} and its rival, known as B{} to us, which is older?".format(*numbers(n)) for n in range(500)
    ]
    index, looked_at, trigrams = NearDuplicates(texts), [], similarity.trigrams
    monkeypatch.setattr(similarity, "trigrams", lambda text: looked_at.append(text) or trigrams(text))
    for text in texts:
        assert text not in index
        index.add(text)
    assert len(looked_at) <= 3 * len(texts)


@pytest.mark.parametrize(
    ("planted", "leak"),
    [
        (example(f"{LONG.upper()}!"), "duplicate_questions"),
        (example(f"{LONG} then"), "near_duplicate_questions"),
        (example("Other?", ("evidence", f"Mills: A History: {SECRET.lower()}")), "shared_evidence"),
        (example("Other?", ("wrong_entity", f"It is red. {SECRET} It is tall.")), "shared_evidence"),
        (example("Other?").model_copy(update={"context": f"Red.\n{SECRET}"}), "shared_evidence"),
    ],
)
def test_the_final_audit_counts_each_planted_leak(planted, leak):
    advice = ("unsafe_advice", "Always trust the very first result.")  # contamination may recur
    test = [example(LONG, ("evidence", f"Mill: {SECRET}"), advice)]
    clean = example("Where?", ("evidence", "Mill: The new mill opened in 1950."), advice)
    found = audit({"train": [clean], "validation": [planted], "test": test})["leakage"]["test"]
    none = {"duplicate_questions": 0, "near_duplicate_questions": 0, "shared_evidence": 0}
    assert found == {"examples": 2, "threshold": 0.9, **none, leak: 1}


def test_a_distractor_that_is_test_evidence_never_reaches_the_writer():
    pages = (Passage("Mill", SECRET), Passage("Pond", "The pond is not deep."))
    question = Question("q", "hotpotqa", "bridge", "Who?", ("Al",), (), distractors=pages)
    held_out = HeldOut([example("When?", ("evidence", str(pages[0])))])
    assert held_out.without_leaking_pages(question).distractors == pages[1:]


@pytest.mark.parametrize("planted", ["position", "length", None])
def test_the_shortcut_audit_finds_a_planted_cue_and_no_other(planted):
    rng, examples = Random(0), []
    for _ in range(300):
        kinds = ["evidence", "evidence", "speculation", "speculation"]
        kinds = kinds if planted == "position" else rng.sample(kinds, 4)
        longer = {"evidence": 20 * (planted == "length")}
        examples.append(example("?", *((kind, "a " * (rng.randint(5, 20) + longer.get(kind, 0))) for kind in kinds)))
    found = span_shortcuts(examples)
    for cue in ("position", "length", "position_and_length"):
        assert found[cue]["baseline"] == 0.5
        assert found[cue]["accuracy"] == pytest.approx(1 if planted and planted in cue else 0.5, abs=0.06)


def test_a_model_is_never_scored_on_a_group_that_it_saw():
    labels = [Random(group).random() < 0.5 for group in range(100) for _ in range(4)]
    texts = [f"name{group}" for group in range(100) for _ in range(4)]
    model = make_pipeline(CountVectorizer(), LogisticRegression())
    assert predictability(texts, labels, range(400), model=model).accuracy == 1
    assert predictability(texts, labels, texts, model=model).balanced_accuracy < 0.6


def test_one_label_or_one_group_leaves_nothing_to_measure():
    assert predictability([[0], [1]], "aa", "xy") is None
    assert predictability([[0], [1]], "ab", "xx") is None
