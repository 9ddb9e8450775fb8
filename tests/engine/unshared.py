"""The slow, obvious reference: each sequence runs alone, padded to one length so that it compiles once."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_select.model import decoder, heads
from jaxrl_select.model.state import BLOCK, Segments, empty_state

LENGTH = 256


def _log_softmax(config, params, tokens):
    blocks = LENGTH // BLOCK
    segments = Segments(
        tokens=tokens[None],
        positions=jnp.arange(LENGTH)[None],
        ends=jnp.full((1, LENGTH), LENGTH),
        real=jnp.ones((1, LENGTH), bool),
        start=jnp.zeros(1, int),
        parents=jnp.arange(blocks)[None] - 1,
        reads=jnp.zeros((1, blocks), int),
        writes=jnp.zeros((1, blocks), int),
        registers=1,
    )
    hidden, _ = decoder.forward(config, params, segments, empty_state(config, 1))
    return jax.nn.log_softmax(heads.logits(config, params, hidden)[0])


@functools.partial(jax.jit, static_argnums=0)
@functools.partial(jax.grad, argnums=1, has_aux=True)
def _run(config, params, tokens, weights):
    table = _log_softmax(config, params, tokens)
    return jnp.sum(weights * table[jnp.arange(LENGTH), jnp.roll(tokens, -1)]), table


def _padded(values, dtype):
    return np.pad(np.asarray(values, dtype), (0, LENGTH - len(values)))


def distributions(model, tokens):
    """Log-probabilities [len(tokens), vocab] of what follows each token."""
    _, table = _run(model.config, model.params, _padded(tokens, np.int32), np.zeros(LENGTH, np.float32))
    return np.asarray(table)[: len(tokens)]


def logprobs(model, tokens):
    return distributions(model, tokens)[np.arange(len(tokens) - 1), np.asarray(tokens[1:], int)]


def gradient(model, readouts):
    """The value and gradient of the sum of `weight` times the log-probability of `target`."""
    value, total = 0.0, jax.tree.map(lambda x: np.zeros(x.shape), model.params)
    for readout in readouts:
        weights = np.zeros(LENGTH, np.float32)
        weights[readout.positions] = readout.data["weight"]
        grads, table = _run(model.config, model.params, _padded(readout.tokens, np.int32), weights)
        value += float(np.asarray(table)[readout.positions, readout.data["target"]] @ readout.data["weight"])
        total = jax.tree.map(np.add, total, jax.device_get(grads))
    return value, total
