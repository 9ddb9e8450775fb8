"""What an OpenAI-compatible server sends back, checked. The SDK would accept any body without a word."""

from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeInt

from jaxrl_select.chat.tool_calls import THINK_CLOSE, THINK_OPEN

_Count = Annotated[NonNegativeInt, BeforeValidator(lambda count: count or 0)]


class _Function(BaseModel):
    name: str
    arguments: str


class Call(BaseModel):
    id: str
    function: _Function


class _Message(BaseModel):
    model_config = ConfigDict(populate_by_name=True)

    content: str | None = None
    reasoning: str | None = Field(None, validation_alias=AliasChoices("reasoning_content", "reasoning"))
    tool_calls: list[Call] | None = None


def _at(key: str, *path: str | int, default: Any = ...) -> Any:
    return Field(default, validation_alias=AliasPath(key, *path))


class Reply(BaseModel):
    """The first choice of a chat completion. Its own dump, which is what the cache holds, validates too."""

    model_config = ConfigDict(populate_by_name=True)

    model: str = ""
    message: _Message = _at("choices", 0, "message")
    finish_reason: str | None = _at("choices", 0, "finish_reason", default=None)
    prompt_tokens: _Count = _at("usage", "prompt_tokens", default=0)
    completion_tokens: _Count = _at("usage", "completion_tokens", default=0)

    @property
    def finished(self) -> bool:
        return self.finish_reason != "length"

    @property
    def is_blank(self) -> bool:
        """Some providers now and then stop without a word. Running out of tokens while reasoning is not that."""
        return self.finished and not self.message.tool_calls and not (self.message.content or "").strip()

    @property
    def text(self) -> str:
        """As a local model would have written it."""
        content, reasoning = self.message.content or "", self.message.reasoning
        if not reasoning:
            return content
        return f"{THINK_OPEN}\n{reasoning}" + (f"\n{THINK_CLOSE}\n\n{content}" if content or self.finished else "")


class _Listed(BaseModel):
    id: str


class Listing(BaseModel):
    data: list[_Listed]
