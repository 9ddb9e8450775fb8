"""The vocabulary of a conversation, free of any tokenizer or model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Message = Mapping[str, Any]
"""A chat message as transformers takes it: `role`, `content`, and for an assistant `tool_calls`."""

Tool = Mapping[str, Any]
"""A tool's JSON schema: `{"type": "function", "function": {"name", "description", "parameters"}}`."""


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class Turn:
    """One reply of the model.

    Attributes:
        text: What it wrote, without the stop token. Where the prompt opened `<think>`, the text starts with that tag.
        calls: The well-formed tool calls outside its reasoning.
        generated_tokens: How many tokens it sampled, the stop token included.
        finished: Whether it stopped by itself, not at the token limit.
    """

    text: str
    calls: tuple[ToolCall, ...] = ()
    generated_tokens: int = 0
    finished: bool = True
