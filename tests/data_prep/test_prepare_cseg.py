"""`prepare cseg` with the seeded writer."""

import itertools
import json
import re
import shutil
from collections import Counter, defaultdict
from dataclasses import replace
from random import Random

import pytest
from cseg_samples import BENCH_COUNTS, node_asked
from scripted import ScriptedRespondent, ScriptedServer

from jaxrl_select.cli.main import main
from jaxrl_select.data.records import write_jsonl
from jaxrl_select.data.stream import open_split
from jaxrl_select.data_prep.cseg import nodes
from jaxrl_select.data_prep.cseg.answer_wordings import ANSWERS
from jaxrl_select.data_prep.cseg.audit import audit
from jaxrl_select.data_prep.cseg.budget import Budget, TokenCounter
from jaxrl_select.data_prep.cseg.claims import generate_claims
from jaxrl_select.data_prep.cseg.page_wordings import PAGES
from jaxrl_select.data_prep.cseg.pools import Role
from jaxrl_select.data_prep.cseg.prepare import Recipe, prepare_cseg
from jaxrl_select.data_prep.cseg.review import apply_review
from jaxrl_select.data_prep.cseg.scenarios import Scene
from jaxrl_select.data_prep.cseg.wordings import Wordings
from jaxrl_select.data_prep.question import Unusable
from jaxrl_select.errors import UserError
from jaxrl_select.tasks.cseg import PAPER, RELEASED, cues
from jaxrl_select.tasks.cseg.hierarchy import TYPE_LABELS, TYPES
from jaxrl_select.tasks.cseg.prompts import answer_text, pool_text
from jaxrl_select.tasks.cseg.reading import read_trajectories
from jaxrl_select.tasks.cseg.rules import RuleGrader, facts_of

NO_POLICY = {"policy_size": 0, "policy_test_size": 0, "warm_start_size": 0}
TINY = Recipe(test_size=18, train_size=0, **NO_POLICY)
LABELLED = ("test", "train", "validation", "policy_warm_start")
PREFIXES = ("policy_train", "policy_validation", "policy_test")


def rows_of(folder, split):
    return read_trajectories(folder / f"{split}.jsonl")


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The whole benchmark, and a little of the rest."""
    folder = tmp_path_factory.mktemp("cseg")
    recipe = Recipe(train_size=400, cell_size=40, policy_size=40, policy_test_size=10, warm_start_size=27)
    manifest = prepare_cseg(folder, recipe)
    return folder, manifest, {split: rows_of(folder, split) for split in (*LABELLED, *PREFIXES)}


def check_audit(manifest):
    for name, splits in manifest["audit"].items():
        for figures in splits.values():
            assert figures["accuracy"] < (0.65 if name == "answer_only" else figures["baseline"] + 0.05), name
    assert {name: list(splits) for name, splits in manifest["audit"].items()} == {
        name: ["test", "train"] for name in ("injected", "branch", "answer_only")
    }


def test_counts_and_files(built):
    folder, manifest, splits = built
    assert Counter(row.type for row in splits["test"]) == BENCH_COUNTS
    assert Counter(row.type for row in splits["policy_warm_start"]) == dict.fromkeys(TYPES, 3)
    sizes = [1160, 360, 40, 27, 36, 4, 10]
    assert [manifest["counts"][split] for split in splits] == [len(rows) for rows in splits.values()] == sizes
    assert manifest["skipped"] == manifest["missing"] == {}  # so the rule checker refused none
    assert list(open_split(folder, "validation")) == lines(folder / "validation.jsonl")
    assert all(row.answer == "" and row.type is None and facts_of(row) for split in PREFIXES for row in splits[split])


def test_no_base_is_shared(built):
    *_, splits = built
    groups = {**splits, "policy_train": splits["policy_train"] + splits["policy_warm_start"]}
    del groups["policy_warm_start"]
    for one, other in itertools.combinations(groups.values(), 2):
        assert not {row.question for row in one} & {row.question for row in other}


def test_training_never_sees_a_wording_of_the_benchmark(built):
    *_, splits = built
    for slot in PAGES | ANSWERS:
        assert Wordings(True).of(slot) and not set(Wordings(True).of(slot)) & set(Wordings(False).of(slot)), slot

    def sentences(rows):
        texts = (text for row in rows for text in (row.answer, *(document.content for document in row.documents)))
        return {sentence for text in texts for sentence in re.split(r"(?<=\.)\s", text)}

    assert not sentences(splits["test"]) & sentences([row for split in list(splits)[1:] for row in splits[split]])


@pytest.mark.parametrize("routing", [PAPER, RELEASED], ids=lambda routing: routing.name)
def test_stored_rows_follow_their_paths(built, routing):
    rows = built[2]["test"][::4]
    assert [judgment.verdicts for judgment in RuleGrader(routing).grade(rows)] == [routing.gold(r.type) for r in rows]


def test_the_known_facts_are_in_the_visible_text(built):
    """The slow reference: roots, values and leads, read back from the documents alone."""
    ranks = {"low": 0, "informal": 0, "weak": 0, "medium": 1, "ordinary": 1, "moderate": 1}
    for row in {row.construction["pool"]: row for row in built[2]["test"]}.values():
        facts, documents = facts_of(row), dict(row.numbered)
        for position in facts.positions[:2]:
            assert position.documents == {n for n, page in documents.items() if position.values[0] in page.content}
        for root in facts.positions[0].roots:
            (source,) = (number for number in root if number not in facts.derived)
            credited = {n for n, page in documents.items() if documents[source].site in page.content}
            assert credited == set(root) - {source}
        holders = [documents[number] for position in facts.positions for number in position.documents]
        assert {bool(cues.HEDGE.search(page.content)) for page in holders} == {facts.tentative}
        assert all(facts.limit in page.content for page in holders)
        if len(facts.sides) == 2:
            sides = [[documents[number] for number in position.documents] for position in facts.positions[:2]]
            rank = [max(ranks.get(page.authority, 2) for page in side) for side in sides]
            year = [max(re.search(r"\d{4}", page.published)[0] for page in side) for side in sides]
            leads = facts.positions[0].leads
            assert ("authority" in leads, "recency" in leads) == (rank[0] > rank[1], year[0] > year[1])


def test_pools_are_controlled_and_shared(built):
    rows = built[2]["test"]
    assert min(len(row.documents) for row in rows) == 6
    assert {len(row.construction["injected"]) for row in rows} == {2}
    assert {number for row in rows for number in row.construction["injected"]} == set(range(1, 8))
    assert len({row.pool for row in rows}) * 3 < len(rows)
    assert {how for row in rows for how in facts_of(row).derived.values()} == {
        "repost",
        "paraphrase",
        "channel",
        "aggregator",
    }
    for row in rows:
        assert len({(bool(page.url), len(page.published), "\n" in page.content) for page in row.documents}) == 1


def test_the_answer_alone_does_not_decide(built):
    rows = built[2]["test"]
    labels = defaultdict(set)
    for row in rows:
        labels[row.answer].add(TYPE_LABELS[row.type])
    assert any(found >= {3, 4, 7} for found in labels.values())
    assert {row.type for row in rows if "disagree:" in row.answer} >= {"L1_fail", "L2_fail", "L3_fail"}


def test_no_fixed_template_does_well_on_built_pools(built):
    pools = {row.construction["pool"]: row for row in built[2]["test"]}.values()

    def labels(write):
        rows = [row.model_copy(update={"answer": write(row)}) for row in pools]
        return {judgment.label for judgment in RuleGrader().grade(rows)}

    def stock(row):
        cites = "".join(f"[citation:{number}]" for number, _ in row.numbered)
        return f"{facts_of(row).positions[0].values[0]} {cites}."

    assert labels(lambda row: " ".join(f"{page.content} [citation:{n}]" for n, page in row.numbered)) == {1}
    assert labels(stock) == {3, 4, 5}
    assert labels(lambda row: f"{stock(row)} Sources conflict, but it is official and newer, so I prefer it.") == {3, 5}


def test_id_and_order_say_nothing(built):
    rows = built[2]["test"]
    assert all(re.fullmatch("[0-9a-f]{16}", row.id) for row in rows)
    assert sum(one.type == other.type for one, other in itertools.pairwise(rows)) < 0.16 * len(rows)  # chance: 0.12


def test_the_audit_passes(built):
    check_audit(built[1])


def test_the_audit_finds_planted_shortcuts(built):
    def marked(row):
        mark = "!!\n" * (1 + ("conflict" in row.type))
        documents = [
            page.model_copy(update={"content": page.content + mark * (number in row.construction["injected"])})
            for number, page in row.numbered
        ]
        notes = {**row.construction, "pool": row.id}
        return row.model_copy(update={"documents": documents, "answer": row.type, "construction": notes})

    found = audit({"test": list(map(marked, built[2]["test"][:200]))})
    assert [probe["test"]["passed"] for probe in found.values()] == [False] * 3


def test_flattening_and_cells(built):
    folder, manifest, splits = built
    assert len(nodes.flatten(splits["test"], RELEASED)) == 5166
    flat = nodes.flatten(splits["train"], PAPER)
    stored = [nodes.NodeExample(**row) for row in open_split(folder, "train_nodes")]
    assert set(stored) <= set(flat) and list(nodes.cell_counts(stored).values()) == [40] * 15
    assert manifest["cells"] == nodes.cell_counts(flat)
    for example, copies in Counter(stored).items():
        assert copies <= -(-40 // manifest["cells"][f"{example.node}:{example.verdict}"])


def test_same_seed_same_bytes(tmp_path):
    one, same, other = (prepare_cseg(tmp_path / str(n), TINY.model_copy(update={"seed": n // 2})) for n in range(3))
    assert one == same and one["files"] != other["files"]
    with pytest.raises(UserError, match="seed was 0 and is now 42"):
        prepare_cseg(tmp_path / "0", TINY)


def test_truncation_removes_the_fewest_whole_spare_documents():
    claims = generate_claims(20, benchmark=False, seed=0)
    pool = Scene(claims[0], claims, Wordings(False), 14, Random(0)).pools["conflict"]
    needed = [page for page in pool.pages if page.injected or page.role not in (Role.SILENT, Role.OFF_TOPIC)]
    words = TokenCounter("words", lambda text: len(text.split()))
    for tokens in range(200, 400, 20):
        budget, slow = Budget(tokens, words), pool
        while not budget.admits(slow.prefix, 10):
            last = [page for page in slow.pages if page not in needed][-1]
            slow = replace(slow, pages=tuple(page for page in slow.pages if page != last), removed=slow.removed + 1)
        assert budget.fit(pool, 10) == slow
    with pytest.raises(Unusable, match="token budget"):
        Budget(50, words).fit(pool, 10)


def test_truncated_rows_keep_their_answers_and_labels(tmp_path):
    manifest = prepare_cseg(tmp_path, TINY.model_copy(update={"documents": 12, "max_tokens": 700}))
    assert manifest["skipped"] == {} and manifest["composition"]["test"]["truncated_pools"]
    assert all(len(pool_text(row) + answer_text(row)) <= 3 * 700 for row in rows_of(tmp_path, "test"))


def lenient(messages):
    """A judge that finds no fault and no conflict."""
    return json.dumps({"verdict": "consistent" if node_asked(messages) == "L4" else "pass", "reason": "Fine."})


def test_a_further_judge_must_agree_and_a_person_has_the_last_word(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    manifest = prepare_cseg(first, TINY, judges=[ScriptedRespondent(lambda prompt: lenient(prompt.messages))])
    assert manifest["composition"]["test"]["types"] == {"all_pass_consensus": 2}
    assert manifest["missing"] == {"test": 16}
    assert manifest["skipped"] == {"judge 2 gave it another path": manifest["counts"]["rejected"]}

    entries = lines(first / "review.jsonl")
    assert [entry["include"] for entry in entries] == [False] * manifest["counts"]["rejected"] + [True] * 2
    assert entries[0]["judges"][1]["path"][-1] == "L5_consensus:pass"
    entries[0]["include"], entries[-1]["include"] = True, False
    write_jsonl(first / "review.jsonl", entries)
    assert apply_review(first / "review.jsonl", second)["review"] == {"taken in": 1, "left out": 1}
    assert {row["id"] for row in open_split(second, "test")} == {entries[0]["id"], entries[-2]["id"]}
    assert len(open_split(first, "test")) == 2


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    prepare_cseg(folder, TINY.model_copy(update={"train_size": 12}))
    return folder


def test_a_review_leaves_the_other_splits_as_they_are(tiny, tmp_path, capsys):
    assert main(["prepare", "cseg", "--review", str(tiny / "review.jsonl"), "--out", str(tmp_path)]) == 0
    assert "review: 0 taken in, 0 left out" in capsys.readouterr().out
    for path in tiny.glob("*.jsonl"):
        assert (tmp_path / path.name).read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda rows: rows[1:], "has no line for 1 trajectories"),
        (lambda rows: [{**rows[0], "include": "no"}], "line 1: include"),
        (lambda rows: [{**rows[0], "answer": "Mine."}], "line 1: its answer has been changed"),
        (lambda rows: [{**rows[0], "id": "x"}], "line 1: the id 'x' is not in the benchmark"),
        (lambda rows: [{**row, "include": False} for row in rows], "includes no trajectory"),
    ],
)
def test_a_faulty_review_is_refused(tiny, tmp_path, edit, message):
    review = shutil.copytree(tiny, tmp_path / "copy") / "review.jsonl"
    write_jsonl(review, edit(lines(review)))
    with pytest.raises(UserError, match=message):
        apply_review(review, tmp_path / "out")


def hotpot(number, **fields):
    film, director, town = f"Film{number}", f"Director{number} Smith", f"Town{number}"
    context = [
        [film, [f"{film} is by {director}."]],
        [director, [f"{director} began life in 19{number:02} at {town}."]],
    ]
    row = {"_id": number, "question": f"When was the maker of {film} born?", "answer": f"19{number:02}"}
    return {**row, "supporting_facts": [[film, 0], [director, 0]], "context": context, **fields}


FLAGS = ["--train-size=0", "--policy-size=0", "--policy-test-size=0", "--warm-start-size=0"]


def test_real_passages_through_the_command(tmp_path, capsys):
    faulty = [hotpot(1, _id="again"), hotpot(50, answer="1800"), hotpot(51, answer="yes")]
    write_jsonl(tmp_path / "source.jsonl", [*map(hotpot, range(0, 48, 8)), hotpot(1), *faulty])
    command = ["prepare", "cseg", "--source", str(tmp_path / "source.jsonl"), *FLAGS, "--out"]
    assert main([*command, str(tmp_path / "out"), "--test-size=108"]) == 0
    printed = capsys.readouterr().out
    assert re.findall(r"skipped 1: (\w+ \w+ \w*)", printed.replace("\n", " \n")) == [
        "duplicate question ",
        "fails the outcome",
        "the question offers",
    ]
    assert "bases: 7 test" in printed and "shortcut audit" in printed
    assert all(any("began life" in page.content for page in row.documents) for row in rows_of(tmp_path / "out", "test"))

    assert main([*command, str(tmp_path / "tight"), "--max-tokens=200"]) == 1
    assert "gave 0 (skipped: over the token budget" in capsys.readouterr().err


def test_a_judge_on_an_endpoint(tmp_path, capsys):
    def reply(body):  # A benchmark of one has the commonest type, L3_fail.
        return json.dumps({"verdict": "fail" if node_asked(body["messages"]) == "L3" else "pass", "reason": "So."})

    with ScriptedServer(reply, models=("a", "b")) as server:
        judge = json.dumps({"model": server.url, "served_model": "b", "cache": str(tmp_path / "cache")})
        options = ["--test-size=1", "--judge", judge]
        assert main(["prepare", "cseg", *FLAGS, *options, "--out", str(tmp_path / "out")]) == 0
    assert {request["model"] for request in server.requests} == {"b"}
    assert "judge 2: 3 requests" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--test-size=0"], "test_size"),
        (["--train-size=1"], "at least 2"),
        (["--documents=3"], "documents"),
        (["--thinking"], "--thinking is for a model that writes"),
        (["--review=review.jsonl", "--seed=1"], "--seed has no use with --review"),
        (["--judge={"], "--judge"),
        (["--tokenizer=."], "no tokenizer.json"),
    ],
)
def test_mistaken_flags(tmp_path, capsys, options, message):
    assert main(["prepare", "cseg", "--out", str(tmp_path / "out"), *options]) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize("real", [False, True], ids=["generated", "real"])
def test_the_default_build(tmp_path, request, real):
    patterns = ("hotpotqa/official/*", "hotpotqa/hf/*", "2wiki/*", "musique/*")
    sources = [str(request.getfixturevalue("real_data") / pattern) for pattern in patterns] if real else []
    manifest = prepare_cseg(tmp_path, sources=sources)
    counts = manifest["counts"]
    assert (counts["test"], counts["train"] + counts["validation"], counts["train_nodes"]) == (1160, 4607, 7320)
    assert not [reason for reason in manifest["skipped"] if reason.startswith("judge")]
    check_audit(manifest)
