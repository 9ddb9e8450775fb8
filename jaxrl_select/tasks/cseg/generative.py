"""The grader that asks a language model at each node."""

import functools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jaxrl_select.chat.asking import Prompt, Respondent
from jaxrl_select.chat.forms import last_object
from jaxrl_select.tasks.cseg.grading import Judgment
from jaxrl_select.tasks.cseg.hierarchy import NODES, PAPER, ROOT, Routing, checked_verdict
from jaxrl_select.tasks.cseg.prompts import PoolFirst, Prompts
from jaxrl_select.tasks.cseg.trajectory import Trajectory

_REASON_CHARS = 400
# For planning batches only. A token is about four bytes of English, or four to five of Chinese.
_BYTES_A_TOKEN, _USUAL_REPLY_TOKENS = 3, 256


class Decision(NamedTuple):
    verdict: str
    reason: str


def read_decision(node: str, reply: str) -> Decision:
    """The verdict in a reply, less its reasoning. Raises `ValueError` unless it is one of the node's."""
    fields = last_object(reply)
    verdict, reason = fields.get("verdict"), fields.get("reason")
    verdict = verdict.strip().lower() if isinstance(verdict, str) else verdict
    return Decision(checked_verdict(node, verdict), "" if reason is None else str(reason))


@dataclass
class _Walk:
    """One trajectory on its way down the tree."""

    trajectory: Trajectory
    at: str | int = ROOT
    verdicts: dict[str, str] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    tokens: int = 0
    failure: str = ""


@dataclass(frozen=True)
class GenerativeGrader:
    """Decodes greedily. All trajectories of a batch take each step down the tree together.

    Attributes:
        max_reply_tokens: For one node, reasoning included.
    """

    respondent: Respondent
    routing: Routing = PAPER
    prompts: Prompts = field(default_factory=PoolFirst)
    max_reply_tokens: int = 4096

    @property
    def identity(self) -> Mapping[str, Any]:
        return {
            "grader": "generative",
            "model": self.respondent.identity,
            "prompts_sha256": self.prompts.sha256,
            "max_reply_tokens": self.max_reply_tokens,
        }

    def prompt(self, trajectory: Trajectory, node: str) -> Prompt[Decision]:
        messages, forks = self.prompts.question(trajectory, node)
        parse = functools.partial(read_decision, node)
        return Prompt(messages, parse, _form(node), max_tokens=self.max_reply_tokens, forks=forks)

    def grade(self, trajectories: Sequence[Trajectory]) -> list[Judgment]:
        walks = [_Walk(trajectory) for trajectory in trajectories]
        for batch in self._batches(walks):
            while batch := [walk for walk in batch if isinstance(walk.at, str) and not walk.failure]:
                self._step(batch)
        return [
            Judgment.along(self.routing, w.verdicts, w.reasons, failure=w.failure, completion_tokens=w.tokens)
            for w in walks
        ]

    def _step(self, walks: Sequence[_Walk]) -> None:
        answers = self.respondent.ask([self.prompt(walk.trajectory, str(walk.at)) for walk in walks])
        for walk, answer in zip(walks, answers, strict=True):
            walk.tokens += answer.completion_tokens
            if answer.value is None:
                walk.failure = answer.failure or "no reply"
                continue
            node = str(walk.at)
            walk.verdicts[node], walk.reasons[node] = answer.value
            walk.at = self.routing.edges[node][answer.value.verdict]

    def _batches(self, walks: Sequence[_Walk]) -> Iterator[list[_Walk]]:
        """Whole pools, as many at a time as a local model's cache keeps from one step to the next."""
        pools: dict[Hashable, list[_Walk]] = defaultdict(list)
        for walk in walks:
            pools[walk.trajectory.pool].append(walk)
        batch: list[_Walk] = []
        filled = 0.0
        for pool in pools.values():
            share = self._cache_share(pool)
            if batch and filled + share > 1:
                yield batch
                batch, filled = [], 0.0
            batch += pool
            filled += share
        yield batch

    def _cache_share(self, pool: Sequence[_Walk]) -> float:
        """An estimate from above. The least recently used go first, so two steps' checks and replies must fit too."""
        spans: list[int] = []
        for walk in pool:
            messages, forks = self.prompts.question(walk.trajectory, ROOT)
            if not forks:
                return 0.0  # nothing of it will be read again
            text, (pool_end, answer_end) = messages[-1]["content"], forks
            if not spans:
                spans.append(_tokens(*(message["content"] for message in messages[:-1]), text[:pool_end]))
            step = [_tokens(text[answer_end:]), min(self.max_reply_tokens, _USUAL_REPLY_TOKENS)]
            spans += [_tokens(text[pool_end:answer_end]), *step, *step]
        return sum(map(self.respondent.cache_share, spans))


def _tokens(*texts: str) -> int:
    return sum(len(text.encode(errors="replace")) for text in texts) // _BYTES_A_TOKEN


def _form(node: str) -> dict[str, Any]:
    # Without a bound on the reason, a weak model repeats itself up to the token limit and never closes the object.
    properties = {
        "verdict": {"type": "string", "enum": list(NODES[node])},
        "reason": {"type": "string", "maxLength": _REASON_CHARS},
    }
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
