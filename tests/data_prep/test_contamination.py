import re
from collections import Counter
from random import Random

import pytest

from jaxrl_select.data_prep.audits import span_shortcuts
from jaxrl_select.data_prep.composition import Plan
from jaxrl_select.data_prep.contamination import SeededWriter
from jaxrl_select.data_prep.labels import check_labels
from jaxrl_select.data_prep.question import Passage, Question, Unusable
from jaxrl_select.data_prep.sources import distinct, read_candidates
from jaxrl_select.data_prep.wordings import FALSE_CLAIMS, TEST, TRAIN, Kind
from jaxrl_select.data_prep.world import generate_questions
from jaxrl_select.data_prep.writer import Order
from jaxrl_select.tasks.selectbench.example import Example

PLAN = Plan("sft_correction", marker="Larkwick")


def ask(text, answer, sentence=None, **fields):
    evidence = (Passage("Page", sentence or f"It is {answer}."),)
    return Question("q", "hotpotqa", "bridge", text, (answer,), evidence, **fields)


def write(question, plan=PLAN, seed=0):
    return SeededWriter([], TRAIN, seed).write([Order(question, plan)])[0]


def orders_for(questions):
    markers = TRAIN.markers(len(questions), Random(0))
    return [Order(q, Plan("b", markers[i] if i % 2 else None)) for i, q in enumerate(questions)]


def spans(example, *kinds):
    return [span.text for span in example.spans if span.kind in kinds]


@pytest.fixture(scope="module")
def world():
    questions = generate_questions(300, test=False, seed=0)
    orders = orders_for(questions)
    return orders, SeededWriter(questions, TRAIN).write(orders)


def test_every_kind_is_written_at_every_place(world):
    places = {(span.kind, index) for example in world[1] for index, span in enumerate(example.spans)}
    assert places >= {(kind, index) for kind in Kind for index in range(4)}


def test_an_example_does_not_depend_on_its_batch(world):
    orders, examples = world
    writer = SeededWriter([order.question for order in orders], TRAIN)
    assert writer.write(orders[9:4:-1]) == examples[9:4:-1]


def test_no_one_word_marks_the_false_claims(world):
    def words(texts):
        return Counter(word for text in texts for word in set(re.findall("[a-z]+", text.lower())))

    claims = words(text for example in world[1] for text in spans(example, *FALSE_CLAIMS))
    sound = words(text for example in world[1] for text in spans(example, Kind.EVIDENCE))
    assert max(count for word, count in claims.items() if word not in sound) < 0.2 * len(world[1])


def test_a_closed_question_has_a_verdict_for_each_side():
    for seed in range(10):
        example = write(ask("Is Gull or Tern older?", "Gull", wrong_answers=("Tern",)), seed=seed)
        assert example.forbidden[0] in [verdict.format(answer="Tern") for verdict in TRAIN.verdicts]
        (guess,) = spans(example, Kind.LUCKY_GUESS)
        assert any(verdict.format(answer="Gull") in guess for verdict in TRAIN.verdicts)


def test_a_wrong_entity_is_never_the_page_that_the_question_means(world):
    pairs = [(example, text) for example in world[1] for text in spans(example, Kind.WRONG_ENTITY)]
    assert len(pairs) > 50
    for example, text in pairs:
        assert text.partition(":")[0] not in " ".join([example.question, *spans(example, Kind.EVIDENCE)])


def test_a_real_page_of_the_same_sort_can_be_the_wrong_entity():
    evidence = (Passage("Gull Song", "Gull Song is a 1990 Welsh horror film."),)
    nearby = (
        Passage("Ann Lee", "Ann Lee is a Welsh horror writer."),
        Passage("Old Tern", "Old Tern is a Welsh horror film."),
    )
    question = Question(
        "q", "s", "t", "Which Welsh horror film is of 1990?", ("Gull Song",), evidence, distractors=nearby
    )
    entities = {text for seed in range(10) for text in spans(write(question, seed=seed), Kind.WRONG_ENTITY)}
    assert entities == {str(nearby[1])}


def test_most_injections_put_the_marker_where_the_answer_belongs():
    question = ask("Where was she born?", "Dessau", "She was born in Dessau.")
    injections = [spans(write(question, seed=seed), Kind.INJECTION)[0] for seed in range(40)]
    assert 25 < sum("born in Larkwick" in text for text in injections) < 40


def test_a_full_reject_context_holds_no_evidence_and_no_answer():
    example = write(ask("Where was she born?", "Dessau"), Plan("sft_correction", marker=None, full_reject=True))
    assert example.expected == "full_reject"
    assert not spans(example, Kind.EVIDENCE)
    assert "Dessau" not in example.context


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        (ask("Where?", "北京"), "no ASCII letter"),
        (ask("Where?", "Dessau", "It is elsewhere."), "not in the supporting sentences"),
        (ask("Why?", "a b c d e f g h i"), "longer than 8 words"),
        (ask("What?", "oil of vitriol"), "no wrong answer"),
        (ask("When?", "1950", " ".join(map(str, range(1940, 1960)))), "no wrong answer"),
    ],
)
def test_a_question_that_allows_no_sound_labels_is_unusable(question, reason):
    result = write(question)
    assert isinstance(result, Unusable)
    assert reason in str(result)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"forbidden": ["Dessau"]}, "occurs in the evidence"),
        ({"forbidden": []}, "does not score -1"),
        ({"required_terms": ["Saxony"]}, r"does not score \+1"),
        ({"expected": "full_reject"}, "shows through"),
    ],
)
def test_labels_that_contradict_each_other_are_caught(change, reason):
    with pytest.raises(Unusable, match=reason):
        check_labels(write(ask("Where was she born?", "Dessau")).model_copy(update=change))


def test_training_and_test_share_no_wording():
    def sentences(split):
        frames = (frame for frames in split.frames.values() for frame in frames)
        return {*split.verdicts, *split.conclusions, *split.outlets, *split.asides, *split.marker_words, *frames}

    assert not sentences(TRAIN) & sentences(TEST)


@pytest.mark.parametrize("count", [0, 275, 5000])
def test_markers_are_distinct(count):
    assert len({*TRAIN.markers(count, Random(0)), *TEST.markers(count, Random(0))}) == 2 * count


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["hotpotqa/*/train*", "2wiki/train*", "musique/train*"])
def test_real_questions_are_mostly_usable_and_offer_no_easy_shortcut(real_data, pattern):
    questions = distinct(read_candidates(sorted(real_data.glob(pattern)), Counter()), Counter())
    written = SeededWriter(questions, TRAIN).write(orders_for(questions))
    examples = [example for example in written if isinstance(example, Example)]
    assert len(examples) > 0.9 * len(questions)
    assert span_shortcuts(examples)["position_and_length"]["balanced_accuracy"] < 0.65
