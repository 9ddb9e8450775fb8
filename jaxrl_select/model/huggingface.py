"""Hugging Face folders: finding one, loading its weights straight into shards, and writing one."""

import contextlib
import dataclasses
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from safetensors import SafetensorError, safe_open

from jaxrl_select.data.folders import new_folder
from jaxrl_select.data.records import read_json, write_json
from jaxrl_select.errors import UserError
from jaxrl_select.model import class_heads
from jaxrl_select.model.config import ModelConfig, check_dtype, from_hugging_face
from jaxrl_select.model.params import EMBEDDING, UNEMBEDDING, Params, Spec, class_specs, from_slices, specs

_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
_TOKENIZER = ("*token*.json", "*token*.model", "chat_template.*", "vocab.json", "merges.txt")
_COMPANIONS = (*_TOKENIZER, "*processor*.json", "generation_config.json", "cseg_*.json", "LICENSE")
_FLOATS = {"F32": "float32", "BF16": "bfloat16", "F16": "float16"}
_WRAPPED, _PLAIN = "model.language_model.", "model."
_LAYER = re.compile(r"model\.(?:language_model\.)?layers\.(\d+)\.")


def locate(model: str | Path, revision: str | None = None) -> Path:
    """The folder of a model given by path or hub name. Downloads no pickle and no code."""
    if Path(model).is_dir():
        if revision:
            raise UserError(f"{model} is a folder, so it has no revision {revision!r}")
        return Path(model)
    from huggingface_hub import snapshot_download

    patterns = ["config.json", "model*.safetensors", _INDEX, class_heads.FILE, *_COMPANIONS]
    try:
        return Path(snapshot_download(str(model), revision=revision, allow_patterns=patterns))
    except Exception as error:  # the hub's, the HTTP client's and the file system's errors share no base class
        cause = str(error).strip().splitlines()[0] if str(error).strip() else type(error).__name__
        raise UserError(f"model '{model}' is not a folder and could not be fetched from the hub: {cause}") from error


def read_config(folder: Path, dtype: str = "float32") -> ModelConfig:
    check_dtype(dtype)
    path = folder / "config.json"
    raw = read_json(path)
    try:
        config = from_hugging_face(raw, dtype)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    return dataclasses.replace(config, classes=class_heads.names(folder))


def _names(config: ModelConfig, prefix: str) -> Params:
    tree = specs(config)
    return {
        "embed": {name: prefix + name for name in tree["embed"]},
        "layers": [{name: f"{prefix}layers.{i}.{name}" for name in group} for i, group in enumerate(tree["layers"])],
        "head": {name: name if name == UNEMBEDDING else prefix + name for name in tree["head"]},
    }


def _by_name(names: Params, params: Params) -> dict[str, jax.Array]:
    return dict(zip(jax.tree.leaves(names), jax.tree.leaves(params), strict=True))


def tensor_names(config: ModelConfig, stored: Mapping[str, Any]) -> Params:
    """The checkpoint's name for each parameter. Refuses a checkpoint with a tensor too few or one unexplained."""
    names = _names(config, _WRAPPED if _WRAPPED + EMBEDDING in stored else _PLAIN)
    used = set(jax.tree.leaves(names))
    if missing := sorted(used - stored.keys()):
        raise UserError(f"the checkpoint lacks {len(missing)} tensor(s) that its config needs, such as {missing[0]}")
    if extra := sorted(name for name in stored.keys() - used - {UNEMBEDDING} if not is_frozen(name)):
        raise UserError(f"the checkpoint has {len(extra)} tensor(s) that its config does not explain: {extra[0]}")
    return names


def is_frozen(name: str) -> bool:
    """Whether a tensor is carried from load to export untouched: the vision tower, the MTP head, old RoPE tables."""
    return name.startswith(("model.visual.", "mtp.")) or name.endswith("rotary_emb.inv_freq")


def load_params(folder: Path, config: ModelConfig, mesh: Mesh) -> Params:
    """Float32 parameters on the mesh."""
    if config.classes:
        decoder = load_params(folder, dataclasses.replace(config, classes=()), mesh)
        return class_heads.attach(config, decoder, class_heads.read(folder, config))
    with _opened(folder) as files:
        stored = _slices(files)

        def load(spec: Spec, name: str) -> jax.Array:
            shape, dtype = tuple(stored[name].get_shape()), stored[name].get_dtype()
            if dtype not in _FLOATS:
                raise UserError(f"{name} is stored as {dtype}; quantised weights are not supported")
            if shape != spec.shape:
                raise UserError(f"{name} has shape {shape}, where the config needs {spec.shape}")
            return from_slices(spec, mesh, stored[name].__getitem__)

        try:
            names = tensor_names(config, stored)
            if config.tied_embeddings and UNEMBEDDING in stored:
                _check_tied(stored[names["embed"][EMBEDDING]], stored[UNEMBEDDING])
            return jax.tree.map(load, specs(config), names)
        except UserError as error:
            raise UserError(f"{folder}: {error}") from error


def _check_tied(table: Any, head: Any) -> None:
    """A stored head that is no copy of the embedding would be ignored here and overwritten by an export."""
    if head.get_dtype() != table.get_dtype() or (head.get_dtype() in _FLOATS and not np.array_equal(head[:], table[:])):
        raise UserError(f"{UNEMBEDDING} differs from the embedding; set tie_word_embeddings to false to use it")


def export(config: ModelConfig, params: Params, source: Path, out: Path) -> None:
    """Writes `source` again with these parameters, which may end at an earlier layer.

    The folder appears whole or not at all. Tensors keep their stored dtype if that loses nothing. Trained ones are
    float32: most of a small update would round away in bfloat16.
    """
    with _opened(source) as files, new_folder(out) as draft:
        if config.classes:
            rows = {name: _fetch(params["head"][name]) for name in class_specs(config)}
            _save(rows, draft / class_heads.FILE, class_heads.metadata(config))
        config = dataclasses.replace(config, classes=())
        stored = {name: tensor for name, tensor in _slices(files).items() if _depth(name) < len(config.layers)}
        current = _by_name(tensor_names(config, stored), class_heads.attach(config, params, {}))
        if UNEMBEDDING in stored:
            current.setdefault(UNEMBEDDING, params["embed"][EMBEDDING])
        dtypes = {name: _FLOATS[stored[name].get_dtype()] for name in current}
        widened = not all(_fits(_fetch(weight), dtypes[name]) for name, weight in current.items())

        size, where = 0, dict[str, str]()
        for filename, file in files.items():
            tensors = {
                name: _fetch(current[name]).astype("float32" if widened else dtypes[name], copy=False)
                if name in current
                else file.get_tensor(name)
                for name in sorted(stored.keys() & file.keys())
            }
            size += sum(tensor.nbytes for tensor in tensors.values())
            where |= dict.fromkeys(tensors, filename)
            if tensors:
                _save(tensors, draft / filename)
        if list(files) != [_WEIGHTS]:
            write_json(draft / _INDEX, {"metadata": {"total_size": size}, "weight_map": where})
        raw = _with_layers(read_json(source / "config.json"), len(config.layers))
        write_json(draft / "config.json", _in_float32(raw) if widened else raw)
        for path in {path for pattern in _COMPANIONS for path in source.glob(pattern)}:
            shutil.copyfile(path, draft / path.name)


def write_new(config: ModelConfig, params: Params, folder: Path) -> None:
    """Writes the weights of a model that has no source checkpoint."""
    tensors = jax.tree.map(_fetch, _by_name(_names(config, _PLAIN), params))
    _save(tensors, folder / _WEIGHTS)


def _save(tensors: dict[str, np.ndarray], path: Path, metadata: Mapping[str, str] | None = None) -> None:
    # safetensors makes a file that only its owner can read, whatever the umask says.
    path.touch()
    mode = path.stat().st_mode
    safetensors.numpy.save_file(tensors, path, metadata={"format": "pt", **(metadata or {})})
    path.chmod(mode)


def weight_files(folder: Path) -> list[Path]:
    if (folder / _WEIGHTS).exists():
        return [folder / _WEIGHTS]
    if not (folder / _INDEX).exists():
        raise UserError(f"{folder} has no {_WEIGHTS} or {_INDEX}; pickled weights are never loaded")
    match read_json(folder / _INDEX):
        # Bare names only, so that an index cannot lead a read or an export out of its folder.
        case {"weight_map": dict(where)} if all(isinstance(n, str) and Path(n).name == n for n in where.values()):
            return [folder / name for name in sorted(set(where.values()))]
    raise UserError(f"{folder / _INDEX} needs a weight_map from tensors to the names of files beside it")


@contextlib.contextmanager
def _opened(folder: Path) -> Iterator[dict[str, Any]]:
    with contextlib.ExitStack() as stack:
        files = {}
        for path in weight_files(folder):
            try:
                files[path.name] = stack.enter_context(safe_open(path, framework="numpy"))
            except (SafetensorError, OSError) as error:
                raise UserError(f"{path} is missing, cut off or damaged: {error}") from error
        yield files


def _slices(files: Mapping[str, Any]) -> dict[str, Any]:
    return {name: file.get_slice(name) for file in files.values() for name in file.keys()}  # noqa: SIM118


def _fetch(weight: jax.Array) -> np.ndarray:
    assert isinstance(weight.sharding, NamedSharding)
    return np.ascontiguousarray(jax.device_put(weight, NamedSharding(weight.sharding.mesh, PartitionSpec())))


def _fits(values: np.ndarray, dtype: str) -> bool:
    return np.array_equal(values.astype(dtype).astype(np.float32), values)


def _depth(name: str) -> int:
    """How many of the decoder's layers come before a tensor's. 0 if it is in none."""
    return int(match[1]) if (match := _LAYER.match(name)) else 0


def _with_layers(raw: Mapping[str, Any], count: int) -> Mapping[str, Any]:
    if "text_config" in raw:
        return {**raw, "text_config": _with_layers(raw["text_config"], count)}
    kinds = {"layer_types": raw["layer_types"][:count]} if raw.get("layer_types") else {}
    return {**raw, "num_hidden_layers": count, **kinds}


def _in_float32(raw: Mapping[str, Any]) -> dict[str, Any]:
    """The config with float32 as the dtype that transformers loads by default."""
    changed = {key: value for key, value in raw.items() if key != "torch_dtype"} | {"dtype": "float32"}
    return changed | {"text_config": _in_float32(raw["text_config"])} if "text_config" in raw else changed
