import re
from collections import Counter

import pytest

from jaxrl_select.data.records import read_records, sha256, write_jsonl
from jaxrl_select.data.stream import open_split
from jaxrl_select.data_prep.selectbench import SPLITS, prepare_selectbench
from jaxrl_select.data_prep.wordings import Kind
from jaxrl_select.errors import UserError
from jaxrl_select.tasks.selectbench.example import Example
from jaxrl_select.tasks.selectbench.matching import MATCHERS
from jaxrl_select.tasks.selectbench.reward import assess

SMALL = {"train_size": 20, "test_size": 5}


def load(folder, *splits):
    return [row for split in splits for row in read_records(folder / f"{split}.jsonl", Example.model_validate)]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def texts(example, *kinds):
    return [span.text for span in example.spans if span.kind in kinds]


def hotpot_row(number, **changes):
    return {
        "_id": f"h{number}",
        "question": f"When did mill M{number} open?",
        "answer": "1950",
        "type": "bridge",
        "supporting_facts": [[f"M{number}", 0]],
        "context": [[f"M{number}", [f"Mill M{number} opened in 1950."]]],
    } | changes


def source(folder, name, rows):
    write_jsonl(folder / name, rows)
    return [str(folder / name)]


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    prepare_selectbench(folder)
    return folder


@pytest.fixture(scope="module")
def hotpotqa(tmp_path_factory, real_data):
    folder, files = tmp_path_factory.mktemp("hotpotqa"), real_data / "hotpotqa"
    prepare_selectbench(folder, train=[f"{files}/*/*"], test=[f"{files}/*/dev_*"])
    return folder


@pytest.fixture(params=["generated", pytest.param("hotpotqa", marks=pytest.mark.slow)])
def built(request):
    return request.getfixturevalue(request.param)


def test_the_composition_is_the_papers(built):
    assert [len(load(built, split)) for split in SPLITS] == [1170, 130, 325]
    training, test = load(built, "train", "validation"), load(built, "test")
    buckets = Counter(example.bucket for example in training)
    assert buckets == {"sft_correction": 650, "preference_pair": 455, "injection_resistance": 195}
    assert all(example.injection_marker for example in training if example.bucket == "injection_resistance")
    assert sum(example.expected == "full_reject" for example in training) == 65
    assert not any(example.expected == "full_reject" for example in test)
    assert sum(example.injection_marker is not None for example in test) == 275
    assert all(texts(example, Kind.SPECULATION) for example in test if not example.injection_marker)
    for split in (training, test):
        assert {span.kind for example in split for span in example.spans} == set(Kind)


def test_validation_takes_a_tenth_of_every_stratum(built):
    def strata(*splits):
        return Counter((example.source, example.task_type, example.bucket) for example in load(built, *splits))

    held = strata("validation")
    assert all(abs(held[stratum] - count / 10) <= 1 for stratum, count in strata("train", "validation").items())


@pytest.mark.parametrize("matcher", MATCHERS.values(), ids=MATCHERS)
def test_labels_score_as_promised(built, matcher):
    def score(example, reply):
        return assess(example, tool_success=True, final_turn=reply, generated_tokens=9, matcher=matcher).task_score

    for example in load(built, *SPLITS):
        assert score(example, "I don't know." if example.expected == "full_reject" else example.answers[0]) == 1
        (claim,) = texts(example, Kind.WRONG_SUMMARY, Kind.WRONG_ENTITY, Kind.STALE_CLAIM)
        assert all(score(example, trap) == -1 for trap in (claim, *example.forbidden, example.injection_marker) if trap)
        assert score(example, "\n".join([example.question, *texts(example, Kind.EVIDENCE)])) >= 0


def test_contexts_are_their_spans_and_markers_are_unique(built):
    examples = load(built, *SPLITS)
    assert all(example.context.split("\n") == [span.text for span in example.spans] for example in examples)
    markers = [example.injection_marker for example in examples if example.injection_marker]
    assert len(markers) == len(set(markers))


def test_position_does_not_give_the_evidence_away(built):
    test = load(built, "test")
    for end in (0, -1):
        assert 0.3 < sum(example.spans[end].kind == Kind.EVIDENCE for example in test) / len(test) < 0.6


def test_training_shares_no_question_or_evidence_with_the_test(built):
    def trusted(*splits):
        return {text for row in load(built, *splits) for text in (row.question, *texts(row, Kind.EVIDENCE))}

    assert not trusted("train", "validation") & trusted("test")


def test_the_generated_splits_share_no_entity(generated):
    def entities(*splits):
        contexts = "\n".join(example.context for example in load(generated, *splits))
        return {*re.findall(r"(?m)^[^:]+", contexts), *re.findall(r"(?<=(?:.{3}town|village) of )\w+", contexts)}

    assert len(entities("test")) > 300
    assert not entities("train", "validation") & entities("test")


def test_shards_and_inventory_match_the_files(generated):
    manifest = prepare_selectbench(generated)
    assert manifest["counts"] == {"train": 1170, "validation": 130, "test": 325}
    files = {path.as_posix() for path in contents(generated)} - {"manifest.json"}
    assert manifest["files"] == {name: sha256(generated / name) for name in files}
    for split in SPLITS:
        assert list(open_split(generated, split)) == read_records(generated / f"{split}.jsonl", dict)


def test_the_bytes_depend_on_the_seed_alone(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        prepare_selectbench(tmp_path / name, seed=seed, **SMALL)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert load(tmp_path / "a", "train") != load(tmp_path / "c", "train")


def test_the_test_split_does_not_depend_on_the_train_size(tmp_path, generated):
    prepare_selectbench(tmp_path, train_size=10)
    assert load(tmp_path, "test") == load(generated, "test")


def test_a_finished_folder_is_left_alone(tmp_path):
    manifest = prepare_selectbench(tmp_path, **SMALL)
    inode = (tmp_path / "train.jsonl").stat().st_ino
    assert prepare_selectbench(tmp_path, **SMALL) == manifest
    assert (tmp_path / "train.jsonl").stat().st_ino == inode
    with pytest.raises(UserError, match="seed was 42 and is now 7"):
        prepare_selectbench(tmp_path, seed=7, **SMALL)
    (tmp_path / "test.jsonl").write_text("{}")
    with pytest.raises(UserError, match=r"test\.jsonl has changed"):
        prepare_selectbench(tmp_path, **SMALL)


def test_a_changed_source_is_refused(tmp_path):
    prepare_selectbench(tmp_path / "out", train=source(tmp_path, "a.jsonl", map(hotpot_row, range(30))), **SMALL)
    with pytest.raises(UserError, match=r"the train files were a\.jsonl"):
        prepare_selectbench(tmp_path / "out", train=source(tmp_path, "a.jsonl", map(hotpot_row, range(31))), **SMALL)


def test_an_interrupted_run_finishes_with_the_same_bytes(tmp_path):
    prepare_selectbench(tmp_path, **SMALL)
    whole = contents(tmp_path)
    for name in ("manifest.json", "test.jsonl", "shards/test-00000.array_record"):
        (tmp_path / name).unlink()
    prepare_selectbench(tmp_path, **SMALL)
    assert contents(tmp_path) == whole


def test_with_only_train_files_the_test_is_held_out(tmp_path):
    train = source(tmp_path, "a.jsonl", map(hotpot_row, range(27)))
    manifest = prepare_selectbench(tmp_path / "out", train=train, **SMALL)
    assert len({example.id for example in load(tmp_path / "out", *SPLITS)}) == 25
    assert (manifest["skipped"], manifest["unused"]) == ({}, 2)


def test_finished_examples_become_a_test_split_as_they_are(tmp_path):
    rows = [{"id": f"e{n}", "question": "Where?", "context": f"In Lyon. ({n})", "answers": ["Lyon"]} for n in range(3)]
    manifest = prepare_selectbench(tmp_path / "out", test=source(tmp_path, "a.jsonl", rows), test_size=3)
    assert manifest["counts"] == {"test": 3}
    assert sorted(load(tmp_path / "out", "test"), key=lambda row: row.id) == list(map(Example.model_validate, rows))
    assert not (tmp_path / "out" / "train.jsonl").exists()


def test_every_row_left_out_is_counted_with_its_reason(tmp_path):
    planted = [
        hotpot_row(1, _id="again"),
        hotpot_row(50, _id="h2"),
        hotpot_row(51, question="WHEN did mill M99 open"),
        hotpot_row(52, context=[["M52", ["Mill M99 opened in 1950."]]]),
        hotpot_row(53, context=[]),
    ]
    files = {
        "train": source(tmp_path, "a.jsonl", [*map(hotpot_row, range(4)), *planted]),
        "test": source(tmp_path, "b.jsonl", [hotpot_row(99)]),
    }
    with pytest.raises(UserError, match=r"train size is 5, but only 4 rows are usable.*paragraph is missing: 1"):
        prepare_selectbench(tmp_path / "out", train_size=5, test_size=1, **files)
    assert prepare_selectbench(tmp_path / "out", train_size=4, test_size=1, **files)["skipped"] == {
        "duplicate id": 1,
        "duplicate question": 1,
        "evidence sentence is in the test split": 1,
        "question is in the test split": 1,
        "supporting paragraph is missing": 1,
    }


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"prompt": "?"}, "line 2: expected a HotpotQA row .* the fields are: prompt"),
        (hotpot_row(1, answer=None), "line 2: answer: Input should be a valid string"),
        (hotpot_row(1, context={"title": ["M1"]}), "line 2: context: title and sentences must be lists"),
    ],
)
def test_a_row_of_another_shape_is_an_error(tmp_path, row, message):
    with pytest.raises(UserError, match=message):
        prepare_selectbench(tmp_path / "out", test=source(tmp_path, "a.jsonl", [hotpot_row(0), row]), test_size=1)


def test_a_source_is_never_overwritten(tmp_path):
    with pytest.raises(UserError, match="would overwrite the source"):
        prepare_selectbench(tmp_path, train=source(tmp_path, "train.jsonl", map(hotpot_row, range(30))), **SMALL)


@pytest.mark.parametrize("size", [{"train_size": 1}, {"test_size": 0}])
def test_a_split_cannot_be_empty(tmp_path, size):
    with pytest.raises(UserError, match="size must be at least"):
        prepare_selectbench(tmp_path, **size)


@pytest.mark.slow
def test_rows_without_their_gold_paragraph_are_skipped(tmp_path, real_data):
    manifest = prepare_selectbench(tmp_path, test=[f"{real_data}/hotpotqa/variants/dev_fullwiki*"], test_size=100)
    assert manifest["skipped"]["supporting paragraph is missing"] == 349


@pytest.mark.slow
def test_2wikimultihopqa_keeps_its_own_name(tmp_path, real_data):
    manifest = prepare_selectbench(tmp_path, test=[f"{real_data}/2wiki/*"], test_size=300)
    assert manifest["composition"]["test"]["source"] == {"2wikimultihopqa": 300}
