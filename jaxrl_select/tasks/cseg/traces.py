"""Replies for a grader to imitate: a teacher's that pass every check, or ones written without a teacher."""

import json
import random
import re
from collections.abc import Hashable, Iterable

from jaxrl_select.chat.tool_calls import THINK_CLOSE, THINK_OPEN
from jaxrl_select.chat.types import Message
from jaxrl_select.tasks.cseg.hierarchy import NODES
from jaxrl_select.tasks.cseg.node_task import Case, verdict_in

_JSON_LINE = re.compile(r"^[ \t]*(?:```|\{)", re.MULTILINE)
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_ASIDE = re.compile(r" \([^()]*\)")
_STOCK_REASON = "That is what the documents show."


def vetted(case: Case, reply: str, finished: bool) -> Message:
    """A teacher's reply as a message to imitate. Raises `ValueError` with the reason to drop it, if there is one."""
    if not finished:
        raise ValueError("the reply was cut off")
    reasoning, closed, content = reply.rpartition(THINK_CLOSE)
    if not closed and (start := _JSON_LINE.search(reply)):  # a teacher without tags reasons before its JSON
        reasoning, content = reply[: start.start()], reply[start.start() :]
    reasoning, content = reasoning.strip().removeprefix(THINK_OPEN).strip(), content.strip()
    if not _is_one_object(content):
        raise ValueError("the reply is not strict JSON")
    if (verdict := verdict_in(case.node, content, finished)) != case.verdict:
        raise ValueError("the verdict is wrong" if verdict else "the verdict is not one of the node's")
    if not reasoning:
        raise ValueError("the reply has no reasoning")
    return {"role": "assistant", "reasoning_content": reasoning, "content": content}


def from_facts(case: Case, *, terse: bool) -> Message:
    """The gold verdict and its known reason. A terse reply explains only a failure, and leaves out the asides."""
    if not case.reason:
        raise ValueError("no reason for its verdict is known")
    if not terse:
        return _reply(case.verdict, case.reason)
    return _reply(case.verdict, _ASIDE.sub("", case.reason) if case.verdict == NODES[case.node][-1] else "")


def format_only(cases: Iterable[Case], seed: int, *, terse: bool) -> dict[str, Message]:
    """Well-formed replies by id, with random verdicts that owe nothing to the gold ones.

    The cases of one question and node draw from a deck. With independent draws, the luck of the last few batches would
    leave each node leaning to one verdict.
    """
    rng, decks, replies = random.Random(f"{seed} format"), dict[Hashable, list[str]](), {}
    for case in sorted({case.id: case for case in cases}.values(), key=lambda case: case.id):
        key, verdicts = (case.lineage[0], case.node), NODES[case.node]
        deck = decks[key] = decks.get(key) or rng.sample(verdicts, len(verdicts))
        replies[case.id] = _reply(deck.pop(), "" if terse else _STOCK_REASON)
    return replies


def _reply(verdict: str, reason: str) -> Message:
    fields = {"verdict": verdict, "reason": reason} if reason else {"verdict": verdict}
    return {"role": "assistant", "content": json.dumps(fields, ensure_ascii=False)}


def _is_one_object(text: str) -> bool:
    fenced = _FENCED.fullmatch(text)
    try:
        value = json.loads(fenced[1] if fenced else text)
        json.dumps(value, allow_nan=False)  # Python reads NaN, which JSON does not have
    except (ValueError, RecursionError):
        return False
    return isinstance(value, dict)
