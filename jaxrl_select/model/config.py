"""The decoder's architecture, read from a Hugging Face `config.json`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jaxrl_select.errors import UserError

ATTENTION, DELTANET = "full_attention", "linear_attention"
FAMILIES = ("llama", "qwen2", "qwen3", "qwen3_5", "qwen3_5_text")
DTYPES = ("float32", "bfloat16")


@dataclass(frozen=True)
class DeltaNetConfig:
    key_heads: int
    value_heads: int
    key_dim: int
    value_dim: int
    conv_width: int

    @property
    def channels(self) -> int:
        """The width of queries, keys and values side by side, which is what the convolution sees."""
        return 2 * self.key_heads * self.key_dim + self.value_heads * self.value_dim


@dataclass(frozen=True)
class ModelConfig:
    """Everything that the decoder's functions need beside arrays. Hashable, so it is a static argument."""

    layers: tuple[str, ...]
    vocab_size: int
    hidden_size: int
    mlp_size: int
    heads: int
    kv_heads: int
    head_dim: int
    rope_frequencies: tuple[float, ...]
    max_positions: int
    norm_eps: float
    norm_offset: float  # a norm scales by this plus its weight
    qk_norm: bool
    gated_attention: bool
    biased: frozenset[str]  # the projections that have a bias
    tied_embeddings: bool
    deltanet: DeltaNetConfig | None
    eos_ids: tuple[int, ...]
    dtype: str  # of matrix products and activations; weights keep their own
    classes: tuple[str, ...] = ()  # the names of a classifier's logits


def check_dtype(dtype: str) -> None:
    if dtype not in DTYPES:
        raise UserError(f"dtype {dtype!r} is not supported; use one of {', '.join(DTYPES)}")


def from_hugging_face(raw: Mapping[str, Any], dtype: str = "float32") -> ModelConfig:
    """Translates the contents of `config.json`, refusing by name what the decoder cannot honour."""
    from transformers import AutoConfig  # slow to import, and it alone knows each family's defaults

    check_dtype(dtype)
    _refuse_unsupported(raw)
    try:
        whole = AutoConfig.for_model(**raw)
    except Exception as error:  # transformers' validators share no base class
        raise UserError(f"transformers rejects this config: {' '.join(str(error).split())}") from error
    text = whole.get_text_config()
    _check_sizes(text)
    hybrid = text.model_type == "qwen3_5_text"
    layers = tuple(getattr(text, "layer_types", None) or [ATTENTION] * text.num_hidden_layers)
    if unknown := set(layers) - ({ATTENTION, DELTANET} if hybrid else {ATTENTION}):
        raise UserError(f"layer type {min(unknown)!r} is not supported in {text.model_type}")
    if not hybrid and text.rope_parameters.get("partial_rotary_factor", 1.0) != 1.0:
        raise UserError(f"partial_rotary_factor is not supported in {text.model_type}")

    head_dim = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
    biased = {"q_proj", "k_proj", "v_proj"} if text.model_type == "qwen2" else set()
    if text.model_type != "qwen2" and text.attention_bias:
        biased |= {"q_proj", "k_proj", "v_proj", "o_proj"}
    if text.model_type == "llama" and text.mlp_bias:
        biased |= {"gate_proj", "up_proj", "down_proj"}
    eos = text.eos_token_id
    return ModelConfig(
        layers=layers,
        vocab_size=text.vocab_size,
        hidden_size=text.hidden_size,
        mlp_size=text.intermediate_size,
        heads=text.num_attention_heads,
        kv_heads=text.num_key_value_heads,
        head_dim=head_dim,
        rope_frequencies=_rope_frequencies(text.rope_parameters, head_dim),
        max_positions=text.max_position_embeddings,
        norm_eps=text.rms_norm_eps,
        norm_offset=float(hybrid),
        qk_norm=hybrid or text.model_type == "qwen3",
        gated_attention=hybrid,
        biased=frozenset(biased),
        tied_embeddings=whole.tie_word_embeddings,
        deltanet=_deltanet(text) if DELTANET in layers else None,
        eos_ids=(eos,) if isinstance(eos, int) else tuple(eos or ()),
        dtype=dtype,
    )


def _deltanet(text: Any) -> DeltaNetConfig:
    return DeltaNetConfig(
        key_heads=text.linear_num_key_heads,
        value_heads=text.linear_num_value_heads,
        key_dim=text.linear_key_head_dim,
        value_dim=text.linear_value_head_dim,
        conv_width=text.linear_conv_kernel_dim,
    )


def _check_sizes(text: Any) -> None:
    for key, size in vars(text).items():
        if key.endswith(("_size", "_dim", "_heads", "num_hidden_layers")) and isinstance(size, int) and size < 1:
            raise UserError(f"{key} must be positive, not {size}")
    grouped = {"num_attention_heads": "num_key_value_heads", "linear_num_value_heads": "linear_num_key_heads"}
    for many, few in grouped.items():
        if getattr(text, many, 1) % getattr(text, few, 1):
            raise UserError(f"{many} ({getattr(text, many)}) must be a multiple of {few} ({getattr(text, few)})")


def _object(value: Any, name: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise UserError(f"{name} must be a JSON object")
    return value


def _refuse_unsupported(raw: Mapping[str, Any]) -> None:
    flat = {**_object(raw, "the config"), **_object(raw.get("text_config") or {}, "text_config")}
    for key in ("num_experts", "num_local_experts", "n_routed_experts"):
        if flat.get(key):
            raise UserError(f"mixture of experts is not supported ({key} is {flat[key]})")
    if raw.get("model_type") not in FAMILIES:
        raise UserError(f"model_type {raw.get('model_type')!r} is not supported; use one of {', '.join(FAMILIES)}")
    if flat.get("quantization_config"):
        raise UserError("quantised weights are not supported (quantization_config is set); use the unquantised model")
    if flat.get("hidden_act", "silu") not in ("silu", "swish"):
        raise UserError(f"hidden_act {flat['hidden_act']!r} is not supported")
    if flat.get("attn_output_gate") is False:
        raise UserError("attn_output_gate = false is not supported")
    key = "rope_scaling" if flat.get("rope_scaling") else "rope_parameters"
    rope = _object(flat.get(key) or {}, key)
    if (kind := rope.get("rope_type", rope.get("type", "default"))) not in ("default", "linear", "llama3"):
        raise UserError(f"RoPE type {kind!r} is not supported; default, linear and llama3 are")


def _rope_frequencies(rope: Mapping[str, Any], head_dim: int) -> tuple[float, ...]:
    """Radians per position for each rotated pair. Multimodal RoPE is plain RoPE on text."""
    rotated = int(head_dim * rope.get("partial_rotary_factor", 1.0))

    def stretch(frequency: float) -> float:
        if rope["rope_type"] == "default":
            return frequency
        kept = 0.0
        if rope["rope_type"] == "llama3":  # pairs that turn often within the original window keep their speed
            turns = rope["original_max_position_embeddings"] * frequency / math.tau
            low, high = rope["low_freq_factor"], rope["high_freq_factor"]
            kept = min(max((turns - low) / (high - low), 0.0), 1.0)
        return frequency * (kept + (1 - kept) / rope["factor"])

    return tuple(stretch(rope["rope_theta"] ** (-i / rotated)) for i in range(0, rotated, 2))
