"""The model's own turns, out of an episode that another trainer played and hands over in one piece.

Tool text lies between those turns. It holds the very phrases that are penalised, and may spell out the end of a turn,
so it is never searched for a boundary: it is stepped over, by what the chat template is known to put around it.
"""

import dataclasses
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from jaxrl_select.chat.template import ChatFormat
from jaxrl_select.chat.types import Turn
from jaxrl_select.errors import UserError
from jaxrl_select.tasks.protocol import Task

_STAND_IN = "stand-in result"


class EpisodeReader:
    """Reads a task's episodes: one turn, or two with one round of tool results between them.

    Args:
        tokenizer: The policy's, or its hub name or folder.
        thinking: The `enable_thinking` with which the trainer applies the chat template.
    """

    def __init__(self, task: Task, tokenizer: Any, thinking: bool):
        self._task, self._tokenizer = task, _loaded(tokenizer)
        # Qwen's generation configs also stop at the token that pads.
        self._chat = ChatFormat(self._tokenizer, task.tools, thinking=thinking, eos_ids=[self._tokenizer.pad_token_id])
        self._stop = self._chat.stop_ids[0]

    def from_ids(self, example: Any, ids: Sequence[int]) -> list[Turn]:
        """From the token ids of all that follows the prompt."""
        ids = [int(id_) for id_ in ids]
        stops = [end for end, id_ in enumerate(ids[:-1], start=1) if id_ in self._chat.stop_ids]
        opening, header = self._ids_around_results() if stops else ([], [])
        end = next((end for end in stops if ids[end : end + len(opening)] == opening), None)
        if end is None:
            return [self._chat.read(ids)]
        # The model stops at an end of turn, so the last one before the end closes the tool's message.
        start = max((start for start in stops if ids[start - 1] == self._stop), default=end)
        if ids[start : start + len(header)] != header:
            raise UserError(
                f"the turn after the tool's result does not begin with {self._chat.spell(header)!r}: "
                "give the reward the policy's tokenizer, and as `thinking` the trainer's enable_thinking"
            )
        return self._played(example, self._chat.read(ids[:end]), self._chat.read(ids[start + len(header) :]))

    def from_text(self, example: Any, text: str, limit: int, result: str | None, turns: int | None) -> list[Turn]:
        """From those ids decoded without special tokens, which leaves no mark where a turn ends.

        Args:
            limit: The most ids there could have been. A turn that reaches it was cut off.
            result: What the tool gives for a good call. None for a task without one.
            turns: How many the model took, if the trainer says.
        """
        if result is None or turns == 1:
            return [self._turn(text, limit)]
        opening = self._without_specials(self._as_given(_STAND_IN)).partition(_STAND_IN)[0]
        given = self._as_given(result)
        first, found, second = text.partition(self._without_specials(given))
        other = ""
        if not (found and turns == 2):
            # Any other result ends the turn before it: an error's message, or the answer to a second search.
            (first, other, _), second = first.partition(opening), second.partition(opening)[0]
        turn = self._turn(first, limit)
        if found:
            return self._played(example, turn, self._turn(second, limit - turn.generated_tokens - len(given)))
        if not other:
            return [turn]
        turn = dataclasses.replace(turn, calls=turn.calls[:1])  # the only one that was run
        if self._task.respond(example, [turn]):
            raise UserError(
                "the model searched, but the whole context does not follow. Check that max_tool_response_length is "
                "above the context's length, max_parallel_calls is 1, and `thinking` is the trainer's enable_thinking"
            )
        return [turn]

    def _played(self, example: Any, first: Turn, second: Turn) -> list[Turn]:
        """Other trainers answer a bad call and go on, where the task ends the episode."""
        return [first, second] if self._task.respond(example, [first]) else [first]

    def _turn(self, text: str, room: int) -> Turn:
        ids = self._encode(text)
        return self._chat.read([*ids, self._stop] if len(ids) < room else ids)

    def _ids_around_results(self) -> tuple[list[int], list[int]]:
        """The ids that open a tool's message, up to a control token, and those between its end and the next turn."""
        ids = self._around(_STAND_IN)
        plain = len(list(takewhile(lambda id_: id_ not in self._chat.control_ids, ids)))
        return ids[: plain + 1], list(takewhile(lambda id_: id_ != self._stop, ids[::-1]))[::-1]

    def _around(self, result: str) -> list[int]:
        return self._chat.follow([self._stop], [{"role": "tool", "content": result}])

    def _as_given(self, result: str) -> list[int]:
        """Other trainers take a control token's spelling in a document for the token."""
        return self._encode(self._chat.spell(self._around(result)))

    def _without_specials(self, ids: Sequence[int]) -> str:
        return self._tokenizer.decode(ids, skip_special_tokens=True)

    def _encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False, verbose=False)


def _loaded(tokenizer: Any) -> Any:
    if not isinstance(tokenizer, str | Path):
        return getattr(tokenizer, "tokenizer", tokenizer)  # a processor holds one
    from transformers import AutoTokenizer  # slow to import

    try:
        return AutoTokenizer.from_pretrained(tokenizer, trust_remote_code=False)
    except Exception as error:  # the tokenizers library raises plain Exception
        raise UserError(f"the tokenizer of {tokenizer} does not load: {' '.join(str(error).split())}") from error
