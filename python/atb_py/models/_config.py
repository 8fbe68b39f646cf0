"""What a checkpoint's config.json says about the network."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from atb_py.models._settings import CheckpointError, Settings

ARCHITECTURES = {"llama": "LlamaForCausalLM", "qwen2": "Qwen2ForCausalLM", "qwen3": "Qwen3ForCausalLM"}
MAX_HEAD_SIZE = 128  # SelfAttention's limit over a paged cache.
# Keys with which transformers builds another network, and what would work instead.
_UNSUPPORTED = {
    "quantization_config": "quantised checkpoints are not supported; use float32, bfloat16 or float16 weights",
    "configuration_files": "a configuration for each version is not supported; copy the right one over config.json",
    "per_layer_config": "layers that differ are not supported",
    "kv_sharing_modes": "layers that share a cache are not supported",
    "is_encoder_decoder": "only decoders are supported",
}


class Window(NamedTuple):
    """The key of config.json that limits how far back a token sees, and its value."""

    key: str
    size: int


@dataclass(frozen=True)
class Config:
    """The sizes of a model.

    Attributes:
        context: The most tokens that a sequence can have.
        eos_ids: The tokens that end an answer.
        window: The sliding window, if there is one. Generation stays inside it.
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
    window: Window | None = None


def _architecture(settings: Settings) -> str:
    """transformers goes by model_type. ``architectures`` tells whether the weights were saved with a language head."""
    supported = ", ".join(ARCHITECTURES.values())
    named = settings.texts("architectures")
    known = [name for name in named if name in ARCHITECTURES.values()]
    if named and not known:
        raise CheckpointError(f"the architecture {named[0]} is not supported; use {supported}")
    if known and "model_type" not in settings:
        return known[0]
    if settings.text("model_type") not in ARCHITECTURES:
        raise settings.error("model_type", f"use {', '.join(ARCHITECTURES)}")
    return ARCHITECTURES[settings.text("model_type")]


def _rope(settings: Settings, is_llama: bool) -> dict[str, Any]:
    """Merge the two spellings: rope_theta with rope_scaling, and the later rope_parameters."""
    key = "rope_scaling" if settings.section("rope_scaling") else "rope_parameters"
    given = settings.section(key)
    if any(isinstance(value, dict) for value in given.values()):
        raise settings.error(key, "settings for each type of layer are not supported; give one set for all layers")
    length = settings.count("max_position_embeddings", 2048 if is_llama else 32768)
    trained = "original_max_position_embeddings"
    return {
        "rope_type": given.get("type", "default"),
        "rope_theta": settings.positive("rope_theta", 10000),
        "partial_rotary_factor": settings.positive("partial_rotary_factor", 1),
        **given,
        "max_position_embeddings": length,
        # This one alone is taken from outside the rope settings first.
        trained: settings.positive(trained, Settings(settings.file, given).positive(trained, length)),
    }


def _rope_length(rope: Settings) -> int:
    length = rope.count("max_position_embeddings")
    if rope.text("rope_type") == "yarn" and "factor" in rope:  # Qwen leaves the unscaled length in place.
        return max(length, int(rope.positive("original_max_position_embeddings") * rope.positive("factor")))
    return length


def _window(settings: Settings, layers: int, is_llama: bool) -> Window | None:
    kinds = set(settings.texts("layer_types"))
    if kinds - {"attention", "full_attention", "sliding_attention"}:
        raise settings.error("layer_types", "use full_attention and sliding_attention")
    if is_llama:
        # Llama's attention has no window, but the cache with which transformers generates obeys these keys.
        keys = [key for key in ("sliding_window", "attention_chunk_size") if key in settings]
        slides = "sliding_attention" in kinds if kinds else True
        return Window(keys[0], settings.count(keys[0])) if keys and slides else None
    if not settings.flag("use_sliding_window") or settings.values.get("sliding_window", 4096) is None:
        if "sliding_attention" in kinds:
            raise settings.error("layer_types", "sliding_attention needs use_sliding_window and a sliding_window")
        return None
    slides = "sliding_attention" in kinds if kinds else settings.whole("max_window_layers", 28) < layers
    return Window("sliding_window", settings.count("sliding_window", 4096)) if slides else None


def _require_supported(config: Config, settings: Settings) -> None:
    for key, advice in _UNSUPPORTED.items():
        if settings.values.get(key):
            raise settings.error(key, advice)
    if not settings.flag("is_causal", True):
        raise settings.error("is_causal", "only causal attention is supported")
    if (activation := settings.text("hidden_act", "silu")) not in ("silu", "swish"):
        raise CheckpointError(f"config.json: hidden_act: the activation {activation!r} is not supported; use silu")
    if config.heads % config.kv_heads:
        raise CheckpointError(f"config.json: {config.kv_heads} key/value heads do not divide {config.heads} heads")
    if config.head_size % 16 or not 0 < config.head_size <= MAX_HEAD_SIZE:
        raise CheckpointError(f"the head size is {config.head_size}; ATB takes multiples of 16 up to {MAX_HEAD_SIZE}")
    if config.hidden_size % 16:
        raise CheckpointError(f"the hidden size is {config.hidden_size}; ATB takes multiples of 16")


def parse_config(settings: Settings, generation: Settings) -> Config:
    """Read config.json and the generation settings, with the defaults that transformers gives absent keys."""
    architecture = _architecture(settings)
    is_llama, is_qwen2, is_qwen3 = (architecture == name for name in ARCHITECTURES.values())
    hidden_size, heads = settings.count("hidden_size"), settings.count("num_attention_heads")
    layers, rope = settings.count("num_hidden_layers"), _rope(settings, is_llama)
    context, window = _rope_length(Settings(settings.file, rope)), _window(settings, layers, is_llama)
    config = Config(
        architecture=architecture,
        layers=layers,
        vocabulary=settings.count("vocab_size"),
        hidden_size=hidden_size,
        mlp_size=settings.count("intermediate_size"),
        heads=heads,
        kv_heads=settings.count("num_key_value_heads", heads),
        head_size=settings.count("head_dim", 128 if is_qwen3 else hidden_size // heads),
        # Inside its window, sliding attention is ordinary attention.
        context=context if window is None or is_llama else min(context, window.size),
        eos_ids=tuple(generation.token_ids("eos_token_id")),
        norm_epsilon=settings.positive("rms_norm_eps", 1e-6),
        tied_embeddings=settings.flag("tie_word_embeddings"),
        qkv_bias=is_qwen2 or settings.flag("attention_bias"),
        output_bias=not is_qwen2 and settings.flag("attention_bias"),
        mlp_bias=is_llama and settings.flag("mlp_bias"),
        head_norms=is_qwen3,
        rope=rope,
        window=window if window is not None and window.size < context else None,
    )
    _require_supported(config, settings)
    return config
