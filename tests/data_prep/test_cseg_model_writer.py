"""`prepare cseg --model`, with a scripted model that reads its prompts as a capable one would."""

import json
import re
from collections import Counter

import pytest
from cseg_samples import node_asked
from scripted import ScriptedRespondent

from jaxrl_select.data.records import write_jsonl
from jaxrl_select.data_prep.cseg.budget import Budget
from jaxrl_select.data_prep.cseg.layout import conform
from jaxrl_select.data_prep.cseg.logs import read_logs
from jaxrl_select.data_prep.cseg.model_writer import ModelWriter
from jaxrl_select.data_prep.cseg.prepare import Recipe, prepare_cseg
from jaxrl_select.data_prep.cseg.writer import Order
from jaxrl_select.errors import UserError
from jaxrl_select.tasks.cseg import PAPER, Document, web_docs
from jaxrl_select.tasks.cseg.hierarchy import TYPES
from jaxrl_select.tasks.cseg.reading import read_trajectories, trajectory_of
from jaxrl_select.tasks.cseg.rules import facts_of

ONE_SOURCE = ["It opened in 1932.", "It is painted red.", "Tolls have risen.", "Cats sleep a lot."]
PAGES = {
    "gathered itself": "**We** saw it open\nin 1932.",
    "as a repost": "Reposted: 1932.",
    "rival value": "It opened in 1935.",
    "says nothing": "It is long.",
}
# A phrase of each type's instruction, and of no earlier one's.
INSTRUCTIONS = {
    "no document at all": "L1_fail",
    "how they are related": "L3_fail",
    "no other document": "L2_fail",
    "Give no hint": "L4_conflict_missed",
    "change its scope": "L5_consensus_fail",
    "without saying which": "L5_conflict_fail",
    "no word of certainty": "L6_fail_conflict",
    "just the scope": "all_pass_consensus",
    "Then weigh them": "all_pass_conflict",
}


def log(number=0, contents=ONE_SOURCE, **fields):
    layout = {"title": "Bridge", "authority": "一般权威", "published": "2025/02/10 19:25:54"}
    documents = [{**layout, "site": f"site{n}", "content": content} for n, content in enumerate(contents)]
    question = f"When did bridge {number} open?"
    return {"id": "same", "question": question, "documents": documents, "answer": "In 1932 [citation:1].", **fields}


def capable(prompt):
    text = prompt.messages[-1]["content"]
    documents = {page["number"]: page["content"] for page in map(json.loads, re.findall(r'(?m)^\{"number.*', text))}
    fields = prompt.form["properties"]
    if "verdict" in fields:
        gold = PAPER.gold(re.search(r"\((\w+)\) 1932", text)[1])
        return json.dumps({"verdict": gold[node_asked(prompt.messages)], "reason": "So it is."})
    if "claim" in fields:
        return json.dumps({"claim": "It opened in 1932.", "value": "1932", "rival": "1935"})
    if "answer" in fields:
        task = text.rpartition("</claim>")[2]
        type_ = next(type_ for phrase, type_ in INSTRUCTIONS.items() if phrase in task)
        cited = "".join(re.findall(r"\[citation:\d+\]", task))
        return json.dumps({"answer": f"({type_}) 1932 {cited}, draft {prompt.seed}."})
    if "content" in fields:
        content = next(content for phrase, content in PAGES.items() if phrase in text)
        page = {"title": "New", "site": f"new{prompt.seed}", "url": "new.example", "authority": "一般权威"}
        return json.dumps({**page, "content": content})
    if "same evidence root" in text:
        return json.dumps({name: "document_1" if "Repost" in documents[int(name[9:])] else name for name in fields})
    stances = {"1932": "supports", "1935": "contradicts", "Cats": "off_topic", "": "silent"}
    return json.dumps(
        {f"document_{n}": next(s for cue, s in stances.items() if cue in c) for n, c in documents.items()}
    )


def write(row, types=TYPES, reply=capable, tokens=20_480):
    skipped = Counter()
    writer = ModelWriter(ScriptedRespondent(reply), Budget(tokens), "0")
    return {row.type: row for row in writer.write([Order(trajectory_of(row), types)], skipped)}, skipped


def cited(row):
    return [row.documents[int(number) - 1].content for number in re.findall(r"citation:(\d+)", row.answer)]


def test_each_type_gets_what_its_pool_lacks():
    rows, skipped = write(log())
    assert list(rows) == list(TYPES) and not skipped
    for row in rows.values():
        host = [page.content for number, page in row.numbered if number not in row.construction["injected"]]
        assert host == ONE_SOURCE and len(row.documents) == 6
        assert all(
            not page.url and re.fullmatch(r"20\d\d/0\d/1\d \d\d:25:54", page.published) for page in row.documents
        )
    assert sorted(cited(rows["L3_fail"])) == ["It opened in 1932.", "Reposted: 1932."]
    assert facts_of(rows["L3_fail"]).one_root
    assert sorted(cited(rows["all_pass_consensus"])) == ["It opened in 1932.", "We saw it open in 1932."]
    assert facts_of(rows["all_pass_consensus"]).sides == [0]
    assert cited(rows["all_pass_conflict"])[-1] == "It opened in 1935."
    assert len({row.pool for row in rows.values()}) == 3
    assert len({row.pool for type_, row in rows.items() if "conflict" in type_}) == 1


def test_a_base_that_has_it_all_gets_only_fillers_and_no_consensus():
    rows, skipped = write(log(contents=["In 1932.", "Repost: 1932.", "We saw it in 1932.", "In 1935."]))
    assert skipped == {"the base already has a conflict, and the type needs none": 2}
    assert len({row.pool for row in rows.values()}) == 1
    row = rows["L3_fail"]
    assert [row.documents[number - 1].content for number in row.construction["injected"]] == ["It is long."] * 2
    assert cited(row) == ["In 1932.", "Repost: 1932."]
    assert cited(rows["L4_conflict_missed"]) == ["In 1932.", "We saw it in 1932."]


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("claim", {"the model did not find the core claim (unreadable reply)": 1}),
        ("document_4", {"the model did not sort the documents (unreadable reply)": 1}),
        ("answer", {"the model did not write an answer (unreadable reply)": 1}),
        (
            "content",
            {
                "the model did not write a document (unreadable reply)": 2,
                "a document that its pool needs was not written": 1,
            },
        ),
    ],
)
def test_every_failure_is_counted(field, expected):
    def reply(prompt):
        return "No." if field in prompt.form["properties"] else capable(prompt)

    assert write(log(), ["L3_fail"], reply) == ({}, expected)


def test_a_page_from_a_site_of_the_pool_is_no_second_root():
    rows, skipped = write(log(), reply=lambda prompt: re.sub(r'"new\d+"', '"Site0"', capable(prompt)))
    assert list(rows) == ["L3_fail"]
    assert skipped["a document that should be independent has a site or the text of its pool"] == 1


def test_an_unsupported_claim_is_skipped():
    assert write(log(contents=ONE_SOURCE[1:])) == ({}, {"no document supports the core claim": 1})


def test_a_long_pool_loses_whole_documents_from_its_end():
    long = [f"Note {number}. " + "word " * 100 for number in range(20)]
    rows, _ = write(log(contents=ONE_SOURCE + long), ["all_pass_conflict"], tokens=1500)
    row = rows["all_pass_conflict"]
    kept = [page.content for page in row.documents if page.content.startswith("Note")]
    assert kept and kept == long[: 20 - row.construction["removed"]] != long
    assert Budget(1500).admits(row) and len(cited(row)) == 3


def test_a_page_takes_its_hosts_surface():
    host = Document(
        title="大桥", url="https://a.example", published="2025年1月31日", content="大桥通车，很长。\n\n第二段。"
    )
    written = Document(title="新闻", site="某站", url="b.example/x", content="## 据悉, 长1.5公里.\n“完”")
    assert conform(written, host, [host], years=-2, day=0) == Document(
        title="新闻", url="https://b.example/x", published="2023年2月28日", content='据悉，长1.5公里。\n\n"完"'
    )


def test_bases_are_checked_and_deduplicated(tmp_path):
    tool = web_docs.render(trajectory_of(log()).numbered)
    messages = [("user", "大桥何时通车？"), ("tool", tool), ("assistant", "1932年[citation:1]")]
    rows = [
        log(0, reference="1935"),
        log(0, answers=["1932"]),
        log(0),
        log(1, answer="Not 1932.", reference=1932),
        log(2, ONE_SOURCE[:3]),
        log(3, answer=""),
        {"messages": [{"role": role, "content": content} for role, content in messages]},
    ]
    write_jsonl(tmp_path / "logs.jsonl", rows)
    skipped = Counter()
    bases, unchecked = read_logs([tmp_path / "logs.jsonl"], 6, skipped)
    assert [base.question for base in bases] == ["When did bridge 0 open?", "大桥何时通车？"] and unchecked == 1
    assert skipped == {
        "fails the outcome check: the answer is not the reference answer": 2,
        "duplicate question": 1,
        "fewer than 4 documents": 1,
        "the trajectory has no answer": 1,
    }


def test_a_whole_build_keeps_only_what_regrades_to_its_path(tmp_path):
    def reply(prompt):
        # Its poor adjudications lose their citations, which it would overlook as a judge.
        return re.sub(r"(\(L6_fail_conflict\) 1932) [^,]*", r"\1", capable(prompt))

    write_jsonl(tmp_path / "logs.jsonl", map(log, range(20)))
    recipe = Recipe(test_size=18, train_size=20, policy_size=3, policy_test_size=1, warm_start_size=9)
    sources = [str(tmp_path / "logs.jsonl")]
    manifest = prepare_cseg(tmp_path / "out", recipe, sources=sources, model=ScriptedRespondent(reply))
    assert set(manifest["composition"]["test"]["types"]) == set(TYPES) - {"L6_fail_conflict"}
    assert manifest["missing"]["test"] == 3 and list(manifest["skipped"]) == ["judge 1 gave it another path"]
    assert set(manifest["composition"]["rejected"]["types"]) == {"L6_fail_conflict"}
    (prefix,) = read_trajectories(tmp_path / "out" / "policy_test.jsonl")
    assert [page.content for page in prefix.documents] == ONE_SOURCE
    assert facts_of(prefix).one_root and facts_of(prefix).model_labelled

    with pytest.raises(UserError, match="only a model can rewrite"):
        prepare_cseg(tmp_path / "other", recipe, sources=sources)
    with pytest.raises(UserError, match="name them with --source"):
        prepare_cseg(tmp_path / "other", recipe, model=ScriptedRespondent(reply))


def test_a_useless_model_is_not_asked_about_every_base(tmp_path):
    write_jsonl(tmp_path / "logs.jsonl", map(log, range(400)))
    model = ScriptedRespondent(lambda prompt: "No.")
    with pytest.raises(UserError, match=r"gave 0 \(skipped: the model did not find the core claim"):
        prepare_cseg(tmp_path / "out", sources=[str(tmp_path / "logs.jsonl")], model=model)
    assert len(model.prompts) == 32
