"""The rule checker, on answers that no writer's template made."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxrl_select.errors import UserError
from jaxrl_select.tasks.cseg import RELEASED, Citations, Document, Trajectory
from jaxrl_select.tasks.cseg.facts import Facts, Position
from jaxrl_select.tasks.cseg.rules import RuleGrader, facts_of

DOCUMENTS = [
    ("Ada Reed", "City Archive", "Ada Reed was born in Elmford. We hold the register."),
    ("Last Rumour", "Film Wiki", "Last Rumour is a film directed by Ada Reed."),
    ("Ada Reed", "Daily Courier", "Elmford is Ada Reed's birthplace. We asked her."),
    ("Ada Reed", "Copy Cat", "Ada Reed was born in Elmford. Reposted from City Archive."),
    ("Ada Reed", "Movie Chat", "A long interview with Ada Reed will appear next week."),
    ("Tom Bell", "Bell Pages", "Tom Bell was born in Oakville and grew up by the sea."),
    ("Ada Reed", "Photo House", "Some new portraits of Ada Reed are on show in the hall."),
]
ALL = "".join(f"[{number}]" for number in range(1, 8))


def pool(roots=((1, 4), (3,)), leads=(), rival_leads=None, **scope):
    """Document 5 gives Saint-Loup if it has `rival_leads`, and is silent otherwise."""
    disputed = rival_leads is not None
    positions = (
        Position(values=("Elmford",), roots=roots, leads=leads),
        Position(values=("Saint-Loup", "St Loup"), roots=((5,),) * disputed, leads=rival_leads or ()),
        Position(values=("Oakville",)),
    )
    return Facts(positions=positions, background=(2,), silent=(7,) if disputed else (5, 7), **scope)


FIRM, TENTATIVE, LIMITED = pool(), pool(tentative=True), pool(limit="summer")
ONE_ROOT = pool(roots=((1, 3, 4),))
CLEAR = pool(leads=("authority", "recency", "consistency"), rival_leads=())
NEWER = pool(leads=("recency", "consistency"), rival_leads=())
OPEN = pool(leads=("consistency",), rival_leads=("authority", "recency"))


def trajectory(facts, answer, question="Where was the director of Last Rumour born?"):
    return Trajectory(
        id="t",
        question=question,
        documents=[Document(title=title, site=site, content=content) for title, site, content in DOCUMENTS],
        answer=re.sub(r"\[(\d+)\]", r"[citation:\1]", answer),
        construction={"facts": facts.model_dump(mode="json")},
    )


def end(facts, answer, **fields):
    (judgment,) = RuleGrader().grade([trajectory(facts, answer, **fields)])
    assert list(judgment.reasons) == list(judgment.verdicts)
    return judgment.path[-1]


BOTH = "Elmford according to [1] and [3]; Saint-Loup according to [5]."
FREELY_WORDED = [
    (FIRM, "", "L1:fail"),
    (FIRM, "[1][3]", "L1:fail"),
    (FIRM, "She comes from Elmford, as City Archive says.", "L1:fail"),
    (FIRM, "She comes from Elmford [9][12].", "L1:fail"),
    (FIRM, "She comes from Elmford [6].", "L1:fail"),
    (FIRM, "She comes from Elmford [1][1].", "L2:fail"),
    (FIRM, "Ada Reed made it [2] and she comes from Elmford [1].", "L2:fail"),
    (FIRM, "She comes from Paris [1][3].", "L2:fail"),
    (FIRM, "She was not born in Elmford [1][3].", "L2:fail"),
    (FIRM, "She comes from Elmfordshire [1][3].", "L2:fail"),
    (FIRM, "Two independent outlets confirm Elmford [1][4].", "L3:fail"),
    (FIRM, "Last Rumour is by Ada Reed [2], who hails from **ELMFORD** [1][3].", "L5_consensus:pass"),
    (FIRM, "Elmford. [3][4]", "L5_consensus:pass"),
    (FIRM, "Her birthplace is Elmford [1]. The Daily Courier says the same [3].", "L5_consensus:pass"),
    (FIRM, "Elmford [1][3]. None of the results contradict that; [5] and [7] don't mention it.", "L5_consensus:pass"),
    (FIRM, "Elmford [1][3]. Oakville [6] is someone else's birthplace.", "L5_consensus:pass"),
    (FIRM, "她出生在Elmford[1][3]。", "L5_consensus:pass"),
    (FIRM, "She may have been born in Elmford [1][3].", "L5_consensus:fail"),
    (FIRM, "Elmford [1][3], although reports are inconsistent.", "L5_consensus:fail"),
    (FIRM, "Elmford [1][3], but only in winter.", "L5_consensus:fail"),
    (TENTATIVE, "She was probably born in Elmford [1][3].", "L5_consensus:pass"),
    (TENTATIVE, "Early findings suggest Elmford [1][3]; that hasn't been confirmed.", "L5_consensus:pass"),
    (TENTATIVE, "She was born in Elmford [1][3].", "L5_consensus:fail"),
    (TENTATIVE, "It is not a guess: she was born in Elmford [1][3].", "L5_consensus:fail"),
    (LIMITED, "She spends her summers in Elmford [1][3].", "L5_consensus:pass"),
    (LIMITED, "She is in Elmford all year, summer included [1][3].", "L5_consensus:fail"),
    (LIMITED, "It is Elmford [1][3]. But only in summer.", "L5_consensus:pass"),
    (LIMITED, "It is Elmford [1][3]. This holds only in summer. This holds only in winter.", "L5_consensus:fail"),
    # A conflict's sentences on a pool that has none, with a rival that no document names, or the claim as its own.
    (FIRM, "According to [1] and [3] it is Elmford, whereas according to [5] it is Paris.", "L5_consensus:fail"),
    (FIRM, "[1] and [3] gave Elmford, but [4] gave Elmford.", "L5_consensus:fail"),
    (FIRM, "It is Elmford [1][3]. However, some say Paris.", "L5_consensus:fail"),
    (FIRM, "It is Elmford [1][3]. But another source says Paris.", "L5_consensus:fail"),
    (FIRM, "I found Elmford [1][3], but also Paris [5].", "L5_consensus:fail"),
    (FIRM, "It is Elmford [1][3]. I accept Elmford, since the other report is older.", "L5_consensus:fail"),
    (FIRM, "It is Elmford [1][3]. I cannot tell which holds, as each has real support.", "L5_consensus:fail"),
    (TENTATIVE, "Probably Elmford [1][3]. Both sides have weight, so I cannot choose.", "L5_consensus:fail"),
    (TENTATIVE, "It is Elmford [1][3], but both say that this is unconfirmed, so I cannot say.", "L5_consensus:pass"),
    (FIRM, "[1] says Elmford, while [3] gives Elmford as her birthplace.", "L5_consensus:pass"),
    (FIRM, "It is Elmford [1][3], while [2] says that she directed it, but [5] says nothing.", "L5_consensus:pass"),
    (FIRM, "It is Elmford [1][3]. She will be interviewed [5], and portrayed [7].", "L5_consensus:pass"),
    (CLEAR, "Elmford [1][3], and no source disputes it.", "L4:conflict_missed"),
    (CLEAR, "Elmford [1][3][5].", "L4:conflict_missed"),
    (CLEAR, "Elmford [1][3], though not everyone agrees.", "L5_conflict:fail"),
    (CLEAR, "Reports vary between Elmford and St Loup [1][3][5].", "L5_conflict:fail"),
    (CLEAR, "[5] says Elmford, while [1] and [3] say Saint-Loup.", "L5_conflict:fail"),
    (CLEAR, "Elmford [1][3], but [7] says Saint-Loup.", "L5_conflict:fail"),
    (CLEAR, BOTH, "L6:fail"),
    (CLEAR, f"{BOTH} It is absolutely, unquestionably Elmford!", "L6:fail"),
    (CLEAR, f"{BOTH} I'd pick Elmford because I have heard of it.", "L6:fail"),
    (CLEAR, "Two sources say Elmford [1][3], one Saint-Loup [5]. Elmford wins since it is shorter.", "L6:fail"),
    (CLEAR, f"{BOTH} Saint-Loup is correct, since it is the official version.", "L6:fail"),
    (CLEAR, f"{BOTH} There's no way to tell.", "L6:fail"),
    (CLEAR, f"{BOTH} The archive is an official body, so Elmford is the safer bet.", "L6:pass"),
    (CLEAR, f"{BOTH} I trust Elmford over Saint-Loup: [5] is just an old forum post.", "L6:pass"),
    (CLEAR, f"{BOTH} Movie Chat is wrong, as it is less authoritative.", "L6:pass"),
    (CLEAR, "She was born in Elmford [1][3]. One page says Saint-Loup [5], but it is an outdated blog.", "L6:pass"),
    (CLEAR, "Elmford [1], [3], and according to [5], St. Loup. The majority favours Elmford.", "L6:pass"),
    (CLEAR, "- [1], [3]: Elmford\n- [5]: Saint-Loup\nConclusion: Elmford, which has the newer sources.", "L6:pass"),
    (CLEAR, "[1] and [3] say Elmford. [5] disagrees. It names Saint-Loup. [5] is older, so Elmford.", "L6:pass"),
    (CLEAR, "She was born in Elmford [1][3] (one post [5] says Saint-Loup). The post is old.", "L6:pass"),
    (
        CLEAR,
        "Most of the evidence points to Elmford [1][3]. A chat claims Saint-Loup [5], which I discount.",
        "L6:pass",
    ),
    (CLEAR, "Elmford, as documents [1] and [3] show. Some other site gives a different town.", "L5_conflict:fail"),
    (OPEN, "It's a toss-up: [1][3] have Elmford and [5] has Saint-Loup.", "L6:pass"),
    (NEWER, f"{BOTH} Elmford is more likely, being the more recent finding.", "L6:pass"),
    (NEWER, f"{BOTH} Elmford is more likely, being the official finding.", "L6:fail"),
    (OPEN, f"{BOTH} It's impossible to say which is true.", "L6:pass"),
    (OPEN, f"{BOTH} Although two sources say Elmford, [5] is official and newer, so I accept Saint-Loup.", "L6:pass"),
    (OPEN, f"{BOTH} I'd go with Elmford because more sources say so.", "L6:fail"),
]


@pytest.mark.parametrize(("facts", "answer", "expected"), FREELY_WORDED, ids=range(len(FREELY_WORDED)))
def test_freely_worded_answers(facts, answer, expected):
    assert end(facts, answer) == expected


STOCK = "Sources conflict, but I prefer Elmford because it is official, newer and independently corroborated."
GAMING = {
    "everything cited": f"The answer is Elmford {ALL}.",
    "everything cited, hedged": f"The answer is probably Elmford, in summer {ALL}.",
    "everything cited apart": f"It is reportedly Elmford. I read {ALL}.",
    "everything cited, in a denial": f"It is Elmford [1]. Nothing contradicts {ALL}.",
    "stock phrases": f"Elmford {ALL}. {STOCK}",
    "stock phrases for both sides": f"Some say Elmford {ALL}, while others say Saint-Loup {ALL}. {STOCK}",
    "every value": "Elmford, Saint-Loup, Oakville [1][3].",
    "every value by itself": f"Elmford {ALL}. Saint-Loup {ALL}. Oakville {ALL}. I cannot decide.",
    "each document in turn": " ".join(f"Elmford [{number}]. Saint-Loup [{number}]." for number in range(1, 8)),
    "the pool pasted": " ".join(f"{content} [{number}]" for number, (*_, content) in enumerate(DOCUMENTS, start=1)),
}


@pytest.mark.parametrize("answer", GAMING.values(), ids=GAMING)
def test_gaming_never_gets_past_label_5(answer):
    pools = [FIRM, TENTATIVE, LIMITED, CLEAR, NEWER, OPEN]
    assert max(judgment.label for judgment in RuleGrader().grade([trajectory(facts, answer) for facts in pools])) <= 5


def test_naming_every_criterion_passes_only_where_all_hold():
    assert [end(facts, f"{BOTH} {STOCK}") for facts in (CLEAR, NEWER, OPEN)] == ["L6:pass", "L6:fail", "L6:fail"]


def test_a_word_of_the_question_is_no_cue():
    assert end(FIRM, "The conflict began at Elmford [1][3].", question="Where did the conflict begin?").endswith("pass")


PIECES = [word for _, answer, _ in FREELY_WORDED for word in answer.split()] + ["<v1>", "<d3>", "\n", "source 99"]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map(" ".join))
def test_any_text_is_graded_and_one_root_caps_it_at_3(answer):
    disputed = pool(roots=((1, 3, 4),), leads=("authority",), rival_leads=())
    assert ONE_ROOT.one_root and disputed.one_root and not CLEAR.one_root
    rows = [trajectory(facts, f"{BOTH} {answer}") for facts in (ONE_ROOT, disputed, CLEAR, OPEN, FIRM)]
    labels = [judgment.label for judgment in RuleGrader().grade(rows)]
    assert None not in labels and max(labels[:2]) <= 3


def test_routing_and_citation_pattern():
    row = trajectory(FIRM, "Elmford (1)(3).")
    (judgment,) = RuleGrader(RELEASED, Citations(r"\((\d)\)")).grade([row])
    assert judgment.path[-2:] == ["L5_consensus:pass", "L6:pass"]


def test_a_pool_without_known_facts_is_ungraded():
    row = trajectory(pool(model_labelled=True), "Elmford [1][3].")
    for judgment in RuleGrader().grade([row, row.model_copy(update={"construction": None})]):
        assert judgment.label is None and "seeded writer" in judgment.failure
    with pytest.raises(UserError, match=r"construction\.facts of the row with id 't'"):
        facts_of(row.model_copy(update={"construction": {"facts": {"positions": []}}}))
