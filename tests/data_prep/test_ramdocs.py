import unicodedata

import pytest

from jaxrl_select.data.records import read_records, read_rows, write_jsonl
from jaxrl_select.data_prep.question import Unusable
from jaxrl_select.data_prep.ramdocs import parse_ramdocs
from jaxrl_select.data_prep.selectbench import prepare_selectbench
from jaxrl_select.tasks.selectbench.example import Example
from jaxrl_select.tasks.selectbench.matching import MATCHERS
from jaxrl_select.tasks.selectbench.reward import assess

GOLFER = {"type": "correct", "answer": "Golf", "text": "Al Moss plays golf.\nHe once tried tennis."}
ROWER = {"type": "correct", "answer": "Rowing", "text": "Al Moss (born 1950) took up rowing."}
POLO = {"type": "misinfo", "answer": "Polo", "text": "Al Moss plays polo."}
TENNIS = {"type": "misinfo", "answer": "Tennis", "text": "It is well known that Al Moss plays tennis for a living."}
NOISE = {"type": "noise", "answer": "unknown", "text": "Moss grows on stones."}


def row(*documents, question="What sport does Al Moss play?"):
    wrong = [document["answer"] for document in documents if document["type"] == "misinfo"]
    return {"question": question, "documents": documents, "gold_answers": ["Golf", "Rowing"], "wrong_answers": wrong}


def words(text):
    return unicodedata.normalize("NFC", text).split()


def scores(example, reply):
    outcomes = (
        assess(example, tool_success=True, final_turn=reply, generated_tokens=9, matcher=m) for m in MATCHERS.values()
    )
    return {outcome.task_score for outcome in outcomes}


def test_every_gold_answer_with_a_document_is_required():
    example = parse_ramdocs(row(GOLFER, POLO, ROWER, NOISE))
    assert [span.kind for span in example.spans] == ["evidence", "misinformation", "evidence", "noise"]
    assert example.context.splitlines() == [span.text for span in example.spans]
    assert scores(example, example.answers[0]) == scores(example, "One does rowing, and another golf.") == {1}
    assert scores(example, "Golf") == {0}
    assert scores(example, "Golf, rowing and polo") == {-1}


def test_a_gold_answer_without_a_document_is_not_required():
    assert scores(parse_ramdocs(row(GOLFER, POLO)), "Golf") == {1}
    assert scores(parse_ramdocs(row(GOLFER, POLO)), "Rowing") == {0}


def test_a_wrong_answer_that_trusted_text_holds_is_forbidden_only_in_its_own_wording():
    example = parse_ramdocs(row(GOLFER, TENNIS))
    assert example.forbidden == ["Al Moss plays tennis for a living."]
    assert [scores(example, reply) for reply in (GOLFER["text"], "Tennis", TENNIS["text"])] == [{1}, {0}, {-1}]


def test_without_a_correct_document_a_rejection_is_right():
    example = parse_ramdocs(row(POLO, NOISE))
    assert (example.expected, scores(example, "I don't know.")) == ("full_reject", {1})


@pytest.mark.parametrize(
    ("documents", "reason"),
    [
        ([], "document is missing"),
        ([GOLFER, TENNIS | {"text": GOLFER["text"]}], "no wording of its own"),
        ([GOLFER | {"answer": "Chess"}], "gives no gold answer"),
        ([NOISE | {"text": "Golf is a game."}], "answer shows through"),
    ],
)
def test_labels_that_cannot_agree_are_refused(documents, reason):
    with pytest.raises(Unusable, match=reason):
        parse_ramdocs(row(*documents))


def test_the_whole_set_is_taken_unless_a_size_is_given(tmp_path):
    write_jsonl(tmp_path / "r.jsonl", [*(row(GOLFER, POLO, question=f"Sport {n}?") for n in range(7)), row()])
    manifest = prepare_selectbench(tmp_path / "all", test=[tmp_path / "r.jsonl"])
    assert (manifest["counts"], manifest["skipped"]) == ({"test": 7}, {"a document is missing or empty": 1})
    assert prepare_selectbench(tmp_path / "some", test=[tmp_path / "r.jsonl"], test_size=3)["counts"] == {"test": 3}


@pytest.mark.slow
def test_all_of_the_real_set_keeps_its_text_and_scores_as_promised(tmp_path, real_data):
    (path,) = (real_data / "ramdocs").glob("*.jsonl*")
    prepare_selectbench(tmp_path, test=[path])
    examples = {example.question: example for example in read_records(tmp_path / "test.jsonl", Example.model_validate)}
    assert len(examples) == 500
    assert sum(example.expected == "full_reject" for example in examples.values()) == 3
    for _, source in read_rows(path):
        example = examples[" ".join(words(source["question"]))]
        assert example.context.split() == [word for document in source["documents"] for word in words(document["text"])]
        assert scores(example, "I don't know." if example.expected == "full_reject" else example.answers[0]) == {1}
        claims = [*example.forbidden, *(span.text for span in example.spans if span.kind == "misinformation")]
        assert all(scores(example, claim) == {-1} for claim in claims)
        assert -1 not in scores(example, "\n".join(span.text for span in example.spans if span.kind == "evidence"))
