"""A classifier's logits. They have a file of their own, so that the rest of its folder is a plain decoder."""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from jaxrl_select import sharding
from jaxrl_select.errors import UserError
from jaxrl_select.model.config import ModelConfig
from jaxrl_select.model.params import CLASS_BIAS, CLASS_WEIGHT, Params, class_specs, from_slices

FILE = "class_heads.safetensors"
FORMAT_VERSION = "1"

Rows = Mapping[str, np.ndarray]
"""The weight and the bias, on the host."""


def names(folder: Path) -> tuple[str, ...]:
    """Of the logits of the model in a folder. It has none unless it is a classifier."""
    if not (folder / FILE).exists():
        return ()
    with _opened(folder) as file:
        stored = file.metadata() or {}
        if (version := stored.get("format_version")) != FORMAT_VERSION:
            raise UserError(f"{folder / FILE} has format version {version}; this release reads {FORMAT_VERSION}")
        return tuple(map(str, json.loads(stored["classes"])))


def metadata(config: ModelConfig) -> dict[str, str]:
    return {"format_version": FORMAT_VERSION, "classes": json.dumps(config.classes)}


def read(folder: Path, config: ModelConfig) -> Rows:
    with _opened(folder) as file:
        rows = {name: file.get_tensor(name) for name in class_specs(config)}
    for name, spec in class_specs(config).items():
        if rows[name].shape != spec.shape:
            raise UserError(f"{folder / FILE}: {name} has shape {rows[name].shape}, where the model needs {spec.shape}")
    return rows


def rearranged(config: ModelConfig, params: Params, classes: Sequence[str]) -> Rows:
    """The rows of `classes`, with zeros for those that the model lacks."""
    at = [config.classes.index(name) if name in config.classes else -1 for name in classes]
    blank = {CLASS_WEIGHT: np.zeros((1, config.hidden_size)), CLASS_BIAS: np.zeros(1)}
    return {name: np.concatenate([params["head"].get(name, zero), zero])[at] for name, zero in blank.items()}


def attach(config: ModelConfig, params: Params, rows: Rows) -> Params:
    """`params` with the logits that `config` names, in place of any that it had."""
    mesh = sharding.mesh_of(params)
    head = {name: weight for name, weight in params["head"].items() if name not in (CLASS_WEIGHT, CLASS_BIAS)}
    head |= {name: from_slices(spec, mesh, rows[name].__getitem__) for name, spec in class_specs(config).items()}
    return {**params, "head": head}


@contextlib.contextmanager
def _opened(folder: Path) -> Iterator[Any]:
    try:
        with safe_open(folder / FILE, framework="numpy") as file:
            yield file
    except (SafetensorError, OSError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise UserError(f"{folder / FILE} is cut off or damaged: {error}") from error
