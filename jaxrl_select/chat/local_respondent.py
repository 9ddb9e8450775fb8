"""A local model as a `Respondent`."""

import functools
import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from jaxrl_select.chat.asking import Answer, Prompt, Usage
from jaxrl_select.chat.held import Draft, Draw, Scribe, Writing
from jaxrl_select.chat.template import ChatFormat
from jaxrl_select.engine.packing import common_length
from jaxrl_select.engine.sampler import Request, Sampler
from jaxrl_select.model.heads import Sampling

T = TypeVar("T")

ATTEMPTS = 3


@dataclass
class _Reply:
    """A reply being written. `draw` is what it waits for, and None once it is whole."""

    prompt: Prompt
    attempt: int
    opening: list[int]
    forks: list[int]
    draft: Draft
    writing: Writing
    draw: Draw | None
    draws: int = 0

    def request(self) -> Request:
        assert self.draw
        seed = (self.prompt.seed % 2**64, self.attempt, self.draws)
        return Request(self.opening + self.draft.ids, self.draw.limit, seed, self.draw.allowed, self.forks)

    def hear(self, ids: list[int]) -> None:
        self.draws += 1
        try:
            self.draw = self.writing.send(ids)
        except StopIteration:
            self.draw = None


class LocalRespondent:
    """One sampler serves every call, so a prefix that was read for one question is not read again for the next.

    Args:
        load: Gives the sampler and the chat format. It is called when the first prompt is asked.
        describe: Gives the `identity`.
        hold: Whether replies are held to their prompts' forms.
    """

    def __init__(
        self,
        load: Callable[[], tuple[Sampler, ChatFormat]],
        describe: Callable[[], Mapping[str, Any]],
        *,
        name: str,
        hold: bool = True,
    ):
        self._load, self._describe, self._name, self._hold = functools.cache(load), describe, name, hold
        self._waiting: list[tuple[Sequence[Prompt], list[Answer]]] = []
        # Many prompts fork off the same long text.
        self._opened = functools.lru_cache(64)(lambda messages: np.array(self._load()[1].open(json.loads(messages))))
        self.usage = Usage()

    @functools.cached_property
    def identity(self) -> Mapping[str, Any]:
        return self._describe()

    @property
    def sampler(self) -> Sampler:
        return self._load()[0]

    def cache_share(self, tokens: int) -> float:
        return self.sampler.cache.share(tokens)

    def start(self, prompts: Sequence[Prompt[T]]) -> Callable[[], list[Answer[T]]]:
        answers: list[Answer[T]] = []
        self._waiting.append((prompts, answers))

        def wait() -> list[Answer[T]]:
            found = iter(self.ask([prompt for asked, _ in self._waiting for prompt in asked]))
            for asked, place in self._waiting:
                place += itertools.islice(found, len(asked))
            self._waiting = []
            return answers

        return wait

    def ask(self, prompts: Sequence[Prompt[T]]) -> list[Answer[T]]:
        answers: list[Answer[T]] = [Answer(None)] * len(prompts)
        pending = list(range(len(prompts)))
        for attempt in range(ATTEMPTS):
            replies = {}
            for i in pending:
                try:
                    replies[i] = self._begin(prompts[i], attempt)
                except ValueError as error:
                    answers[i] = answers[i] if attempt else Answer(None, failure=f"too long: {error}")
            self._write(list(replies.values()))
            for i, reply in replies.items():
                answers[i] = self._read(reply)
            pending = [i for i in replies if answers[i].failure]
        return answers

    @functools.cached_property
    def _scribe(self) -> Scribe:
        return Scribe(self._load()[1], self.sampler.config.vocab_size)

    def _begin(self, prompt: Prompt, attempt: int) -> _Reply:
        opening, positions = self._load()[1].open(prompt.after(attempt)), self.sampler.config.max_positions
        if len(opening) >= positions:
            raise ValueError(f"the prompt has {len(opening)} tokens, and the model {positions} positions")
        draft = Draft(min(prompt.max_tokens, positions - len(opening)))
        writing = self._scribe.held(draft, prompt.form) if prompt.form and self._hold else self._scribe.free(draft)
        forks = [common_length(np.array(opening), self._cut(prompt, at)) for at in prompt.forks]
        return _Reply(prompt, attempt, opening, forks, draft, writing, next(writing, None))

    def _cut(self, prompt: Prompt, at: int) -> np.ndarray:
        """The ids of a prompt whose last message ends at that offset."""
        *earlier, last = prompt.messages
        return self._opened(json.dumps([*earlier, {**last, "content": last["content"][:at]}]))

    def _write(self, replies: Sequence[_Reply]) -> None:
        while waiting := [(reply, reply.draw) for reply in replies if reply.draw]:
            # One call has one rule. Single choices go first, so that longer draws are all sampled together.
            first, wanted = min(waiting, key=lambda each: each[1].limit > 1)
            temperature, stop_ids = first.prompt.temperature, wanted.stop_ids
            batch = [r for r, draw in waiting if (r.prompt.temperature, draw.stop_ids) == (temperature, stop_ids)]
            completions = self.sampler.generate([r.request() for r in batch], Sampling(temperature), stop_ids)
            for reply, completion in zip(batch, completions, strict=True):
                reply.hear(completion.tokens)

    def _read(self, reply: _Reply) -> Answer:
        self.usage.requests += 1
        self.usage.prompt_tokens += len(reply.opening)
        self.usage.completion_tokens += len(reply.draft.ids)
        text = self._load()[1].read(reply.draft.ids).text
        return reply.prompt.read(text, len(reply.draft.ids), reply.draft.finished, self._name, closed=self._hold)
