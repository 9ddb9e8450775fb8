"""Greedy episodes played by an endpoint, which applies its own chat template."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from jaxrl_select.chat.connection import Failure
from jaxrl_select.chat.endpoint import Endpoint
from jaxrl_select.chat.tool_calls import (
    CALL_CLOSE,
    CALL_OPEN,
    THINK_CLOSE,
    element_calls,
    json_calls,
    json_value,
    outside_reasoning,
)
from jaxrl_select.chat.types import Message, Tool, ToolCall, Turn
from jaxrl_select.chat.wire import Call, Reply
from jaxrl_select.errors import UserError


class Environment(Protocol):
    """The part of a task that speaks to an endpoint."""

    @property
    def tools(self) -> Sequence[Tool]: ...
    def opening(self, example: Any) -> Sequence[Message]: ...
    def respond(self, example: Any, turns: Sequence[Turn]) -> Sequence[Message]: ...


@dataclass(frozen=True)
class RemotePlayer:
    """`max_reply_tokens` is how much the model may write over all its turns, by the endpoint's own count."""

    endpoint: Endpoint
    task: Environment
    max_reply_tokens: int

    def play(self, examples: Sequence[Any]) -> list[list[Turn]]:
        """The turns of one episode for each example. A request that fails is an error, never a failed episode."""
        _ = self.endpoint.served_model  # found here, since the background loop cannot wait for itself
        return self.endpoint.together(map(self._play, examples))()

    async def _play(self, example: Any) -> list[Turn]:
        messages, turns = list(self.task.opening(example)), list[Turn]()
        while (room := self.max_reply_tokens - sum(turn.generated_tokens for turn in turns)) > 0:
            reply = await self._ask(self.endpoint.body(messages, room, 0.0, tools=self.task.tools or None))
            reply = _with_calls_parsed(reply, self.task.tools, len(turns))
            calls = list(_well_formed(reply))
            turns.append(_turn(reply, [call for _, call in calls]))
            if not (results := self.task.respond(example, tuple(turns))):
                break
            messages += _exchange(reply, [sent for sent, _ in calls], results)
        return turns

    async def _ask(self, body: dict[str, Any]) -> Reply:
        try:
            reply = await self.endpoint.complete(body)
        except Failure as failure:
            asked = next((m["content"] for m in body["messages"] if m["role"] == "user"), "")
            raise UserError(f"the endpoint gave no reply in the episode {asked!r:.80}: {failure}") from None
        if not reply.completion_tokens and not reply.is_blank:
            raise UserError("the endpoint reports no usage.completion_tokens, without which lengths cannot be measured")
        return reply


def _with_calls_parsed(reply: Reply, tools: Sequence[Tool], turn: int) -> Reply:
    """A server that runs without a tool parser leaves the calls in the text."""
    content = reply.message.content or ""
    found = [call for parse in (json_calls, element_calls) for call in parse(outside_reasoning(content), tools)]
    if reply.message.tool_calls or not found:
        return reply
    functions = [{"name": call.name, "arguments": json.dumps(call.arguments)} for call in found]
    calls = [Call.model_validate({"id": f"call_{turn}_{i}", "function": f}) for i, f in enumerate(functions)]
    before = content[: content.index(CALL_OPEN, max(content.rfind(THINK_CLOSE), 0))]
    message = reply.message.model_copy(update={"content": before, "tool_calls": calls})
    return reply.model_copy(update={"message": message})


def _well_formed(reply: Reply) -> Iterator[tuple[Call, ToolCall]]:
    for sent in reply.message.tool_calls or ():
        with contextlib.suppress(ValueError):
            if isinstance(arguments := json_value(sent.function.arguments.strip())[0], dict):
                yield sent, ToolCall(sent.function.name, arguments)


def _turn(reply: Reply, calls: Sequence[ToolCall]) -> Turn:
    """The calls are spelled out after the text, so that a transcript shows them."""
    spelled = [f"{CALL_OPEN}{json.dumps(vars(call), ensure_ascii=False)}{CALL_CLOSE}" for call in calls]
    return Turn("\n".join(filter(None, [reply.text, *spelled])), tuple(calls), reply.completion_tokens, reply.finished)


def _exchange(reply: Reply, calls: Sequence[Call], results: Sequence[Message]) -> list[Message]:
    """The model's turn and the task's messages, each tool result tied to its call."""
    turn: dict[str, Any] = {"role": "assistant", "content": reply.message.content or ""}
    if reply.message.reasoning:
        turn["reasoning_content"] = reply.message.reasoning
    if calls:
        turn["tool_calls"] = [{"type": "function", **call.model_dump()} for call in calls]
    ids = (call.id for call in calls)
    return [turn, *({**m, "tool_call_id": next(ids, "")} if m["role"] == "tool" else m for m in results)]
