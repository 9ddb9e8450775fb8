"""Token ids in, token ids out: continuous batching over shared prompts."""

import collections
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_select import sharding
from jaxrl_select.engine import decoding, packing
from jaxrl_select.engine.prefixes import Prefix, PrefixCache, find_forks, find_trunks
from jaxrl_select.engine.scheduler import Admission, Scheduler
from jaxrl_select.engine.settings import EngineSettings, bucket, token_array
from jaxrl_select.errors import UserError
from jaxrl_select.model.config import ModelConfig
from jaxrl_select.model.heads import Sampling
from jaxrl_select.model.params import Params, for_decoding
from jaxrl_select.model.state import KeyValues, Seating, empty_state, pinned

_LANES_A_CACHE = 2  # the prompts being decoded may take this many times the cache's memory


@dataclass(frozen=True)
class Request:
    """One completion to sample.

    Attributes:
        seed: Non-negative integers, as many as name it. Its random draws depend on these alone.
        allowed: If not empty, the only ids that may be drawn. Log-probabilities are then among those.
        forks: Lengths of the prompt from which later calls will branch. Forks within one call are found unaided.
    """

    prompt: Sequence[int]
    max_new_tokens: int
    seed: tuple[int, ...] = ()
    allowed: Sequence[int] = ()
    forks: Sequence[int] = ()


@dataclass
class Completion:
    """Sampled ids, a final stop token included, and the log-probability with which each was drawn."""

    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)


class Sampler:
    """Samples from one set of weights. Make a new one after an update: its cache then cannot be stale.

    Attributes:
        cache: The states of prompts and completions, from which a later turn continues.
        steps: How many decoding steps it has run.
    """

    def __init__(self, config: ModelConfig, params: Params, settings: EngineSettings):
        self.config, self.settings, self.mesh = config, settings, sharding.mesh_of(params)
        with jax.set_mesh(self.mesh):
            self.params = for_decoding(config, params)
            self.cache = PrefixCache(config, self.params, settings)
        self.slots = settings.slots * sharding.ways(self.mesh, "batch")
        self.steps = 0

    def generate(
        self,
        requests: Sequence[Request],
        sampling: Sampling,
        stop_ids: Iterable[int],
        on_done: Callable[[int, Completion], None] = lambda index, completion: None,
    ) -> list[Completion]:
        """A completion for each request. `on_done` hears of each as it ends, while the others go on."""
        if not requests:
            return []
        for request in requests:
            if not isinstance(request.max_new_tokens, int | np.integer) or request.max_new_tokens < 1:
                raise UserError(f"max_new_tokens must be an integer of at least 1, not {request.max_new_tokens!r}")
            if len(request.allowed):
                token_array(self.config, request.allowed, "the list of allowed ids")
        with jax.set_mesh(self.mesh):
            return _Generation(self, requests, decoding.Rule(sampling, tuple(sorted(set(stop_ids))))).run(on_done)


class _Generation:
    """The buffers and bookkeeping of one `generate` call.

    A prompt's last token is left to the first decoding step, so the cache needs states alone and no logits.
    A lane holds a trunk: a whole stem, or the long beginning of several, whose tails then go into their slots.
    """

    def __init__(self, sampler: Sampler, requests: Sequence[Request], rule: decoding.Rule):
        self.sampler, self.requests, self.rule = sampler, requests, rule
        config = sampler.config
        prompts = [token_array(config, r.prompt, f"prompt {i}", r.max_new_tokens) for i, r in enumerate(requests)]
        stems = [prompt[:-1].tobytes() for prompt in prompts]
        number = {stem: i for i, stem in enumerate(sorted(set(stems)))}
        self.stems = [np.frombuffer(stem, np.int32) for stem in number]
        self.forks = find_forks(self.stems)
        for request, stem in zip(requests, stems, strict=True):
            asked = (at for at in request.forks if at < len(request.prompt))
            self.forks[number[stem]] = sorted({*self.forks[number[stem]], *asked})
        self.completions = [Completion() for _ in requests]
        self.stem_of = [number[stem] for stem in stems]
        copies = collections.Counter(stems)
        trunks = find_trunks(self.stems, [copies[stem] for stem in number])
        self.tails = [len(self.stems[i]) - trunks[i][1] for i in self.stem_of]  # by request

        self.ways = sharding.ways(sampler.mesh, "batch")
        self.lane_length = max(packing.past_length(max(n for _, n in trunks), sampler.settings.pad_tokens), 1)
        self.lanes: list[Any] = [m if isinstance(m, KeyValues) else None for m in empty_state(config, self.ways)]
        # A burst compiles the whole model for each shape, and runs where an idle slot costs next to nothing.
        wanted = sampler.slots if sampler.settings.burst > 1 else bucket(len(requests), 8 * self.ways)
        self.seats = min(sampler.slots, wanted, bucket(-(-len(requests) // len(set(trunks))), 1, per_octave=1))
        most_lanes = self._most_lanes()
        self.slots = min(sampler.slots, wanted, most_lanes * self.seats)
        queue = [(request, trunks[i][0]) for request, i in sorted(enumerate(self.stem_of), key=lambda item: item[1])]
        self.scheduler = Scheduler(queue, self.slots, self.seats, most_lanes)

        self.prefixes: dict[int, Prefix] = {}  # by slot
        self.keys = np.zeros((self.slots, 2), np.uint32)
        choices = max(len(request.allowed) for request in requests)
        self.allowed = np.zeros((self.slots, choices and bucket(choices, 4, per_octave=1)), np.int32)
        self.own = empty_state(config, self.slots)
        self.room = self.lane_count = 0

    def run(self, on_done: Callable[[int, Completion], None]) -> list[Completion]:
        sampler, steps = self.sampler, self.sampler.settings.burst
        while self.scheduler:
            admitted = self.scheduler.admit()
            self._grow(steps)
            self._seat(admitted)
            self.own, drawn = decoding.advance(
                sampler.config, self.rule, steps, sampler.params, self._slots(), self.lanes, self.own
            )
            sampler.steps += steps
            for index in self._collect(*jax.device_get(drawn)):
                on_done(index, self.completions[index])
        return self.completions

    def _most_lanes(self) -> int:
        """Long prompts run fewer at a time. A power of two for each device, as the buffers grow."""
        token = sum(a.shape[1] * a.shape[3] * a.dtype.itemsize for a in jax.tree.leaves(self.lanes))
        fitting = int(_LANES_A_CACHE * self.sampler.settings.cache_gib * 2**30) // max(token * self.lane_length, 1)
        return self.ways << max(fitting.bit_length() - 1, 0)

    def _grow(self, steps: int) -> None:
        """Buffers follow what is filled, since attention reads all of them."""
        running = [admission.request for admission in self.scheduler.running.values()]
        longest = max(self.tails[request] + len(self.completions[request].tokens) for request in running)
        if longest + steps > self.room:
            self.room = bucket(longest + steps, self.sampler.settings.pad_tokens, per_octave=1)
            self.own = [_enlarge(m, self.slots, self.room) if isinstance(m, KeyValues) else m for m in self.own]
        if len(self.scheduler.lanes) > self.lane_count:
            self.lane_count = bucket(len(self.scheduler.lanes), self.ways, per_octave=1)
            self.lanes = [m and _enlarge(m, self.lane_count, self.lane_length) for m in self.lanes]

    def _seat(self, admitted: Sequence[Admission]) -> None:
        cache, wanted = self.sampler.cache, sorted({self.stem_of[admission.request] for admission in admitted})
        if any(self.stems[i] not in cache for i in wanted):
            # Slots free up one by one. Reading the next few prompts now lets them share a pass over the weights.
            wanted += range(wanted[-1] + 1, min(wanted[-1] + 1 + self.slots // self.seats // 2, len(self.stems)))
        filled = cache.fill([self.stems[i] for i in wanted], [self.forks[i] for i in wanted])
        for admission in admitted:
            prefix = self.prefixes[admission.slot] = filled[wanted.index(self.stem_of[admission.request])]
            tail = self.tails[admission.request]
            seed, allowed = self.requests[admission.request].seed, self.requests[admission.request].allowed
            self.allowed[admission.slot] = np.resize(allowed, self.allowed.shape[1]) if len(allowed) else -1
            # With the length first, (1,) and (1, 0) differ.
            self.keys[admission.slot] = np.random.SeedSequence((len(seed), *seed)).generate_state(2)
            for layer, lanes in enumerate(self.lanes):
                if lanes is None:  # a recurrent state cannot be shared: each slot forks its own
                    self.own[layer] = prefix.write(layer, self.own[layer], admission.slot)
                    continue
                if admission.opens_lane:
                    self.lanes[layer] = prefix.write(layer, lanes, admission.lane)
                if tail:
                    self.own[layer] = prefix.write(layer, self.own[layer], admission.slot, prefix.length - tail)

    def _slots(self) -> decoding.Slots:
        tokens, limit, seat, length, tail = np.zeros((5, self.slots), np.int32)
        seated, prompt_length = np.zeros((self.lane_count, self.seats), np.int32), np.zeros(self.lane_count, np.int32)
        for slot, admission in self.scheduler.running.items():
            request, written = self.requests[admission.request], self.completions[admission.request].tokens
            tokens[slot], limit[slot] = (written or request.prompt)[-1], request.max_new_tokens
            tail[slot] = self.tails[admission.request]
            seat[slot], length[slot] = admission.lane * self.seats + admission.seat, tail[slot] + len(written)
            seated[admission.lane, admission.seat] = slot
            prompt_length[admission.lane] = self.prefixes[slot].length - tail[slot]
        arrays = tokens[:, None], self.keys, limit, seat, seated, prompt_length, length, limit > 0, tail
        placed, allowed = sharding.place(
            (arrays, self.allowed if self.allowed.size else None), self.sampler.mesh, "batch"
        )
        return decoding.Slots(placed[0], placed[1], placed[2], Seating(*placed[3:-1]), allowed, placed[-1])

    def _collect(self, tokens: np.ndarray, logprobs: np.ndarray) -> list[int]:
        """Returns the requests that have ended."""
        ended = []
        if not np.isfinite(logprobs[tokens >= 0]).all():
            raise UserError("the model's logits are not finite; its weights are damaged or training has diverged")
        for slot, admission in list(self.scheduler.running.items()):
            request, completion = self.requests[admission.request], self.completions[admission.request]
            drawn = tokens[:, slot] >= 0
            completion.tokens += tokens[drawn, slot].tolist()
            completion.logprobs += logprobs[drawn, slot].tolist()
            if completion.tokens[-1] in self.rule.stop_ids or len(completion.tokens) == request.max_new_tokens:
                span = np.array([request.prompt[-1], *completion.tokens[:-1]], np.int32)
                self.sampler.cache.keep(self.prefixes.pop(slot), span, self.own, slot, self.tails[admission.request])
                self.scheduler.release(slot)
                ended.append(admission.request)
        return ended


@functools.partial(jax.jit, static_argnums=(1, 2))
def _enlarge(memory: KeyValues, rows: int, tokens: int) -> Any:
    padding = ((0, rows - memory.keys.shape[0]), (0, 0), (0, tokens - memory.keys.shape[2]), (0, 0))
    return pinned(jax.tree.map(lambda a: jnp.pad(a, padding), memory))
