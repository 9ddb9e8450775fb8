import json
import unicodedata
from collections import Counter

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxrl_select.data.records import write_jsonl
from jaxrl_select.data_prep.hotpotqa import HotpotRow, parse_hotpotqa
from jaxrl_select.data_prep.musique import parse_musique
from jaxrl_select.data_prep.pages import sentences
from jaxrl_select.data_prep.question import Fact, Passage, Unusable
from jaxrl_select.data_prep.sources import read_candidates
from jaxrl_select.errors import UserError

HOTPOTQA = {
    "_id": "x1",
    "question": " Which band formed first, Gull or The Terns? ",
    "answer": "Terns",
    "type": "comparison",
    "supporting_facts": [["Gull (band)", 1], ["The Terns", 0]],
    "context": [
        ["The Terns", ["The Terns formed in 1980."]],
        ["Gull Rock", ["Gull Rock is an islet.", " Nobody lives there."]],
        ["Gull (band)", ["Gull is a band.", " It formed in 1991.", " "]],
    ],
}
TWO_WIKI = {
    "_id": "w1",
    "question": "Which film has the older director, Fog (1933 Film) or Low Tide?",
    "answer": "Fog (1933 Film)",
    "type": "bridge_comparison",
    "supporting_facts": [["Fog (1933 film)", 0], ["Low Tide", 0], ["Ann Roe", 0], ["Bo Lind", 0]],
    "context": [
        ["Fog (1933 film)", ["Fog was directed by Ann Roe."]],
        ["Low Tide", ["Low Tide was directed by Bo Lind."]],
        ["Ann Roe", ["Ann Roe was born in 1890."]],
        ["Bo Lind", ["Bo Lind was born in 1920."]],
    ],
    "evidences": [["Fog", "director", "Ann Roe"], ["Ann Roe", "date of birth", "1890"]],
}
MUSIQUE = {
    "id": "2hop__1_2",
    "question": "In which country was the founder of Lumo born?",
    "answer": "Italy",
    "answer_aliases": ["it", "ITA", "🇮🇹", "Italian Republic", "country"],
    "answerable": True,
    "paragraphs": [
        {"idx": idx, "title": title, "paragraph_text": text, "is_supporting": idx != 4}
        for idx, title, text in [
            (7, "Lumo", "Lumo sells lamps. Dr. J. Neri founded it. It has ten shops."),
            (4, "Luma (river)", "The Luma is a river. It is short."),
            (0, "Lumo", "Neri was born in Italy. He liked maps. He died in Italy too."),
        ]
    ],
    "question_decomposition": [
        {"id": 1, "question": "Lumo >> founded by", "answer": "J. Neri", "paragraph_support_idx": 7},
        {"id": 2, "question": "Where was #1 born?", "answer": "Italy", "paragraph_support_idx": 0},
    ],
}


def columnar(row, sentences="sentences"):
    def columns(field, second):
        return {"title": [pair[0] for pair in row[field]], second: [pair[1] for pair in row[field]]}

    return {"id": row["_id"], **{key: row[key] for key in ("question", "answer", "type")}} | {
        "supporting_facts": columns("supporting_facts", "sent_id"),
        "context": columns("context", sentences),
    }


def flashrag(row, *fields):
    answers = [*row.get("answer_aliases", []), row["answer"]]
    return {"id": "dev_0", "question": row["question"], "golden_answers": answers} | {
        "metadata": {field: row[field] for field in fields}
    }


def read(tmp_path, *rows):
    write_jsonl(tmp_path / "rows.jsonl", rows)
    return list(read_candidates([tmp_path / "rows.jsonl"], Counter()))


def test_evidence_is_exactly_the_supporting_sentences():
    question = parse_hotpotqa(HOTPOTQA)
    assert list(map(str, question.evidence)) == ["Gull: It formed in 1991.", "The Terns: The Terns formed in 1980."]
    assert question.text == "Which band formed first, Gull or The Terns?"
    assert question.distractors == (Passage("Gull Rock", "Gull Rock is an islet."),)


@pytest.mark.parametrize(
    ("row", "answers", "wrong"),
    [(HOTPOTQA, ("Terns", "The Terns"), "Gull"), (TWO_WIKI, ("Fog (1933 Film)", "Fog"), "Low Tide")],
)
def test_a_comparison_knows_both_candidates(row, answers, wrong):
    question = parse_hotpotqa(row)
    assert (question.answers, question.wrong_answers) == (answers, (wrong,))


def test_the_hub_schema_gives_the_same_question_from_parquet(tmp_path):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([columnar(HOTPOTQA)]), tmp_path / "rows.parquet")
    assert list(read_candidates([tmp_path / "rows.parquet"], Counter())) == [parse_hotpotqa(HOTPOTQA)]


def test_decomposed_accents_give_the_same_question():
    text = json.dumps(MUSIQUE, ensure_ascii=False).replace("Neri", "Néri")
    assert parse_musique(json.loads(unicodedata.normalize("NFD", text))) == parse_musique(json.loads(text))


def test_lists_may_be_stored_as_json_text():
    stored = TWO_WIKI | {field: json.dumps(TWO_WIKI[field]) for field in ("supporting_facts", "context", "evidences")}
    question = parse_hotpotqa(stored)
    assert question == parse_hotpotqa(TWO_WIKI)
    assert (question.source, question.relation) == ("2wikimultihopqa", "date of birth")


def test_flashrags_copies_give_the_same_questions_under_ids_of_their_own(tmp_path):
    paragraphs = {paragraph["idx"]: paragraph for paragraph in MUSIQUE["paragraphs"]}
    steps = [
        s | {"support_paragraph": paragraphs[s["paragraph_support_idx"]]} for s in MUSIQUE["question_decomposition"]
    ]
    copies = read(
        tmp_path,
        flashrag(columnar(HOTPOTQA), "type", "supporting_facts", "context"),
        flashrag(columnar(TWO_WIKI, "content"), "type", "supporting_facts", "context"),
        flashrag(MUSIQUE | {"question_decomposition": steps}, "answerable", "question_decomposition"),
    )
    assert [copy.id for copy in copies] == ["hotpotqa_dev_0", "2wikimultihopqa_dev_0", "musique_dev_0"]
    for copy, original in zip(copies, read(tmp_path, HOTPOTQA, TWO_WIKI, MUSIQUE), strict=True):
        for field in ("source", "task_type", "text", "answers", "evidence", "wrong_answers"):
            assert getattr(copy, field) == getattr(original, field)


def test_a_raw_row_keeps_every_paragraph_in_each_schema():
    for fields in (HOTPOTQA, columnar(HOTPOTQA), flashrag(columnar(HOTPOTQA), "context")):
        row = HotpotRow.model_validate(fields)
        assert (row.answers, row.context) == (["Terns"], list(map(tuple, HOTPOTQA["context"])))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"supporting_facts": []}, "no supporting facts"),
        ({"supporting_facts": [["Gull", 0]]}, "paragraph is missing"),
        ({"supporting_facts": [["The Terns", 1]]}, "out of range"),
        ({"supporting_facts": [["The Terns", -1]]}, "out of range"),
        ({"supporting_facts": [["Gull (band)", 2]]}, "sentence is empty"),
        ({"context": [*HOTPOTQA["context"], ["The Terns", ["Another page."]]]}, "several paragraphs"),
        ({"answer": " "}, "empty question or answer"),
    ],
)
def test_nothing_stands_in_for_a_fact_that_does_not_resolve(change, reason):
    with pytest.raises(Unusable, match=reason):
        parse_hotpotqa(HOTPOTQA | change)


def test_musique_resolves_by_index_to_the_sentences_with_each_steps_answer():
    question = parse_musique(MUSIQUE)
    assert [passage.sentence for passage in question.evidence] == [
        "Dr. J. Neri founded it.",
        "Neri was born in Italy.",
        "He died in Italy too.",
    ]
    assert question.facts == (Fact("Lumo", "founded by", "J. Neri"), Fact("", "Where was J. Neri born?", "Italy"))
    assert (question.task_type, question.distractors) == ("2hop", (Passage("Luma", "The Luma is a river."),))


def test_an_alias_that_any_reply_might_hold_is_left_out():
    assert parse_musique(MUSIQUE).answers == ("Italy", "Italian Republic")


def last_step(**change):
    first, last = MUSIQUE["question_decomposition"]
    return {"question_decomposition": [first, last | change]}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"answerable": False}, "unanswerable"),
        ({"question_decomposition": []}, "no supporting facts"),
        (last_step(paragraph_support_idx=None), "paragraph is missing"),
        (last_step(paragraph_support_idx=2), "paragraph is missing"),
        (last_step(paragraph_support_idx=4), "paragraph is missing"),
        (last_step(answer="Spain"), "no supporting sentence holds"),
        ({"paragraphs": MUSIQUE["paragraphs"] * 2}, "several paragraphs"),
    ],
)
def test_nothing_stands_in_for_a_step_that_does_not_resolve(change, reason):
    with pytest.raises(Unusable, match=reason):
        parse_musique(MUSIQUE | change)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"prompt": "?"}, "expected a HotpotQA .* the fields are: prompt"),
        ({"id": "q", "golden_answers": ["a"]}, "expected a HotpotQA .* the fields are: id, golden_answers"),
        ({"golden_answers": "a"}, "golden_answers must be a list"),
        (HOTPOTQA | {"answer": None}, "answer: Input should be a valid string"),
        (HOTPOTQA | {"context": {"title": ["M1"]}}, "context: title and sentences must be lists"),
        (MUSIQUE | {"paragraphs": [{"idx": 0}]}, "paragraphs.0.title: Field required"),
    ],
)
def test_a_row_of_another_shape_is_an_error(tmp_path, row, message):
    with pytest.raises(UserError, match=f"rows.jsonl, line 2: {message}"):
        read(tmp_path, HOTPOTQA, row)


@given(st.text('Aab .?"\n', max_size=40))
def test_sentences_lose_no_word(text):
    assert " ".join(sentences(text)) == " ".join(text.split())
