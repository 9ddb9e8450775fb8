"""Conversations to token ids and back, under a checkpoint's own chat template.

An episode only ever grows. Templates rewrite history (they drop earlier reasoning) and tokenizers have several ids
for one text, so neither sees a sampled turn again: what comes after it is rendered behind a stand-in turn, and cut
out. What a template can do is found by rendering such stand-ins too, never from a model's name.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

from jaxrl_select.chat import plain_tools
from jaxrl_select.chat.literal import LiteralEncoder
from jaxrl_select.chat.tool_calls import TAGS, THINK_CLOSE, THINK_OPEN, element_calls, json_calls, outside_reasoning
from jaxrl_select.chat.types import Message, Tool, ToolCall, Turn
from jaxrl_select.errors import UserError

CallParser = Callable[[str, Sequence[Tool]], Iterator[ToolCall]]

_QUESTION = {"role": "user", "content": "stand-in question"}
_ANSWER = {"role": "assistant", "content": "stand-in answer"}


class ChatFormat:
    """One tokenizer's way to write and read an episode with the given tools.

    Args:
        tokenizer: A transformers tokenizer with a chat template.
        tools: The tools that the model is told about.
        thinking: The template's `enable_thinking`.
        eos_ids: The EOS ids in the model's config.

    Attributes:
        stop_ids: The template's end of turn first, then the tokenizer's EOS and `eos_ids`.
        control_ids: Every added token.
        reasoning: Where a reply begins with reasoning, the ids that the model must write to open it, and the id that
            closes it. Otherwise None.
    """

    def __init__(
        self, tokenizer: Any, tools: Sequence[Tool] = (), *, thinking: bool = True, eos_ids: Iterable[int] = ()
    ):
        if not tokenizer.chat_template:
            raise UserError(
                f"The tokenizer of {tokenizer.name_or_path} has no chat template. "
                "Use an instruction-tuned checkpoint, or put a chat_template.jinja in its folder."
            )
        _check_tools(tools)
        self._tokenizer, self._tools, self._thinking = tokenizer, tuple(tools), thinking
        self._literal = LiteralEncoder(tokenizer, TAGS)
        self.control_ids = tuple(self._literal.control_ids.values())
        self._native_parser = self._find_native_parser()

        self._end_of_turn = self._find_end_of_turn()
        stops = (self._literal.control_ids[self._end_of_turn], tokenizer.eos_token_id, *eos_ids)
        self.stop_ids: tuple[int, ...] = tuple(dict.fromkeys(int(id_) for id_ in stops if id_ is not None))

        # A generation prompt may go on past the assistant's header: it opens the reasoning, or holds an empty one.
        head, tag, tail = self._render([_QUESTION], prompt=True).partition(_QUESTION["content"])
        header, opener, rest = tail.partition(THINK_OPEN)
        self._before_reply, self._prefill = head + tag + header, opener + rest
        self._opens_reasoning = bool(opener) and THINK_CLOSE not in rest
        self.reasoning: tuple[list[int], int] | None = None
        invited = thinking and not opener and "enable_thinking" in str(tokenizer.chat_template)
        if (self._opens_reasoning or invited) and THINK_CLOSE in self._literal.control_ids:
            opening = self._continuation(f"{THINK_OPEN}\n") if invited else []
            self.reasoning = opening, self._literal.control_ids[THINK_CLOSE]

    def open(self, messages: Sequence[Message]) -> list[int]:
        """The ids of the opening messages and the generation prompt."""
        if not messages:
            raise UserError("A conversation needs at least one message before the assistant's first turn.")
        shielded = self._shield(messages)
        if not self._native_parser:
            shielded = plain_tools.announce(shielded, self._tools)
        return self._literal.encode(self._render(shielded, prompt=True))

    def read(self, ids: Sequence[int]) -> Turn:
        """The turn that the model sampled. It ends in a stop id unless it was cut off."""
        sampled = [int(id_) for id_ in ids]
        finished = bool(sampled) and sampled[-1] in self.stop_ids
        text = self.spell(sampled[:-1] if finished else sampled)
        if self._opens_reasoning:
            text = self._prefill + text
        parse = self._native_parser or plain_tools.plain_calls
        return Turn(text, tuple(parse(outside_reasoning(text), self._tools)), len(sampled), finished)

    def spell(self, ids: Sequence[int]) -> str:
        """Ids as text: none for ids past the vocabulary, and U+FFFD for half a character."""
        return self._tokenizer.backend_tokenizer.decode(list(ids), False)

    def write(self, text: str) -> list[int]:
        """The ids of plain text inside a reply."""
        return self._continuation(self._literal.shield(text))

    def follow(self, turn_ids: Sequence[int], messages: Sequence[Message]) -> list[int]:
        """The ids to append to a sampled turn: the rest of its ending, `messages`, and the next generation prompt."""
        rendered = self._render([_QUESTION, _ANSWER, *self._shield(messages)], prompt=True)
        ids = self._continuation(rendered.partition(_ANSWER["content"])[2].partition(self._end_of_turn)[2])
        ended_properly = len(turn_ids) > 0 and turn_ids[-1] == self.stop_ids[0]
        return ids if ended_properly else [self.stop_ids[0], *ids]

    def encode(self, messages: Sequence[Message]) -> tuple[list[int], list[bool]]:
        """A conversation as the episode that would have sampled it, and a mask of the sampled ids.

        Like an episode, it ends with the stop token of the assistant's last turn. An assistant's message with a
        `weight` of 0 is given to the model, as the user's are.
        """
        turns = [i for i, each in enumerate(messages) if each.get("role") == "assistant" and each.get("weight", 1)]
        if not turns or turns[-1] != len(messages) - 1:
            raise UserError("A conversation to imitate must end with an assistant message.")
        ids = self.open(messages[: turns[0]])
        mask = [False] * len(ids)
        for turn, next_turn in zip(turns, [*turns[1:], None], strict=True):
            between = messages[turn + 1 : next_turn]
            reply = self._reply(messages[turn], between)
            glue = self.follow(reply, between) if next_turn else []
            ids += reply + glue
            mask += [True] * len(reply) + [False] * len(glue)
        return ids, mask

    def _reply(self, message: Message, following: Sequence[Message]) -> list[int]:
        """The ids that the model would sample for `message`, its stop token included."""
        # Qwen3 writes a turn differently when tool results follow it. A user's message would erase its reasoning.
        results = takewhile(lambda other: other.get("role") == "tool", following)
        turn = self._shield([message, *results])
        rendered = self._render([_QUESTION, *turn], prompt=False)
        if not rendered.startswith(self._before_reply):
            raise UserError(
                f"The chat template of {self._tokenizer.name_or_path} does not begin an assistant's message with its "
                "own generation prompt, so training on it would not match sampling."
            )
        text = rendered.removeprefix(self._before_reply).partition(self._end_of_turn)[0]
        reasoning = turn[0].get("reasoning_content", "")
        if THINK_CLOSE not in text and (reasoning or self._opens_reasoning):
            # The template leaves reasoning out of finished turns, but the model has to write it.
            opener = self._prefill if self._opens_reasoning else f"{THINK_OPEN}\n"
            text = f"{opener}{reasoning}\n{THINK_CLOSE}\n\n{text}"
        return self._continuation(text.removeprefix(self._prefill) + self._end_of_turn)

    def _continuation(self, rendered: str) -> list[int]:
        # SentencePiece vocabularies put a space before the start of a text. This text starts behind another token.
        return self._literal.encode(self._end_of_turn + rendered)[1:]

    def _shield(self, messages: Sequence[Message]) -> list[Message]:
        return [self._literal.shield(_normalized(message, self._thinking)) for message in messages]

    def _render(self, messages: Sequence[Message], *, prompt: bool) -> str:
        if self._native_parser:
            return self._apply_template(messages, self._tools, prompt)
        return self._apply_template(plain_tools.flatten(messages, self._tools), (), prompt)

    def _apply_template(self, messages: Sequence[Message], tools: Sequence[Tool], prompt: bool) -> str:
        try:
            return self._tokenizer.apply_chat_template(
                list(messages),
                tools=[dict(tool) for tool in tools] or None,
                add_generation_prompt=prompt,
                enable_thinking=self._thinking,
                tokenize=False,
            )
        except Exception as error:  # A template is a program from the checkpoint, and can raise anything.
            raise UserError(f"The chat template of {self._tokenizer.name_or_path} failed: {error}") from error

    def _find_end_of_turn(self) -> str:
        rendered = self._render([_QUESTION, _ANSWER], prompt=False)
        token = self._literal.first_control(rendered.partition(_ANSWER["content"])[2])
        if token is None:
            raise UserError(
                f"The chat template of {self._tokenizer.name_or_path} puts no special token after an assistant's "
                "message, so a turn could never end."
            )
        return token

    def _find_native_parser(self) -> CallParser | None:
        """The parser that reads back the template's own calls, if the template also shows tools and results."""
        schema = {"type": "object", "properties": {"text": {"type": "string", "description": "Any text."}}}
        tool = {"type": "function", "function": {"name": "stand_in", "description": "A tool.", "parameters": schema}}
        call = {"type": "function", "function": {"name": "stand_in", "arguments": {"text": "1"}}}
        result = {"role": "tool", "content": "stand-in result"}
        episode: list[Message] = [_QUESTION, {"role": "assistant", "content": "", "tool_calls": [call]}, result]
        try:
            opening = self._apply_template([_QUESTION], [tool], prompt=True)
            rest = self._apply_template(episode, [tool], prompt=True).partition(_QUESTION["content"])[2]
        except UserError:
            return None
        if "stand_in" in opening and result["content"] in rest:
            for parse in (json_calls, element_calls):
                if list(parse(rest, [tool])) == [ToolCall("stand_in", {"text": "1"})]:
                    return parse
        return None


def _check_tools(tools: Sequence[Tool]) -> None:
    names = [tool.get("function", {}).get("name") for tool in tools]
    if not all(names) or len(set(names)) < len(names):
        raise UserError(f"Each tool needs a `function` with a `name` of its own, but the names are {names}.")


def _normalized(message: Message, thinking: bool) -> Message:
    """A checked message with string content. An assistant's reasoning is apart from it, or gone if thinking is off."""
    role, content = message.get("role"), message.get("content") or ""
    if not isinstance(role, str) or not isinstance(content, str):
        raise UserError(f"A message needs a string `role` and a string `content`, but got {message!r:.200}")
    if role != "assistant":
        return {**message, "content": content}
    for call in message.get("tool_calls") or ():
        function = call.get("function", {})
        if "name" not in function or not isinstance(function.get("arguments"), Mapping):
            raise UserError(f"A tool call needs a `function` with a `name` and a dict of `arguments`: {call!r:.200}")
    reasoning = message.get("reasoning_content")
    if not reasoning and content.lstrip().startswith(THINK_OPEN) and THINK_CLOSE in content:
        reasoning, _, content = content.lstrip().removeprefix(THINK_OPEN).rpartition(THINK_CLOSE)
        content = content.lstrip("\n")
    return {**message, "content": content, "reasoning_content": reasoning.strip("\n") if thinking and reasoning else ""}
