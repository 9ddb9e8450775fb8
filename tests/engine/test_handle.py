import json
import subprocess
import sys

import numpy as np
import pytest
from engine import unshared
from tiny import CONFIGS, tiny_model

import jaxrl_select
from jaxrl_select import sharding
from jaxrl_select.errors import UserError
from jaxrl_select.model import huggingface


@pytest.fixture
def model():
    return tiny_model("llama", slots=4, pack_tokens=64, head_tokens=32)


def test_a_folder_loads_scores_and_generates_without_a_tokenizer(tmp_path, model):
    (tmp_path / "config.json").write_text(json.dumps(CONFIGS["llama"]))
    huggingface.write_new(model.config, model.params, tmp_path)
    loaded = jaxrl_select.load(tmp_path, dtype="float32")
    np.testing.assert_allclose(loaded.logprobs([[4, 5, 6]])[0], unshared.logprobs(model, [4, 5, 6]), atol=1e-4)
    (group,) = loaded.generate([[4, 5, 6]], n=4, max_new_tokens=30, temperature=1.0, seed=0)
    assert [c.tokens for c in group] == [c.tokens for c in model.generate([[4, 5, 6]], 4, 30)[0]]


def test_logprobs_has_one_entry_fewer_than_each_sequence(model):
    found = model.logprobs([[5], (5, 6), np.array([5, 6, 7]), [9]])
    assert [array.shape for array in found] == [(0,), (1,), (2,), (0,)]
    assert [array.shape for array in model.logprobs([[5]])] == [(0,)]


def test_no_input_gives_no_output(model):
    assert model.logprobs([]) == model.generate([], n=3) == []


def test_generate_returns_n_completions_for_each_prompt_in_order(model):
    prompts = [[9, 8, 7], np.array([1]), [9, 8, 7]]
    found = model.generate(prompts, n=4, max_new_tokens=20)
    assert [len(group) for group in found] == [4, 4, 4]
    assert len({tuple(c.tokens) for group in found for c in group}) == 12
    for prompt, group in zip(prompts, found, strict=True):
        for done in group:
            np.testing.assert_allclose(
                done.logprobs, model.logprobs([[*prompt, *done.tokens]])[0][len(prompt) - 1 :], atol=1e-4
            )
    assert model.generate(prompts, n=4, max_new_tokens=20) == found
    assert model.generate(prompts, n=4, max_new_tokens=20, seed=1) != found


def test_generation_stops_at_the_config_s_end_of_text_unless_told_otherwise(model):
    (stopped,), (whole,) = (model.generate([[1]], n=32, max_new_tokens=30, stop_ids=ids) for ids in (None, ()))
    assert any(2 in c.tokens[:-1] for c in whole)
    assert [c.tokens for c in stopped] == [c.tokens[: [*c.tokens, 2].index(2) + 1] for c in whole]


@pytest.mark.parametrize("method", ["logprobs", "generate"])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ([1, 96], "1 has the token id 96"),
        ([-1, 1], "1 has the token id -1"),
        ([2**32 + 1], "1 has the token id 4294967297"),
        ([], "1 must be a non-empty list"),
        ([1.0, 2.5], "list of token ids"),
        ("some text", "list of token ids"),
        (7, "list of token ids"),
        ([[1, 2], [3]], "list of token ids"),
        ([1] * 4097, "the model has 4096"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_tokens_are_refused_before_anything_compiles(method, bad, message, compiled):
    model = tiny_model("qwen3")
    with pytest.raises(UserError, match=message):
        getattr(model, method)([[1, 2], bad], **({"n": 3} if method == "generate" else {}))
    assert not compiled


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "n must be"),
        ({"seed": -1}, "seed"),
        ({"max_new_tokens": 0}, "max_new_tokens"),
        ({"max_new_tokens": 2.5}, "max_new_tokens"),
        ({"max_new_tokens": 4095}, "needs 4097 positions"),
        ({"temperature": -1}, "temperature"),
        ({"top_p": 0}, "top_p"),
        ({"top_k": -1}, "top_k"),
    ],
    ids=str,
)
def test_bad_generation_options_are_refused(model, options, message):
    with pytest.raises(UserError, match=message):
        model.generate([[1, 2]], **options)


@pytest.mark.parametrize("name", ["pack_tokens", "head_tokens", "slots", "burst", "cache_gib"])
def test_engine_sizes_must_be_positive(name):
    with pytest.raises(UserError, match=name):
        tiny_model("llama", **{name: 0})


def test_one_mesh_axis_may_take_the_remaining_devices():
    assert dict(sharding.make_mesh(-1, 2, 2).shape) == {"data": 2, "fsdp": 2, "tensor": 2}


@pytest.mark.parametrize("sizes", [(16, 1, 1), (-1, 3, 1), (-1, -1, 1), (0, 1, 1), (-2, 1, 1)])
def test_a_mesh_that_does_not_fit_is_refused(sizes):
    with pytest.raises(UserError, match="does not fit 8 device"):
        sharding.make_mesh(*sizes)


def modules_after(code):
    command = [sys.executable, "-c", f"import sys\n{code}\nprint(*sys.modules)"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_importing_the_package_imports_no_jax():
    assert "jax" not in modules_after("import jaxrl_select")


def test_the_kernels_import_neither_grain_nor_ml_collections():
    modules = modules_after("""
import importlib, pkgutil
for name in ("model", "rl", "engine"):
    package = importlib.import_module(f"jaxrl_select.{name}")
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
""")
    assert "jaxrl_select.engine.sampler" in modules and not modules & {"grain", "ml_collections"}
