"""Loading, refusing and exporting Hugging Face folders."""

import dataclasses
import json

import huggingface_hub
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from huggingface_hub.utils import filter_repo_objects
from safetensors.numpy import load_file, save_file
from tiny import CONFIGS, tiny_model

import jaxrl_select
from jaxrl_select import sharding
from jaxrl_select.data.folders import new_folder
from jaxrl_select.errors import UserError
from jaxrl_select.model import huggingface, params

WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"
UP, TABLE = "model.layers.1.mlp.up_proj.weight", "model.embed_tokens.weight"


def write_checkpoint(folder, family):
    folder.mkdir()
    model = tiny_model(family)
    huggingface.write_new(model.config, model.params, folder)
    (folder / "config.json").write_text(json.dumps(CONFIGS[family]))
    return folder


def change_tensors(folder, changes):
    tensors = load_file(folder / WEIGHTS) | changes
    save_file({name: tensor for name, tensor in tensors.items() if tensor is not None}, folder / WEIGHTS)


def stored(folder):
    return {
        (path.name, name): (tensor.shape, tensor.dtype, tensor.tobytes())
        for path in folder.glob("*.safetensors")
        for name, tensor in load_file(path).items()
    }


def read(path):
    return json.loads(path.read_text())


def assert_same_weights(left, right):
    jax.tree.map(np.testing.assert_array_equal, left, right)


@pytest.fixture
def plain(tmp_path):
    return write_checkpoint(tmp_path / "plain", "llama")


@pytest.fixture
def wrapped(tmp_path):
    """As Qwen3.5 is published: in shards, in bfloat16 but for a few tensors, with a vision tower and an MTP head."""
    folder = write_checkpoint(tmp_path / "wrapped", "hybrid")
    tensors = {name.replace("model.", "model.language_model."): t for name, t in load_file(folder / WEIGHTS).items()}
    tensors |= {"model.visual.pos_embed.weight": np.arange(6.0).reshape(2, 3), "mtp.fc.weight": np.eye(4)}
    tensors = {name: t if name.endswith("A_log") else t.astype(jnp.bfloat16) for name, t in tensors.items()}
    (folder / WEIGHTS).unlink()
    where = {name: f"model.safetensors-0000{1 + i % 2}-of-00002.safetensors" for i, name in enumerate(tensors)}
    for shard in set(where.values()):
        save_file({name: tensor for name, tensor in tensors.items() if where[name] == shard}, folder / shard)
    size = sum(tensor.nbytes for tensor in tensors.values())
    (folder / INDEX).write_text(json.dumps({"metadata": {"total_size": size}, "weight_map": where}))
    text = {**CONFIGS["hybrid"], "dtype": "bfloat16"}
    (folder / "config.json").write_text(json.dumps({"model_type": "qwen3_5", "text_config": text}))
    for name in ("tokenizer_config.json", "chat_template.jinja", "preprocessor_config.json", "generation_config.json"):
        (folder / name).write_text(json.dumps({"name": name}))
    return folder


@pytest.mark.parametrize("family", CONFIGS)
def test_written_weights_load_as_they_were(family, tmp_path):
    loaded = jaxrl_select.load(write_checkpoint(tmp_path / "model", family))
    assert_same_weights(loaded.params, tiny_model(family).params)


def test_loading_into_shards_equals_loading_on_one_device(wrapped):
    split = jaxrl_select.load(wrapped, mesh=sharding.make_mesh(2, 2, 2))
    assert_same_weights(split.params, jaxrl_select.load(wrapped).params)
    shards = split.params["layers"][0]["mlp.up_proj.weight"].addressable_shards
    assert [shard.data.shape for shard in shards] == [(24, 16)] * 8


def test_random_weights_are_the_same_on_any_mesh():
    config = tiny_model("hybrid").config
    one, eight = (params.initialise(config, sharding.make_mesh(n, n, n), seed=3) for n in (1, 2))
    assert_same_weights(one, eight)


def test_a_mesh_that_does_not_divide_a_weight_is_refused(plain):
    with pytest.raises(UserError, match="fsdp size 3 does not divide"):
        jaxrl_select.load(plain, mesh=sharding.make_mesh(fsdp=3))


@pytest.mark.parametrize("mesh", [(1, 1, 1), (2, 2, 2)])
def test_load_then_export_gives_the_names_shapes_dtypes_and_bytes_of_the_source(wrapped, tmp_path, mesh):
    jaxrl_select.load(wrapped, "bfloat16", mesh=sharding.make_mesh(*mesh)).export(tmp_path / "out")
    assert stored(tmp_path / "out") == stored(wrapped)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {path.name for path in wrapped.iterdir()}
    for path in wrapped.glob("*.json"):
        assert read(tmp_path / "out" / path.name) == read(path)


def test_float16_weights_old_rope_tables_and_a_copy_of_a_tied_head_survive_export(plain, tmp_path):
    halves = {name: tensor.astype(np.float16) for name, tensor in load_file(plain / WEIGHTS).items()}
    inv_freq = {"model.layers.0.self_attn.rotary_emb.inv_freq": np.ones(4, np.float32)}
    change_tensors(plain, halves | inv_freq | {"lm_head.weight": halves[TABLE]})
    jaxrl_select.load(plain).export(tmp_path / "out")
    assert stored(tmp_path / "out") == stored(plain)


def test_the_export_of_a_bfloat16_checkpoint_keeps_a_step_of_5e_7(wrapped, tmp_path):
    model, out = jaxrl_select.load(wrapped, "bfloat16"), tmp_path / "out"
    stepped = jax.tree.map(lambda w: jax.device_put(np.asarray(w) + np.float32(5e-7), w.sharding), model.params)
    dataclasses.replace(model, params=stepped).export(out)
    reloaded = jaxrl_select.load(out).params
    assert_same_weights(reloaded, stepped)
    jax.tree.map(lambda new, old: np.testing.assert_array_less(old, new), reloaded, model.params)

    before, after = stored(wrapped), stored(out)
    assert {key[1] for key in before if before[key] == after[key]} == {"model.visual.pos_embed.weight", "mtp.fc.weight"}
    assert read(out / "config.json")["dtype"] == read(out / "config.json")["text_config"]["dtype"] == "float32"
    assert read(out / INDEX)["metadata"]["total_size"] == sum(len(data) for _, _, data in after.values())


def test_whoever_can_read_an_exported_config_can_read_its_weights(plain, tmp_path):
    jaxrl_select.load(plain).export(tmp_path / "out")
    assert (tmp_path / "out" / WEIGHTS).stat().st_mode == (tmp_path / "out" / "config.json").stat().st_mode


def test_an_export_never_replaces_a_folder(plain):
    before = stored(plain)
    with pytest.raises(UserError, match="exists already"):
        jaxrl_select.load(plain).export(plain)
    assert stored(plain) == before


def test_an_export_to_an_impossible_place_is_refused(plain):
    with pytest.raises(UserError, match="cannot be created"):
        jaxrl_select.load(plain).export(plain / "config.json" / "out")


def test_a_folder_whose_writing_fails_leaves_nothing_behind(tmp_path):
    with pytest.raises(RuntimeError), new_folder(tmp_path / "out") as draft:
        (draft / "half").touch()
        raise RuntimeError
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "qwen3_moe", "num_experts": 128}, "mixture of experts"),
        ({"model_type": "qwen3_5_moe", "text_config": {"num_experts": 256}}, "mixture of experts"),
        ({"model_type": "gemma"}, "model_type 'gemma'"),
        ({"rope_scaling": {"type": "yarn", "factor": 4.0}}, "RoPE type 'yarn'"),
        ({"rope_parameters": {"rope_type": "spiral"}}, "RoPE type 'spiral'"),
        ({"rope_scaling": {"rope_type": "linear"}}, "factor"),
        ({"rope_scaling": "linear"}, "rope_scaling must be a JSON object"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ({"text_config": [1]}, "text_config must be a JSON object"),
        ({"quantization_config": {"quant_method": "fp8"}}, "quantised weights"),
        ({"model_type": "qwen2", "use_sliding_window": True, "max_window_layers": 1}, "sliding_attention"),
        ({"layer_types": ["linear_attention"] * 2}, "layer type 'linear_attention'"),
        ({"hidden_act": "gelu"}, "hidden_act 'gelu'"),
        ({"hidden_size": "wide"}, "hidden_size"),
        ({"num_key_value_heads": 3}, "num_attention_heads .* multiple of num_key_value_heads"),
        ({"num_key_value_heads": 0}, "num_key_value_heads must be positive"),
        ({**CONFIGS["hybrid"], "linear_num_key_heads": 3}, "linear_num_value_heads .* multiple"),
    ],
)
def test_a_config_that_the_decoder_cannot_honour_is_refused_by_name(plain, changes, message):
    (plain / "config.json").write_text(json.dumps(CONFIGS["llama"] | changes))
    with pytest.raises(UserError, match=rf"config\.json: .*{message}"):
        jaxrl_select.load(plain)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({UP: None}, f"lacks 1 tensor.*{UP}"),
        ({"model.layers.2.mlp.up_proj.weight": np.ones(1, np.float32)}, r"does not explain: model\.layers\.2"),
        ({UP: np.ones((32, 48), np.float32)}, rf"{UP} has shape \(32, 48\), where the config needs \(48, 32\)"),
        ({UP: np.ones((48, 32), np.int8)}, f"{UP} is stored as I8; quantised"),
        ({"lm_head.weight": np.ones((96, 32), np.float32)}, "lm_head.weight differs.*tie_word_embeddings"),
    ],
)
def test_tensors_that_do_not_fit_the_config_are_refused_by_name(plain, changes, message):
    change_tensors(plain, changes)
    with pytest.raises(UserError, match=message):
        jaxrl_select.load(plain)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("config.json", "[]", r"config\.json.*JSON object"),
        ("config.json", "null", r"config\.json.*JSON object"),
        ("config.json", '{"model_type":', r"config\.json.*not valid JSON"),
        (INDEX, "[]", r"index\.json.*weight_map"),
        (INDEX, '{"weight_map": {"a": 1}}', r"index\.json.*weight_map"),
        (INDEX, '{"weight_map": {"a": "../model.safetensors"}}', r"index\.json.*weight_map"),
    ],
)
def test_a_malformed_json_file_is_refused_by_name(wrapped, name, text, message):
    (wrapped / name).write_text(text)
    with pytest.raises(UserError, match=message):
        jaxrl_select.load(wrapped)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors-00002-of-00002.safetensors"])
def test_a_missing_file_is_refused_by_name(wrapped, name):
    (wrapped / name).unlink()
    with pytest.raises(UserError, match=name):
        jaxrl_select.load(wrapped)


@pytest.mark.parametrize("kept", [0, 100, -1])
def test_a_cut_off_file_is_refused_by_name(plain, kept):
    (plain / WEIGHTS).write_bytes((plain / WEIGHTS).read_bytes()[:kept])
    with pytest.raises(UserError, match=f"{WEIGHTS} is missing, cut off or damaged"):
        jaxrl_select.load(plain)


def test_pickled_weights_are_refused(plain):
    (plain / WEIGHTS).rename(plain / "pytorch_model.bin")
    with pytest.raises(UserError, match="pickled weights are never loaded"):
        jaxrl_select.load(plain)


def test_an_unsupported_dtype_is_refused_without_blaming_the_checkpoint(plain):
    with pytest.raises(UserError, match=r"^dtype 'float16' is not supported"):
        jaxrl_select.load(plain, "float16")


def test_a_missing_or_damaged_tokenizer_is_refused_on_first_use(plain):
    model = jaxrl_select.load(plain)
    with pytest.raises(UserError, match=r"has no tokenizer\.json"):
        _ = model.tokenizer
    (plain / "tokenizer.json").write_text("{")
    with pytest.raises(UserError, match=r"tokenizer in .* does not load"):
        _ = model.tokenizer


def test_a_name_that_the_hub_cannot_serve_is_refused_in_one_line(monkeypatch):
    def unreachable(*args, **kwargs):
        raise ConnectionError("no route\nand a long explanation")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", unreachable)
    with pytest.raises(UserError, match=r"'someone/model' is not a folder .* hub: no route$"):
        jaxrl_select.load("someone/model")


def test_a_download_takes_the_whole_checkpoint_but_no_pickle_and_no_code(monkeypatch, wrapped):
    wanted = sorted(path.name for path in wrapped.iterdir())

    def download(name, revision, allow_patterns):
        offered = [*wanted, "pytorch_model.bin", "training_args.bin", "modeling_qwen.py", "tokenization_qwen.py"]
        assert (name, revision) == ("someone/model", "v2")
        assert list(filter_repo_objects(offered, allow_patterns=allow_patterns)) == wanted
        return str(wrapped)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    assert jaxrl_select.load("someone/model", revision="v2").folder == wrapped


def test_a_folder_has_no_revision(plain):
    with pytest.raises(UserError, match="no revision 'v2'"):
        jaxrl_select.load(plain, revision="v2")
