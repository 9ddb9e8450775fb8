"""The published Qwen configs, traced with no memory behind their weights."""

import functools
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_select import sharding
from jaxrl_select.engine import packing
from jaxrl_select.model import decoder, heads, huggingface, params
from jaxrl_select.model.state import KeyValues, Seating, empty_state
from jaxrl_select.train.losses import cross_entropy

pytestmark = pytest.mark.slow

PARAMETERS = {"Qwen3.5-4B": 4_205_751_296, "Qwen3-4B": 4_022_468_096, "Qwen3-8B": 8_190_735_360}
ROWS, LENGTH, PAST, SLOTS = 4, 1024, 256, 8


@pytest.fixture(params=PARAMETERS)
def name(request):
    return request.param


@pytest.fixture
def config(real_data, name):
    return huggingface.read_config(real_data / "qwen" / name, "bfloat16")


@pytest.fixture
def weights(config):
    mesh = sharding.make_mesh(2, 2, 2)
    with jax.set_mesh(mesh):
        yield params.abstract(config, mesh)


def abstract_state(config, rows, capacity):
    return jax.eval_shape(lambda: empty_state(config, rows, capacity))


def layout(tree):
    return jax.tree.map(lambda a: (a.shape, a.dtype), tree)


def test_the_parameter_count_is_that_of_the_published_language_model(name, weights):
    assert sum(weight.size for weight in jax.tree.leaves(weights)) == PARAMETERS[name]


def test_every_weight_has_the_name_and_shape_that_transformers_gives_it(real_data, name, config, weights):
    torch = pytest.importorskip("torch")
    from transformers import AutoConfig, AutoModelForCausalLM

    with torch.device("meta"):
        reference = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(real_data / "qwen" / name))
    shapes = {key: tuple(weight.shape) for key, weight in reference.named_parameters()}
    names = jax.tree.leaves(huggingface.tensor_names(config, shapes))
    assert dict(zip(names, (weight.shape for weight in jax.tree.leaves(weights)), strict=True)) == shapes


def test_the_forward_pass_and_its_gradient_trace_in_bfloat16_on_a_mesh(config, weights):
    segments = packing.unforked([np.zeros(LENGTH, np.int32)] * ROWS, [PAST] * ROWS, LENGTH)

    def loss(weights, past):
        hidden, own = decoder.forward(config, weights, segments, past)
        value, _ = cross_entropy(config, weights, hidden, {"target": segments.tokens, "mask": segments.real})
        return value, (hidden, own)

    differentiate = jax.value_and_grad(loss, has_aux=True)
    (value, (hidden, own)), grads = jax.eval_shape(differentiate, weights, abstract_state(config, ROWS, PAST))
    assert layout(value) == ((), np.float32)
    assert layout(hidden) == ((ROWS, LENGTH, config.hidden_size), jnp.bfloat16)
    assert layout(own) == layout(abstract_state(config, ROWS, LENGTH))
    assert layout(grads) == layout(weights)


def test_a_decoding_step_traces_in_bfloat16_on_a_mesh(config, weights):
    slots = np.arange(SLOTS, dtype=np.int32)
    seating = Seating(slots, slots.reshape(ROWS, -1), np.full(ROWS, PAST, np.int32), 0 * slots, slots >= 0)
    lanes = [memory if isinstance(memory, KeyValues) else None for memory in abstract_state(config, ROWS, PAST)]
    own = abstract_state(config, SLOTS, 64)
    hidden, after = jax.eval_shape(
        functools.partial(decoder.step, config), weights, slots[:, None], seating, lanes, own
    )
    logits = jax.eval_shape(functools.partial(heads.logits, config), weights, hidden)
    assert layout(logits) == ((SLOTS, 1, config.vocab_size), np.float32)
    assert layout(after) == layout(own)


@pytest.mark.parametrize("name", ["Qwen3.5-4B"])
def test_every_tensor_of_qwen3_5_is_a_parameter_or_in_the_vision_tower_or_the_mtp_head(real_data, name, config):
    stored = dict.fromkeys((real_data / "qwen" / name / "tensor_names.derived.txt").read_text().split())
    used = jax.tree.leaves(huggingface.tensor_names(config, stored))
    carried = [key for key in stored if key.startswith(("model.visual.", "mtp."))]
    assert sorted(used + carried) == sorted(stored)
    assert carried == list(filter(huggingface.is_frozen, stored))


@pytest.mark.parametrize("name", ["Qwen3-4B"])
def test_every_tensor_and_byte_of_qwen3_is_a_parameter(real_data, name, config):
    index = json.loads((real_data / "qwen" / name / "model.safetensors.index.json").read_text())
    assert sorted(jax.tree.leaves(huggingface.tensor_names(config, index["weight_map"]))) == sorted(index["weight_map"])
    assert index["metadata"]["total_size"] == 2 * PARAMETERS[name]
