"""What a checkpoint's config.json says about the network."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

ARCHITECTURES = {"llama": "LlamaForCausalLM", "qwen2": "Qwen2ForCausalLM", "qwen3": "Qwen3ForCausalLM"}
MAX_HEAD_SIZE = 128  # SelfAttention's limit over a paged cache.


class CheckpointError(ValueError):
    """A checkpoint is missing, damaged, or of a kind that is not supported."""

    __module__ = "atb_py.models"


@dataclass(frozen=True)
class Config:
    """The sizes of a model.

    Attributes:
        context: The most tokens that a sequence can have.
        eos_ids: The tokens that end an answer.
    """

    architecture: str
    layers: int
    vocabulary: int
    hidden_size: int
    mlp_size: int
    heads: int
    kv_heads: int
    head_size: int
    context: int
    eos_ids: tuple[int, ...]
    norm_epsilon: float
    tied_embeddings: bool
    qkv_bias: bool
    output_bias: bool
    mlp_bias: bool
    head_norms: bool
    rope: Mapping[str, Any] = field(hash=False)


def positive(settings: Mapping[str, Any], key: str, default: float | None = None) -> float:
    """Return a number of config.json, where null stands for the default."""
    value = default if settings.get(key) is None else settings[key]
    if value is None:
        raise CheckpointError(f"config.json lacks {key}")
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not 0 < value < math.inf:
        raise CheckpointError(f"config.json: {key} is {value!r}; it must be a positive number")
    return value


def _count(settings: Mapping[str, Any], key: str, default: int | None = None) -> int:
    value = positive(settings, key, default)
    if value != int(value):
        raise CheckpointError(f"config.json: {key} is {value}; it must be a whole number")
    return int(value)


def _architecture(settings: Mapping[str, Any]) -> str:
    kind = settings.get("model_type")
    named = settings.get("architectures") or [ARCHITECTURES.get(str(kind), kind)]
    named = named if isinstance(named, list) else [named]
    for name in ARCHITECTURES.values():
        if name in named:
            return name
    raise CheckpointError(f"the architecture {named[0]} is not supported; use {', '.join(ARCHITECTURES.values())}")


def _rope(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Merge the two spellings: rope_theta with rope_scaling, and the later rope_parameters."""
    given = settings.get("rope_scaling") or settings.get("rope_parameters") or {}
    if not isinstance(given, dict):
        raise CheckpointError(f"config.json: the rope settings are {given!r}; they must be an object")
    outer = {key: settings.get(key) for key in ("rope_theta", "partial_rotary_factor", "max_position_embeddings")}
    return {**outer, "rope_type": given.get("type", "default"), **given}


def _context(settings: Mapping[str, Any], rope: Mapping[str, Any], layers: int, is_llama: bool) -> int:
    context = _count(settings, "max_position_embeddings", 2048 if is_llama else 32768)
    if rope["rope_type"] == "yarn" and rope.get("factor") is not None:  # Qwen leaves the unscaled length in place.
        trained = positive(rope, "original_max_position_embeddings", context)
        context = max(context, int(trained * positive(rope, "factor")))
    if is_llama or not settings.get("use_sliding_window") or settings.get("sliding_window", 4096) is None:
        return context
    kinds = settings.get("layer_types")
    slides = "sliding_attention" in kinds if isinstance(kinds, list) else settings.get("max_window_layers", 28) < layers
    # Inside its window, sliding attention is ordinary attention.
    return min(context, _count(settings, "sliding_window", 4096)) if slides else context


def _eos_ids(*sources: Mapping[str, Any]) -> tuple[int, ...]:
    ids: Any = next((source["eos_token_id"] for source in sources if source.get("eos_token_id") is not None), [])
    ids = ids if isinstance(ids, list) else [ids]
    if not all(isinstance(id, int) for id in ids):
        raise CheckpointError(f"eos_token_id is {ids!r}; it must be a token id or a list of them")
    return tuple(ids)


def _require_supported(config: Config, settings: Mapping[str, Any]) -> None:
    if settings.get("quantization_config"):
        raise CheckpointError("quantised checkpoints are not supported; use float32, bfloat16 or float16 weights")
    if settings.get("hidden_act", "silu") not in ("silu", "swish"):
        raise CheckpointError(f"the activation {settings['hidden_act']!r} is not supported; use silu")
    if config.heads % config.kv_heads:
        raise CheckpointError(f"config.json: {config.kv_heads} key/value heads do not divide {config.heads} heads")
    if config.head_size % 16 or config.head_size > MAX_HEAD_SIZE:
        raise CheckpointError(f"the head size is {config.head_size}; ATB takes multiples of 16 up to {MAX_HEAD_SIZE}")
    if config.hidden_size % 16:
        raise CheckpointError(f"the hidden size is {config.hidden_size}; ATB takes multiples of 16")


def parse_config(settings: Mapping[str, Any], generation: Mapping[str, Any]) -> Config:
    """Read config.json and generation_config.json, with the defaults that transformers gives absent keys."""
    architecture = _architecture(settings)
    is_llama, is_qwen2, is_qwen3 = (architecture == name for name in ARCHITECTURES.values())
    hidden_size, heads = _count(settings, "hidden_size"), _count(settings, "num_attention_heads")
    layers, rope = _count(settings, "num_hidden_layers"), _rope(settings)
    config = Config(
        architecture=architecture,
        layers=layers,
        vocabulary=_count(settings, "vocab_size"),
        hidden_size=hidden_size,
        mlp_size=_count(settings, "intermediate_size"),
        heads=heads,
        kv_heads=_count(settings, "num_key_value_heads", heads),
        head_size=_count(settings, "head_dim", 128 if is_qwen3 else hidden_size // heads),
        context=_context(settings, rope, layers, is_llama),
        eos_ids=_eos_ids(generation, settings),
        norm_epsilon=positive(settings, "rms_norm_eps", 1e-6),
        tied_embeddings=bool(settings.get("tie_word_embeddings")),
        qkv_bias=is_qwen2 or bool(settings.get("attention_bias")),
        output_bias=not is_qwen2 and bool(settings.get("attention_bias")),
        mlp_bias=is_llama and bool(settings.get("mlp_bias")),
        head_norms=is_qwen3,
        rope=rope,
    )
    _require_supported(config, settings)
    return config
