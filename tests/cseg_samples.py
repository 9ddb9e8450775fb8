"""Small CSEG trajectories, and a scripted model that knows their gold paths."""

import json
import re

from jaxrl_select.tasks.cseg import RELEASED, Document, Trajectory
from jaxrl_select.tasks.cseg.hierarchy import NODES, TYPES
from jaxrl_select.tasks.cseg.prompts import PoolFirst

BENCH_COUNTS = dict(zip(TYPES, (78, 79, 184, 140, 105, 151, 181, 114, 128), strict=True))


def trajectory(type_=None, pool=0, *, words=1, **fields):
    """Its answer spells out its type, for `gold_reply` to read."""
    content = f"Bridge {pool} opened in 1932. " * words
    documents = [Document(site=f"{site}.example", authority="high", content=content) for site in ("city", "news")]
    answer = f"({type_}) In 1932 [citation:1][citation:2]."
    base = {"question": f"When did bridge {pool} open?", "documents": documents, "answer": answer}
    return Trajectory(**{"id": f"{pool}-{type_}", "type": type_, **base, **fields})


def _check(node):
    messages, forks = PoolFirst().question(trajectory(), node)
    return messages[-1]["content"][forks[-1] :]


def node_asked(messages):
    """By our prompts, or by a template that begins with the node's name."""
    text = messages[-1]["content"]
    return next(node for node in NODES if _check(node) in text or text.startswith(f"{node} "))


def gold_reply(messages):
    node, type_ = node_asked(messages), re.search(r"\((\w+)\) In 1932", messages[-1]["content"])[1]
    return json.dumps({"verdict": RELEASED.gold(type_)[node], "reason": f"As {node} asks."})


def prompt_config(template="{node} Q: {{user_question}} S: {{retrieved_sources}} A: {{final_answer}} {{{{}}}}"):
    return {"version": "1.0", "layers": [{"id": node, "prompt_template": template.format(node=node)} for node in NODES]}
