"""The compiled part of sampling: every slot runs its last token, draws the next, and notices when it is done."""

import functools
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
from flax import struct

from jaxrl_select.model import decoder, heads
from jaxrl_select.model.config import ModelConfig
from jaxrl_select.model.params import Params
from jaxrl_select.model.state import KeyValues, Seating, State
from jaxrl_select.sharding import constrain


@dataclass(frozen=True)
class Rule:
    sampling: heads.Sampling
    stop_ids: tuple[int, ...]


@struct.dataclass
class Slots:
    """For each of S slots: its last token [S, 1], its request's random key [S, 2] and token limit [S], its seat.

    `allowed` [S, K] has the ids that a slot may draw, or -1 throughout for any. It is None where no slot is held.
    `tail` [S] counts the tokens at the start of a slot's own state that belong to its prompt.
    """

    tokens: jax.Array
    keys: jax.Array
    limit: jax.Array
    seating: Seating
    allowed: jax.Array | None = None
    tail: jax.Array | int = 0


Drawn = tuple[jax.Array, jax.Array]
"""Tokens, -1 where a slot was idle, and their log-probabilities."""


def advance(
    config: ModelConfig, rule: Rule, steps: int, params: Params, slots: Slots, lanes: list[KeyValues | None], own: State
) -> tuple[State, Drawn]:
    """Decodes `steps` tokens a slot, giving arrays of [steps, S]. `own` is donated.

    One step runs layer by layer, which suits a CPU: calls are cheap beside its arithmetic, and compiling is not.
    """
    if steps > 1:
        return burst(config, rule, steps, params, slots, lanes, own)
    (_, own), drawn = _step(config, rule, params, lanes, (slots, own))
    return own, drawn


@functools.partial(jax.jit, static_argnums=(0, 1, 2), donate_argnames="own")
def burst(
    config: ModelConfig, rule: Rule, steps: int, params: Params, slots: Slots, lanes: list[KeyValues | None], own: State
) -> tuple[State, Drawn]:
    """`advance` as one program, so that an accelerator does not wait for the host between layers or tokens."""
    (_, own), drawn = jax.lax.scan(lambda c, _: _step(config, rule, params, lanes, c), (slots, own), length=steps)
    return own, jax.tree.map(lambda a: constrain(a[:, 0]), drawn)


def _step(
    config: ModelConfig, rule: Rule, params: Params, lanes: list[KeyValues | None], carry: tuple[Slots, State]
) -> tuple[tuple[Slots, State], Drawn]:
    slots, own = carry
    hidden, own = decoder.step(config, params, slots.tokens, slots.seating, lanes, own)
    slots, drawn = _choose(config, rule, heads.head_weights(params), hidden, slots)
    return (slots, own), drawn


@functools.partial(jax.jit, static_argnums=(0, 1))
def _choose(config: ModelConfig, rule: Rule, params: Params, hidden: jax.Array, slots: Slots) -> tuple[Slots, Drawn]:
    seating, logits = slots.seating, heads.logits(config, params, hidden)[:, 0]
    written = seating.length - slots.tail
    if slots.allowed is not None:
        listed = (slots.allowed[..., None] == jnp.arange(logits.shape[-1])).any(axis=1)
        logits = jnp.where(listed | (slots.allowed[:, :1] < 0), logits, -jnp.inf)
    policy = heads.log_policy(logits, rule.sampling)
    if rule.sampling.temperature == 0:
        tokens = jnp.argmax(policy, axis=-1)
    else:
        # The key depends on the request and the token's place in it, and on nothing about the schedule.
        keys = jax.vmap(jax.random.fold_in)(jax.random.wrap_key_data(slots.keys, impl="threefry2x32"), written)
        tokens = jax.vmap(heads.draw)(policy, keys)
    drawn = constrain(jnp.where(seating.active, tokens, -1)[None]), constrain(heads.pick(policy, tokens)[None])
    length = seating.length + seating.active
    active = seating.active & (written + 1 < slots.limit) & ~jnp.isin(tokens, jnp.array(rule.stop_ids, jnp.int32))
    return replace(slots, tokens=tokens[:, None], seating=replace(seating, length=length, active=active)), drawn
