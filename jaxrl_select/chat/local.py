"""Episodes of any number of turns, played by a local model. Sampled ids are kept as they are, never re-encoded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from jaxrl_select.chat.types import Message, Turn
from jaxrl_select.engine.sampler import Completion, Request, Sampler
from jaxrl_select.model.heads import Sampling

_WAVE = 4  # episodes in play for each slot: enough to keep slots busy, few enough for their turns to stay cached


class Format(Protocol):
    """The part of `ChatFormat` that an episode needs."""

    stop_ids: tuple[int, ...]

    def open(self, messages: Sequence[Message]) -> list[int]: ...
    def read(self, ids: Sequence[int]) -> Turn: ...
    def follow(self, turn_ids: Sequence[int], messages: Sequence[Message]) -> list[int]: ...


class Environment(Protocol):
    """The part of a task that speaks to the model."""

    def opening(self, example: Any) -> Sequence[Message]: ...
    def respond(self, example: Any, turns: Sequence[Turn]) -> Sequence[Message]: ...


@dataclass
class Episode:
    """One conversation, up to the model's last token.

    Attributes:
        sampled: For each of `tokens`, whether the model wrote it.
        logprobs: For each sampled token, the log-probability with which it was drawn.
        out_of_tokens: Whether a limit ended the episode, and not the model or the task.
    """

    tokens: list[int] = field(default_factory=list)
    sampled: list[bool] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    transcript: list[Message] = field(default_factory=list)
    out_of_tokens: bool = False

    def hear(self, ids: Sequence[int], messages: Sequence[Message]) -> None:
        self.tokens += ids
        self.sampled += [False] * len(ids)
        self.transcript += messages

    def say(self, completion: Completion, turn: Turn) -> None:
        self.tokens += completion.tokens
        self.sampled += [True] * len(completion.tokens)
        self.logprobs += completion.logprobs
        self.turns.append(turn)
        self.transcript.append({"role": "assistant", "content": turn.text})


_Playing = tuple[Any, tuple[int, ...], Episode]
"""An example, a seed and their episode."""


@dataclass(frozen=True)
class Player:
    """Plays a task's episodes.

    Attributes:
        max_reply_tokens: How much the model may write over all its turns. Tool text does not count.
        max_turn_tokens: How much of that it may spend on one turn, if less.
    """

    chat: Format
    task: Environment
    max_reply_tokens: int
    max_turn_tokens: int | None = None

    def play(
        self,
        sampler: Sampler,
        examples: Sequence[Any],
        seeds: Sequence[tuple[int, ...]],
        sampling: Sampling,
        n: int = 1,
        on_end: Callable[[Any, Episode], None] = lambda example, episode: None,
    ) -> list[list[Episode]]:
        """`n` episodes of each example. Their draws depend on the example's seed, and on nothing played beside it.

        `on_end` hears of each episode as it ends, while the others go on.
        """
        wave = max(1, _WAVE * sampler.slots // n)
        groups = []
        for first in range(0, len(examples), wave):
            playing = []
            for example, seed in zip(examples[first : first + wave], seeds[first : first + wave], strict=True):
                messages = self.task.opening(example)
                ids = self.chat.open(messages)
                groups.append([Episode() for _ in range(n)])
                for i, episode in enumerate(groups[-1]):
                    episode.hear(ids, messages)
                    playing.append((example, (*seed, i), episode))
            while playing:
                playing = self._take_turns(sampler, playing, sampling, on_end)
        return groups

    def _take_turns(
        self, sampler: Sampler, playing: list[_Playing], sampling: Sampling, on_end: Callable[[Any, Episode], None]
    ) -> list[_Playing]:
        """Returns the episodes that go on."""
        positions, going_on = sampler.config.max_positions, []

        def hear(index: int, completion: Completion) -> None:
            example, _, episode = playing[index]
            if self._goes_on(example, episode, completion, positions):
                going_on.append(index)
            else:
                on_end(example, episode)

        # A prompt that leaves no room still asks for a token, so that the sampler refuses it by its length.
        requests = [Request(e.tokens, max(1, self._room(e, positions)), (*s, len(e.turns))) for _, s, e in playing]
        sampler.generate(requests, sampling, self.chat.stop_ids, hear)
        return [playing[index] for index in sorted(going_on)]

    def _goes_on(self, example: Any, episode: Episode, completion: Completion, positions: int) -> bool:
        """Adds a turn to the episode, and the task's response if there is one, and room after it."""
        episode.say(completion, self.chat.read(completion.tokens))
        if not (messages := self.task.respond(example, tuple(episode.turns))):
            episode.out_of_tokens = not episode.turns[-1].finished
            return False
        ids = self.chat.follow(completion.tokens, messages)
        episode.out_of_tokens = self._room(episode, positions - len(ids)) < 1
        if not episode.out_of_tokens:
            episode.hear(ids, messages)
        return not episode.out_of_tokens

    def _room(self, episode: Episode, positions: int) -> int:
        unspent = self.max_reply_tokens - len(episode.logprobs)
        return min(unspent, self.max_turn_tokens or unspent, positions - len(episode.tokens))
