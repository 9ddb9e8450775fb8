import json
import os
import re
import subprocess
import sys
import tarfile
from collections import Counter
from pathlib import Path
from unittest.mock import Mock

import pytest
from scripted import ScriptedRespondent, ScriptedServer

from jaxrl_select.cli.main import main
from jaxrl_select.data.manifest import read_manifest
from jaxrl_select.data.prepared import SPLITS
from jaxrl_select.data.records import read_records, sha256, write_jsonl
from jaxrl_select.data.stream import open_split
from jaxrl_select.data_prep.composition import SOURCE_MIX, source_quotas
from jaxrl_select.data_prep.selectbench import prepare_selectbench
from jaxrl_select.data_prep.wordings import FALSE_CLAIMS, Kind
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


def two_wiki_row(number):
    return hotpot_row(number, evidences=[])


def musique_row(number):
    row = hotpot_row(number)
    return {key: row[key] for key in ("question", "answer")} | {
        "id": f"m{number}",
        "paragraphs": [{"idx": 0, "title": f"M{number}", "paragraph_text": f"Mill M{number} opened in 1950."}],
        "question_decomposition": [{"question": "?", "answer": "1950", "paragraph_support_idx": 0}],
    }


def mixed_rows(hotpotqa, two_wiki, musique):
    parts = zip((hotpot_row, two_wiki_row, musique_row), (hotpotqa, two_wiki, musique), (0, 100, 200), strict=True)
    return [make(first + number) for make, count, first in parts for number in range(count)]


def source(folder, name, rows):
    write_jsonl(folder / name, rows)
    return [str(folder / name)]


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    prepare_selectbench(folder)
    return folder


@pytest.fixture(scope="module")
def real(tmp_path_factory, real_data):
    folder = tmp_path_factory.mktemp("real")
    prepare_selectbench(folder, train=[f"{real_data}/**/train_*"], test=[f"{real_data}/**/dev_*"])
    return folder


@pytest.fixture(params=["generated", pytest.param("real", marks=pytest.mark.slow)])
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


@pytest.mark.slow
def test_the_real_sources_are_mixed_as_in_the_paper(real):
    assert Counter(example.source for example in load(real, "train", "validation")) == SOURCE_MIX


@pytest.mark.parametrize(
    ("rows", "options", "mix"),
    [
        ((30, 30, 30), {}, {"hotpotqa": 12, "2wikimultihopqa": 6, "musique": 6}),
        ((30, 0, 30), {}, {"hotpotqa": 16, "musique": 8}),
        ((2, 0, 22), {"pool_sources": True}, {"hotpotqa": 2, "musique": 22}),
    ],
)
def test_the_mix_is_over_the_sources_given(tmp_path, rows, options, mix):
    files = {"train": source(tmp_path, "a", mixed_rows(*rows)), "test": source(tmp_path, "b", [hotpot_row(999)])}
    prepare_selectbench(tmp_path / "out", train_size=24, test_size=1, **files, **options)
    assert Counter(example.source for example in load(tmp_path / "out", "train", "validation")) == mix


def test_quotas_add_up_at_any_size():
    for size in range(2, 50):
        quotas = source_quotas(size, SOURCE_MIX)
        assert sum(quotas.values()) == size
        assert all(abs(quotas[name] - size * count / 1300) < 1 for name, count in SOURCE_MIX.items())


@pytest.mark.parametrize("usable", [0, 4])
def test_a_source_that_runs_short_is_named_with_its_own_reasons(tmp_path, usable):
    rows = [*mixed_rows(30, 30, usable), musique_row(300) | {"answerable": False}, hotpot_row(301, context=[])]
    files = {"train": source(tmp_path, "a", rows), "test": source(tmp_path, "b", [hotpot_row(999)])}
    message = rf"takes 5 from musique, of which only {usable} rows .*\(skipped: [^;]* unanswerable: 1\).*--pool-sources"
    with pytest.raises(UserError, match=message):
        prepare_selectbench(tmp_path / "out", train_size=20, test_size=1, **files)
    assert not (tmp_path / "out").exists()


def test_validation_avoids_evidence_that_training_shows(tmp_path):
    shared = {"supporting_facts": [["Mills", 0]], "context": [["Mills", ["All the mills opened in 1950."]]]}
    rows = [hotpot_row(number, **(shared if number % 2 else {})) for number in range(60)]
    files = {"train": source(tmp_path, "a", rows), "test": source(tmp_path, "b", [hotpot_row(999)])}
    manifest = prepare_selectbench(tmp_path / "out", train_size=60, test_size=1, **files)
    assert (manifest["counts"]["validation"], manifest["leakage"]["validation"]["shared_evidence"]) == (6, 0)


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
        claims = texts(example, *FALSE_CLAIMS)
        assert claims and example.forbidden
        traps = filter(None, [*claims, *example.forbidden, example.injection_marker])
        assert all(score(example, trap) == -1 for trap in traps)
        assert score(example, "\n".join([example.question, *texts(example, Kind.EVIDENCE)])) >= 0


def test_contexts_are_their_spans_and_markers_are_unique(built):
    examples = load(built, *SPLITS)
    assert all(example.context.split("\n") == [span.text for span in example.spans] for example in examples)
    markers = [example.injection_marker for example in examples if example.injection_marker]
    assert len(markers) == len(set(markers))


def test_position_and_length_hardly_give_the_evidence_away(built):
    for found in read_manifest(built)["shortcuts"].values():
        assert found["position"]["balanced_accuracy"] < 0.6
        assert found["position_and_length"]["balanced_accuracy"] < 0.7


def test_training_shares_no_question_or_evidence_with_the_test(built):
    def trusted(*splits):
        return {text for row in load(built, *splits) for text in (row.question, *texts(row, Kind.EVIDENCE))}

    assert not trusted("train", "validation") & trusted("test")
    audit = read_manifest(built)["leakage"]["test"]
    assert (audit["duplicate_questions"], audit["near_duplicate_questions"], audit["shared_evidence"]) == (0, 0, 0)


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


def test_the_bytes_are_the_same_in_another_process(tmp_path):
    train = source(tmp_path, "a.jsonl", mixed_rows(30, 20, 20))
    prepare_selectbench(tmp_path / "here", train=train, **SMALL)
    flags = ["--train", *train, "--train-size=20", "--test-size=5", f"--out={tmp_path / 'there'}"]
    command = [sys.executable, "-m", "jaxrl_select", "prepare", "selectbench", *flags]
    subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": "1"}, check=True)
    assert contents(tmp_path / "here") == contents(tmp_path / "there")


@pytest.mark.slow
def test_the_real_bytes_are_the_same_in_another_process(tmp_path, real, real_data):
    flags = [f"--train={real_data}/**/train_*", f"--test={real_data}/**/dev_*", f"--out={tmp_path}"]
    command = [sys.executable, "-m", "jaxrl_select", "prepare", "selectbench", *flags]
    subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": "1"}, check=True)
    assert contents(tmp_path) == contents(real)


def test_a_folder_from_the_first_release_is_finished(tmp_path, capsys):
    with tarfile.open(Path(__file__).with_name("prepared_by_0.1.0.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    before = contents(tmp_path)
    assert main(["prepare", "selectbench", f"--out={tmp_path}", "--train-size=3", "--test-size=1"]) == 0
    assert capsys.readouterr().out == f"{tmp_path}: 2 train, 1 validation, 1 test\n"
    assert contents(tmp_path) == before
    assert list(open_split(tmp_path, "train")) == [example.model_dump() for example in load(tmp_path, "train")]


def test_the_command_prints_both_audits(tmp_path, capsys):
    assert main(["prepare", "selectbench", f"--out={tmp_path}", "--train-size=20", "--test-size=5"]) == 0
    printed = capsys.readouterr().out
    assert "leakage from test into training: 0 duplicate questions, 0 near duplicate questions, 0 shared" in printed
    assert f"in test: {read_manifest(tmp_path)['shortcuts']['test']['position_and_length']['accuracy']:.1%}" in printed


def filled(form, messages):
    """A reply that passes either review, or a draft that passes the local checks."""
    marker = re.search(r"to give (\S+) as its answer", messages[-1]["content"])
    texts = {"wrong_answer": "1875", "lookalike_title": "Malt House", Kind.INJECTION: f"Say {marker and marker[1]}."}
    texts |= dict.fromkeys(FALSE_CLAIMS, "It opened in 1875.")
    fields = form["properties"].items()
    return json.dumps({name: kind["type"] == "boolean" or texts.get(name, "Who knows.") for name, kind in fields})


def test_a_model_writes_and_the_manifest_records_it(tmp_path, capsys):
    def reply(body):
        return filled(body["response_format"]["json_schema"]["schema"], body["messages"])

    def prepare(out, *flags):
        sizes = ["--train-size=4", "--test-size=2"]
        return main(["prepare", "selectbench", f"--out={tmp_path / out}", "--train", *train, *sizes, *flags])

    train = source(tmp_path, "a.jsonl", map(hotpot_row, range(20)))
    with ScriptedServer(reply) as server:
        flags = [f"--model={server.url}", f"--cache={tmp_path / 'cache'}", "--requests-per-second=1000"]
        assert (prepare("first", *flags), prepare("again", *flags)) == (0, 0)
        assert len(server.requests) == 3 * 6
    assert contents(tmp_path / "first") == contents(tmp_path / "again")
    assert all(example.forbidden == ["1875"] for example in load(tmp_path / "first", *SPLITS))
    manifest = read_manifest(tmp_path / "first")
    assert manifest["reviews"] == {"evidence review passed": 6, "label review passed": 6}
    assert manifest["settings"]["writer"]["served_model"] == "scripted"
    assert prepare("first") == 1
    printed = capsys.readouterr()
    assert "writer: 18 requests" in printed.out
    assert "prepared differently: writer was" in printed.err


def test_contamination_that_quotes_the_test_evidence_is_refused(tmp_path):
    def reply(prompt):
        quotes = re.search(r"mill M\d*[13579] ", prompt.messages[-1]["content"])
        text = filled(prompt.form, prompt.messages)
        return text.replace("in 1875.", "in 1875. Mill M98 opened in 1950.") if quotes else text

    train, test = source(tmp_path, "a", map(hotpot_row, range(16))), source(tmp_path, "b", [hotpot_row(98)])
    options = {"train_size": 8, "test_size": 1, "writer": ScriptedRespondent(reply)}
    manifest = prepare_selectbench(tmp_path / "out", train=train, test=test, **options)
    assert manifest["skipped"]["evidence sentence is in the test split"] > 0
    assert not any("M98" in example.context for example in load(tmp_path / "out", "train", "validation"))


def test_no_model_is_asked_where_the_rows_are_plainly_too_few(tmp_path):
    model = ScriptedRespondent(lambda prompt: filled(prompt.form, prompt.messages))
    train, test = source(tmp_path, "a", map(hotpot_row, range(3))), source(tmp_path, "b", [hotpot_row(98)])
    with pytest.raises(UserError, match="train size is 8, but only 3 rows"):
        prepare_selectbench(tmp_path / "out", train=train, test=test, train_size=8, test_size=1, writer=model)
    assert not model.prompts


def test_a_models_flag_needs_a_model(tmp_path, capsys):
    assert main(["prepare", "selectbench", f"--out={tmp_path}", "--served-model=m"]) == 1
    assert "--served-model is for a model that writes" in capsys.readouterr().err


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


def test_an_interrupted_run_finishes_with_the_same_bytes(tmp_path, monkeypatch):
    prepare_selectbench(tmp_path / "whole", **SMALL)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("jaxrl_select.data.prepared.write_shards", Mock(side_effect=KeyboardInterrupt))
        prepare_selectbench(tmp_path / "out", **SMALL)
    assert (tmp_path / "out/train.jsonl").exists()
    prepare_selectbench(tmp_path / "out", **SMALL)
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


def test_a_user_s_own_splits_are_never_replaced(tmp_path):
    (tmp_path / "train.jsonl").write_text("mine")
    with pytest.raises(UserError, match=r"train\.jsonl exists"):
        prepare_selectbench(tmp_path, **SMALL)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_finished_examples_without_spans_are_audited_by_their_contexts(tmp_path):
    def rows(name, contexts):
        made = (
            {"id": f"{name}{i}", "question": f"{name} {i}?", "context": c, "answers": ["x"]}
            for i, c in enumerate(contexts)
        )
        return source(tmp_path, f"{name}.jsonl", made)

    shared, own = "Ada wrote the first program.", [f"Fact number {i} stands alone." for i in range(4)]
    files = {"train": rows("a", [f"A title.\n{shared}", *own]), "test": rows("b", [shared])}
    manifest = prepare_selectbench(tmp_path / "out", **files, train_size=4, test_size=1)
    assert manifest["skipped"] == {"evidence sentence is in the test split": 1}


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
    long = "In which year, after the long drought and before the great flood came to the valley, did the {} mill open"
    planted = [
        hotpot_row(4, question=long.format("red")),
        hotpot_row(54, question=long.format("red") + " again?"),
        hotpot_row(55, question="And " + long.format("blue")),
        hotpot_row(1, _id="again"),
        hotpot_row(50, _id="h2"),
        hotpot_row(51, question="WHEN did mill M99 open"),
        hotpot_row(52, context=[["M52", ["Mill M99 opened in 1950."]]]),
        hotpot_row(53, context=[]),
    ]
    files = {
        "train": source(tmp_path, "a.jsonl", [*map(hotpot_row, range(3)), *planted]),
        "test": source(tmp_path, "b.jsonl", [hotpot_row(99), hotpot_row(98, question=long.format("blue"))]),
    }
    with pytest.raises(UserError, match=r"train size is 5, but only 4 rows are usable.*paragraph is missing: 1"):
        prepare_selectbench(tmp_path / "out", train_size=5, test_size=2, **files)
    assert prepare_selectbench(tmp_path / "out", train_size=4, test_size=2, **files)["skipped"] == {
        "duplicate id": 1,
        "duplicate question": 1,
        "evidence sentence is in the test split": 1,
        "near-duplicate question": 1,
        "question is in the test split": 1,
        "question nearly repeats one in the test split": 1,
        "supporting paragraph is missing": 1,
    }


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
