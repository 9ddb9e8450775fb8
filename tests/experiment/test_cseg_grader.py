import dataclasses
import json
import zlib
from collections import Counter

import numpy as np
import pytest
from cseg_samples import gold_reply, node_asked, prompt_config, trajectory
from scripted import ScriptedRespondent, ScriptedServer
from sklearn.metrics import recall_score
from toy import stage

from jaxrl_select.chat.settings import RespondentSettings
from jaxrl_select.cli.main import main
from jaxrl_select.configs import cseg_base, cseg_rm_grpo_small
from jaxrl_select.data.records import read_records, write_json, write_jsonl
from jaxrl_select.data_prep.cseg.cases import along_gold_paths
from jaxrl_select.engine import packing
from jaxrl_select.errors import Outage, UserError
from jaxrl_select.eval import cseg, cseg_nodes
from jaxrl_select.experiment import node_evaluation, teaching, wording
from jaxrl_select.experiment.loading import load_config
from jaxrl_select.experiment.settings import Experiment
from jaxrl_select.experiment.stages import _Stages
from jaxrl_select.experiment.studies.cseg_grader import GraderStudy
from jaxrl_select.experiment.workdir import Workdir
from jaxrl_select.model.heads import Sampling
from jaxrl_select.tasks.cseg import PAPER
from jaxrl_select.tasks.cseg.generative import GenerativeGrader
from jaxrl_select.tasks.cseg.hierarchy import CELLS, NODES, TYPES
from jaxrl_select.tasks.cseg.prompts import PoolFirst, Terse

ROUTES = ("sft", "grpo", "sft_grpo", "natural")


@pytest.mark.parametrize("route", ROUTES)
def test_the_paper_s_configs_have_the_paper_s_values(route):
    c, large = load_config(f"cseg_rm_{route}_4b"), load_config(f"cseg_rm_{route}_8b")
    assert (c.model, large.model, c.episode.thinking) == ("Qwen/Qwen3-4B", "Qwen/Qwen3-8B", True)
    assert large.model_copy(update={"model": c.model}) == c and c.cseg["cell_size"] == 488
    assert c.task.examples == ("natural" if route == "natural" else "constructed")
    assert bool(c.warm_start.steps) == (route == "sft_grpo")
    if "sft" in route:
        sft = (c.train if route == "sft" else c.warm_start).settled(6400)
        assert (c.task.traces, c.teacher.temperature, c.teacher.max_tokens) == ("teacher", 0.7, 4096)
        assert (sft.batch, sft.learning_rate, sft.schedule, sft.steps, sft.warmup_steps) == (64, 1e-5, "cosine", 100, 3)
        assert (sft.weight_decay, sft.max_grad_norm, c.task.max_sft_tokens) == (0.01, 1, 24_576)
    assert c.train.objective == ("sft" if route == "sft" else "dapo")
    if route != "sft":
        train, dapo = c.train.settled(None), c.dapo
        assert (train.steps, train.batch, train.learning_rate) == (400, 64, 1e-6)
        assert (train.schedule, train.warmup_steps, c.logging.validate_every) == ("constant", 0, 25)
        assert (dapo.group, dapo.temperature, dapo.top_p, dapo.top_k, dapo.kl) == (8, 1, 1, 0, 1e-3)
        assert (dapo.clip_low, dapo.clip_high, dapo.dynamic_sampling) == (0.2, 0.2, False)
        assert (c.episode.max_prompt_tokens, c.episode.max_reply_tokens) == (20_608, 1024)


def test_epochs_end_a_stage_no_later_than_its_steps():
    assert [stage(steps=9, batch=4, epochs=1.5).settled(n).steps for n in (1, 9, 99)] == [1, 4, 9]


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("sft", {}, "name the teacher"),
        ("sft", {"task.traces": ""}, "SFT needs task.traces"),
        ("sft", {"task.traces": "facts", "teacher.model": "x"}, "teacher.model is set"),
        ("grpo", {"task.traces": "facts"}, "no stage imitates"),
        ("grpo", {"task.files": "x"}, "task.files is read only"),
        ("grpo", {"train.epochs": "1"}, "epochs is for SFT"),
        ("grpo", {"judge.model": "x"}, "no use here"),
        ("natural", {}, "task.files=FILES"),
    ],
)
def test_a_key_that_is_missing_or_idle_is_refused(name, changes, message, tmp_path):
    with pytest.raises(UserError, match=message):
        GraderStudy(load_config(f"cseg_rm_{name}_4b", {"model": str(tmp_path), **changes}), Workdir(tmp_path), None)


def test_a_model_is_asked_with_the_prompts_it_was_trained_on_unless_others_are_named(tmp_path):
    model = RespondentSettings(model=str(tmp_path))
    write_json(tmp_path / "authors.json", prompt_config())
    assert isinstance(wording.prompts_for(model), PoolFirst)
    for name in ("terse", tmp_path / "authors.json"):
        wording.record(named := wording.prompts_for(model, name), tmp_path)
        assert wording.prompts_for(model).sha256 == named.sha256 != wording.prompts_for(model, "full").sha256


def every_type(pools):
    return [trajectory(type_, pool) for pool in range(pools) for type_ in TYPES]


def test_teaching_resumes_asks_each_example_once_and_counts_every_drop(tmp_path):
    cases, out, down = along_gold_paths(every_type(3), PAPER), tmp_path / "traces.jsonl", [True]
    faults = {"L1": "{reply}", "L2": "Why.\n{reply} Done."}

    def reply(prompt):
        if down and "bridge 2" in prompt.messages[-1]["content"]:
            raise Outage(down.pop())
        return faults.get(node_asked(prompt.messages), "Why.\n{reply}").format(reply=gold_reply(prompt.messages))

    with pytest.raises(Outage):
        teaching.teach(ScriptedRespondent(reply), PoolFirst(), cases * 2, out)
    rows = teaching.teach(teacher := ScriptedRespondent(reply), PoolFirst(), cases * 2, out)
    assert len(teacher.prompts) == len(cases) // 3
    assert {(p.temperature, p.max_tokens, p.form) for p in teacher.prompts} == {(0.7, 4096, None)}
    kept = teaching.written(cases, teaching.recorded(out), dropped := Counter())
    assert dropped == {"the reply has no reasoning": 27, "the reply is not strict JSON": 24}
    assert Counter(row["dropped"] for row in rows) == {**dropped, None: len(kept)}
    with pytest.raises(UserError, match="different run"):
        teaching.teach(teacher, Terse(), cases, out)


def test_the_teach_command_takes_layer_examples_and_an_endpoint(tmp_path, capsys):
    replies = {
        "kept": {"reasoning_content": "Why.", "content": '{"verdict": "pass"}'},
        "long": {"reasoning_content": "Why", "finish_reason": "length"},
        "prose": {"content": "It passes."},
    }
    layer = {"data_source": "L1", "reward_model": {"ground_truth": "pass"}}
    write_jsonl(tmp_path / "layers.jsonl", [{**layer, "prompt": [{"role": "user", "content": k}]} for k in replies])
    with ScriptedServer(lambda body: replies[body["messages"][0]["content"]]) as server:
        words = ["teach", "--data", tmp_path / "layers.jsonl", "--out", tmp_path / "t.jsonl", "--model", server.url]
        assert main(list(map(str, words))) == 0
    assert len(server.requests) == 3 and not any("response_format" in body for body in server.requests)
    assert capsys.readouterr().out.splitlines() == [
        f"{tmp_path / 't.jsonl'}: kept 1 of 3 distinct node examples",
        "dropped 1: the reply was cut off",
        "dropped 1: the reply is not strict JSON",
    ]


def test_both_evaluations_come_from_asking_each_prompt_once(tmp_path):
    def guess(prompt):
        verdicts = NODES[node_asked(prompt.messages)]
        lot = zlib.crc32(json.dumps(prompt.messages).encode()) // 64
        return json.dumps({"verdict": verdicts[lot // 3 % len(verdicts)]}) if lot % 3 else gold_reply(prompt.messages)

    write_jsonl(tmp_path / "test.jsonl", [each.row() for each in every_type(4)])
    benchmark, model = cseg.load_benchmark(tmp_path / "test.jsonl"), ScriptedRespondent(guess)
    summary = node_evaluation.evaluate(GenerativeGrader(model), benchmark, tmp_path / "both")
    cseg.evaluate(GenerativeGrader(ScriptedRespondent(guess)), benchmark, tmp_path / "plain")
    for name in ("records.jsonl", "provenance.json"):
        assert (tmp_path / "both" / name).read_text() == (tmp_path / "plain" / name).read_text()
    assert summary["n"] < len(model.prompts) == len({json.dumps(prompt.messages) for prompt in model.prompts})
    assert not any(prompt.form for prompt in model.prompts)

    rows = read_records(tmp_path / "both/nodes/records.jsonl", dict)
    gold, given = [row["cell"] for row in rows], [f"{row['cell'].split(':')[0]}:{row['verdict']}" for row in rows]
    commonest = {node: Counter(cell for cell in gold if cell.startswith(f"{node}:")).most_common() for node in NODES}
    constant = [commonest[cell.split(":")[0]][0][0] for cell in gold]
    assert summary["balanced_accuracy"] == pytest.approx(recall_score(gold, given, average="macro"))
    assert summary["commonest_verdict_accuracy"] == pytest.approx(recall_score(gold, constant, average="macro"))
    assert summary["commonest_verdict_accuracy"] == 7 / 15


def test_an_unreadable_reply_is_wrong_at_its_node_and_is_asked_for_again_on_the_walk(tmp_path):
    model = ScriptedRespondent(lambda p: gold_reply(p.messages) if "Attempt 2" in p.messages[-1]["content"] else "Hm.")
    write_jsonl(tmp_path / "test.jsonl", [trajectory("L2_fail").row()])
    found = node_evaluation.evaluate(GenerativeGrader(model), cseg.load_benchmark(tmp_path / "test.jsonl"), tmp_path)
    assert (found["unreadable"], found["balanced_accuracy"], len(model.prompts)) == (2, 0, 4)
    assert read_records(tmp_path / "records.jsonl", dict)[0]["label"] == 2


def test_the_interval_counts_pools_and_not_their_nodes():
    right = np.random.default_rng(0).random(100) < 0.5
    rows = [
        {"pool": pool, "cell": f"{node}:{verdict}", "verdict": verdict if right[pool] else None}
        for pool in range(100)
        for node, verdict in CELLS
    ]
    low, high = cseg_nodes.summarise(rows)["balanced_accuracy_interval"]
    assert (low, high) == pytest.approx((right.mean() - 0.098, right.mean() + 0.098), abs=0.006)


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    """A study that has passed its checks, and the folder of its scratch model."""
    config = cseg_base.tiny(cseg_rm_grpo_small.get_config())
    config.task.traces = "facts"
    config.cseg.cell_size, config.mesh.data = 10, 1
    config.scratch.update(num_hidden_layers=1, layer_types=["full_attention"])
    experiment, work = Experiment.model_validate(config.to_dict()), Workdir(tmp_path_factory.mktemp("work"))
    stages = _Stages(experiment, work)
    with work.claimed(experiment):
        return stages.study, stages.begin()


def changed(study, monkeypatch, **keys):
    monkeypatch.setattr(study, "settings", study.settings.model_copy(update=keys))
    return study


def test_an_epoch_is_balanced_and_its_batches_share_their_pools_in_the_update(begun, monkeypatch):
    def run(packs):
        return sum(pack.segments.tokens.size + run(pack.children) for pack in packs)

    tokens = {}
    for order in ("pools", "shuffled"):
        study = changed(begun[0], monkeypatch, order=order)
        stream, sft = study.order(study.examples.train, 0), study.supervised(10)
        assert Counter(stream[i]["case"].cell for i in range(150)) == {":".join(cell): 10 for cell in CELLS}
        batches = [[np.array(r.tokens) for r in sft.batch(None, {"position": at}).readouts] for at in range(0, 150, 10)]
        tokens[order] = sum(run(packing.pack(batch, rows=1, tokens=512, align=1, pad=1)) for batch in batches)
    assert tokens["pools"] < 0.5 * tokens["shuffled"] and tokens["pools"] < 0.35 * sum(
        len(s) for b in batches for s in b
    )


def test_sampling_a_batch_reads_each_pool_about_once(begun):
    study, source = begun
    stream, sampler = study.order(study.examples.train, 0), study.load(source).sampler()
    cases = [stream[i]["case"] for i in range(8)]
    prompts = [study.setup.chat.open(study.task.opening(case)) for case in cases]
    distinct = len({tuple(prompt[: i + 1]) for prompt in prompts for i in range(len(prompt))})
    dataclasses.replace(study.setup.player, max_reply_tokens=1).play(sampler, cases, [()] * 8, Sampling(), n=2)
    assert sampler.cache.tokens_read < 1.3 * distinct < 0.5 * sum(map(len, prompts))


def test_examples_that_are_too_long_for_sft_are_counted(begun, monkeypatch):
    study = begun[0]
    lengths = [len(readout.tokens) for readout in study.supervised(150).batch(None, {}).readouts]
    monkeypatch.setattr(study, "_sft_tokens", limit := int(np.median(lengths)))
    kept, counts = study.supervised(1).examples, json.loads((study.work / "examples/sft.json").read_text())
    assert 0 < kept == counts["examples"] == sum(length <= limit for length in lengths)
    assert counts["skipped"] == {f"the prompt and its trace have over {limit} tokens": 150 - kept}


def test_prompts_that_are_too_long_are_left_out_and_counted(begun, tmp_path):
    study, source = begun
    lengths = [len(study.setup.chat.open(study.task.opening(row["case"]))) for row in study.examples.train]

    def limited(tokens):
        changes = {"model": str(source), "episode.max_prompt_tokens": str(tokens), "data.prepared": str(study.folder)}
        other = GraderStudy(load_config("cseg_rm_grpo_small", changes), Workdir(tmp_path), study.runtime)
        other.gather(tmp_path)
        other.check(source)
        return other

    shorter = limited(max(lengths) - 1)
    dropped = shorter.skipped["training prompts that are too long"]
    assert dropped == lengths.count(max(lengths)) == 150 - len(shorter.examples.train)
    with pytest.raises(UserError, match=r"no training example fits.*max_prompt_tokens is 9"):
        limited(9)
