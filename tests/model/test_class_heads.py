"""A classifier's folder: its heads in a file of their own, and perhaps fewer layers than its source."""

import json

import jax
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from tiny import CONFIGS, tiny_model

import jaxrl_select
from jaxrl_select.errors import UserError
from jaxrl_select.model import class_heads, huggingface
from jaxrl_select.model.params import CLASS_BIAS, CLASS_WEIGHT

ROWS = {CLASS_WEIGHT: np.arange(64, dtype=np.float32).reshape(2, 32), CLASS_BIAS: np.array([0.1, 0.2], np.float32)}


@pytest.fixture
def model(tmp_path):
    source = tiny_model("hybrid")
    huggingface.write_new(source.config, source.params, tmp_path)
    (tmp_path / "config.json").write_text(json.dumps(CONFIGS["hybrid"]))
    model = jaxrl_select.load(tmp_path).with_classes(["yes", "no"])
    model.params = class_heads.attach(model.config, model.params, ROWS)
    return model


@pytest.mark.parametrize("layers", [1, 2])
def test_a_classifier_loads_as_it_was_exported(model, tmp_path, layers):
    model = model.first_layers(layers)
    model.export(tmp_path / "out")
    loaded = jaxrl_select.load(tmp_path / "out")
    assert loaded.config == model.config
    jax.tree.map(np.testing.assert_array_equal, loaded.params, model.params)
    assert not ROWS.keys() & load_file(tmp_path / "out/model.safetensors").keys()

    loaded.with_classes(()).export(tmp_path / "plain")
    assert not (tmp_path / "plain" / class_heads.FILE).exists()


def test_logits_keep_their_rows_by_name(model):
    np.testing.assert_allclose(model.with_classes(["new", "no"]).params["head"][CLASS_BIAS], [0, 0.2])


@pytest.mark.parametrize(
    ("rows", "metadata", "message"),
    [
        (ROWS, {"format_version": "2"}, "format version 2"),
        (ROWS, {"format_version": "1"}, "damaged"),
        (ROWS, {"format_version": "1", "classes": '["one"]'}, r"has shape \(2, 32\)"),
        ({CLASS_BIAS: ROWS[CLASS_BIAS]}, {"format_version": "1", "classes": '["a", "b"]'}, "damaged"),
        (None, None, "cut off"),
    ],
)
def test_bad_heads_are_refused(model, rows, metadata, message):
    path = model.folder / class_heads.FILE
    save_file(rows, path, metadata) if rows else path.write_bytes(b"\0")
    with pytest.raises(UserError, match=message):
        jaxrl_select.load(model.folder)
