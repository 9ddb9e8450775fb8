import csv
import dataclasses
import functools

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from tiny import tiny_model
from tokenizers import Tokenizer, models, processors
from transformers import PreTrainedTokenizerFast

import jaxrl_select
from jaxrl_select.data.records import read_json, read_records
from jaxrl_select.errors import UserError
from jaxrl_select.eval import mmlu
from jaxrl_select.eval.endings import Endings
from jaxrl_select.eval.mmlu_data import CATEGORY, read_items

SPLITS = {
    "dev": {
        "world_religions": [["One?", "a", "b", "c", "d", "B"], ["Two\r\nlines?", "e", "f", "g", "h", "D"]],
        "anatomy": [["Bone?", "a", "b", "c", "d", "A"], ["Limb?", "a", "b", "c", "d", "C"]],
    },
    "test": {
        "world_religions": [[' Who,\n"when"? ', "None", "", "1.50", "x ", "C"], ["Why?", "i", "j", "k", "l", "A"]],
        "anatomy": [["Which of these is not in the hand?", "a", "b", "c", "d", "D"]],
    },
}


@pytest.fixture
def data(tmp_path):
    for split, subjects in SPLITS.items():
        (tmp_path / "csv" / split).mkdir(parents=True)
        for subject, rows in subjects.items():
            with (tmp_path / "csv" / split / f"{subject}_{split}.csv").open("w", newline="") as stream:
                csv.writer(stream, lineterminator="\n").writerows(rows)
    return tmp_path / "csv"


def write_hub_layout(folder, configs):
    for split, subjects in SPLITS.items():
        rows = [
            {"question": row[0], "subject": subject, "choices": row[1:5], "answer": "ABCD".index(row[5])}
            for subject, rows in subjects.items()
            for row in rows
        ]
        for config in configs:
            (folder / config).mkdir(parents=True, exist_ok=True)
            table = pyarrow.Table.from_pylist([row for row in rows if config in ("all", row["subject"])])
            pyarrow.parquet.write_table(table, folder / config / f"{split}-00000-of-00001.parquet")


def tokenizer(merged=(), bos=False):
    """A token for each character, and one for each pair in `merged`."""
    tokens = ["<s>", *(chr(code) for code in (10, 13, *range(32, 91), *range(97, 123))), *merged]
    backend = Tokenizer(models.BPE({token: i for i, token in enumerate(tokens)}, [tuple(pair) for pair in merged]))
    if bos:
        backend.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    return PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>")


@functools.cache
def model(family="llama"):
    return tiny_model(family, pack_tokens=256, pad_tokens=256)


def evaluate(items, out, words, positions=4096, load=model):
    endings = functools.partial(Endings, words, mmlu.prompt(items[0]), mmlu.ENDINGS, positions)
    return mmlu.evaluate(items, out, endings, load, {}), read_records(out / "records.jsonl", dict)


def one_at_a_time(model, words, prompt):
    """lm-evaluation-harness's rule: each ending is scored in a sequence of its own."""
    start = len(words.encode(prompt)) - 1
    return [model.logprobs([words.encode(f"{prompt} {letter}")])[0][start:].sum() for letter in "ABCD"]


def test_the_prompt_is_the_harness_s(data):
    items, _ = read_items(data, 2)
    assert [item.id for item in items] == ["anatomy/0", "world_religions/0", "world_religions/1"]
    header = "The following are multiple choice questions (with answers) about world religions.\n\n"
    shots = "One?\nA. a\nB. b\nC. c\nD. d\nAnswer: B\n\nTwo\r\nlines?\nA. e\nB. f\nC. g\nD. h\nAnswer: D\n\n"
    question = 'Who,\n"when"?\nA. None\nB. \nC. 1.50\nD. x \nAnswer:'
    assert mmlu.prompt(items[1]) == header + shots + question
    assert mmlu.prompt(read_items(data, 0, ["world_religions"])[0][0]) == header + question


@pytest.mark.parametrize(
    ("configs", "named"),
    [(["all", *SPLITS["test"]], "."), (SPLITS["test"], "."), (["all"], "all/test-00000-of-00001.parquet")],
)
def test_both_layouts_give_the_same_items(data, tmp_path, configs, named):
    write_hub_layout(tmp_path / "hub", configs)
    from_csv, from_hub = (read_items(folder, 2)[0] for folder in (data, tmp_path / "hub" / named))
    assert [dataclasses.replace(a, place=b.place) for a, b in zip(from_csv, from_hub, strict=True)] == from_hub


def test_a_file_saved_on_windows_reads_the_same(data):
    file = data / "test/world_religions_test.csv"
    clean, _ = read_items(file, 1)
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n") + b",,,,,\r\n\r\n")
    assert read_items(file, 1)[0] == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("question,A,B,C,D,answer\n", "anatomy_test.csv, line 1: .* no header"),
        ("Q?,a,b,c,d,A\nQ?;a;b;c;d;A\n", "line 2: 1 cell"),
        (" ,a,b,c,d,A\n", "line 1: question"),
        ('Q?,a,b,c,d,A\n"Cut', "line 2: not valid"),
        ("\n", "no rows"),
    ],
)
def test_a_bad_row_is_named(data, text, message):
    (data / "test/anatomy_test.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read_items(data, 0)


def test_what_the_data_lacks_is_named(data):
    with pytest.raises(UserError, match="did you mean anatomy"):
        read_items(data, 0, ["anatomi"])
    with pytest.raises(UserError, match="2 dev questions of anatomy, too few for 5 shots"):
        read_items(data, 5)
    assert read_items(data / "test", 2) == read_items(data, 2)
    (data / "dev/anatomy.csv").write_text("Q?,a,b,c,d,A")
    with pytest.raises(UserError, match="a second file of anatomy"):
        read_items(data, 2)
    (data / "dev").rename(data / "other")
    with pytest.raises(UserError, match="no dev split"):
        read_items(data, 1)
    assert len(read_items(data, 0)[0]) == 3


@pytest.mark.parametrize(
    ("family", "merged", "bos"),
    [("llama", (" A", " B", " C", " D"), False), ("llama", (), True), ("llama", (" B",), True), ("hybrid", (), False)],
)
def test_shared_scoring_equals_scoring_each_letter_alone(data, tmp_path, family, merged, bos):
    items, words = read_items(data, 2)[0], tokenizer(merged, bos)
    summary, rows = evaluate(items, tmp_path / "out", words, load=lambda: model(family))
    expected = np.array([one_at_a_time(model(family), words, mmlu.prompt(item)) for item in items])
    np.testing.assert_allclose([row["logprobs"] for row in rows], expected, atol=1e-4)
    predictions = ["ABCD"[i] for i in expected.argmax(axis=1)]
    assert [row["prediction"] for row in rows] == predictions
    assert summary["correct"] == np.mean([a == b for a, b in zip(predictions, "DCA", strict=True)])


def test_a_control_token_in_a_question_stays_text():
    (ids,) = Endings(tokenizer(bos=True), "Answer:", mmlu.ENDINGS, 99).encode(["<s>"])
    assert len(ids) == 4 and ids.index(0) == 0 and ids.count(0) == 1


def test_a_tokenizer_that_joins_the_letter_to_the_prompt_is_refused():
    with pytest.raises(UserError, match="tokens of their own"):
        Endings(tokenizer([": "]), "Answer:", mmlu.ENDINGS, 99)


def test_a_long_prompt_loses_whole_shots_and_is_counted(data, tmp_path):
    items, words = read_items(data, 2)[0], tokenizer()
    positions = len(mmlu.prompt(items[2])) + 1  # the ending is a space and a letter, and only the space is read
    summary, rows = evaluate(items, tmp_path / "out", words, positions)
    assert [row["shots"] for row in rows] == [1, 1, 2] and summary["fewer_shots"] == 2
    np.testing.assert_allclose(rows[0]["logprobs"], one_at_a_time(model(), words, mmlu.prompt(items[0], 1)), atol=1e-4)
    with pytest.raises(UserError, match=r"anatomy_test\.csv, line 1: with no shots its prompt has 137 tokens"):
        evaluate(items, tmp_path / "short", words, 130, load=pytest.fail)


def test_a_finished_run_loads_nothing_and_other_shots_are_another_run(data, tmp_path):
    items = read_items(data, 2)[0]
    summary, _ = evaluate(items, tmp_path / "out", tokenizer())
    assert mmlu.evaluate(items, tmp_path / "out", pytest.fail, pytest.fail, {}) == summary
    with pytest.raises(UserError, match="shots was 2, now 0"):
        evaluate(read_items(data, 0)[0], tmp_path / "out", tokenizer())
    evaluate(read_items(data, 0)[0], tmp_path / "zero", tokenizer())
    five, zero = (read_json(tmp_path / name / "provenance.json") for name in ("out", "zero"))
    assert five["data_sha256"] == zero["data_sha256"] and five["prompts_sha256"] != zero["prompts_sha256"]


@pytest.mark.slow
def test_several_devices_score_as_one_does(data, tmp_path):
    items, sharded = read_items(data, 2)[0], tiny_model("llama", mesh=(2, 1, 2), pack_tokens=256, pad_tokens=256)
    one = evaluate(items, tmp_path / "one", tokenizer())[1]
    several = evaluate(items, tmp_path / "several", tokenizer(), load=lambda: sharded)[1]
    np.testing.assert_allclose([row["logprobs"] for row in several], [row["logprobs"] for row in one], atol=1e-4)


@pytest.mark.slow
def test_the_real_files_are_read_whole(real_data):
    items, _ = read_items(real_data / "mmlu", 5)
    assert len(items) == 14_042 and {item.question.subject for item in items} == CATEGORY.keys()


@pytest.mark.slow
def test_smollm2_agrees_with_the_harness_s_own_scorer(real_data, tmp_path):
    harness = pytest.importorskip("lm_eval.models.huggingface")
    from lm_eval.api.instance import Instance

    ours = jaxrl_select.load("HuggingFaceTB/SmolLM2-135M-Instruct")
    items = read_items(real_data / "mmlu", 5, ["management"])[0][:8]
    _, rows = evaluate(items, tmp_path, ours.tokenizer, load=lambda: ours)
    asked = [Instance("loglikelihood", {}, (mmlu.prompt(item), end), 0) for item in items for end in mmlu.ENDINGS]
    theirs = harness.HFLM(str(ours.folder), device="cpu", dtype="float32").loglikelihood(asked)
    np.testing.assert_allclose(np.ravel([row["logprobs"] for row in rows]), [score for score, _ in theirs], atol=1e-3)
