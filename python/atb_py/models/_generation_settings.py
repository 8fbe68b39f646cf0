"""What becomes of each generation setting of transformers: it is applied, refused, or cannot change an answer."""

from __future__ import annotations

from typing import Any

from atb_py.models._checkpoint import Checkpoint
from atb_py.models._settings import Settings

APPLIED = {
    # When an answer ends.
    "eos_token_id", "max_length", "max_new_tokens",
    # By LogitRules.
    "bad_words_ids", "begin_suppress_tokens", "forced_bos_token_id", "forced_eos_token_id", "min_length",
    "min_new_tokens", "no_repeat_ngram_size", "repetition_penalty", "sequence_bias", "suppress_tokens",
    # By Sampler, when the caller asks for sampling.
    "min_p", "temperature", "top_k", "top_p",
}  # fmt: skip

# Each with the values, besides null, at which it does nothing.
REFUSED: dict[str, tuple[Any, ...]] = {
    "assistant_ensemble_weight": (),
    "cache_implementation": (
        "dynamic", "dynamic_full", "hybrid", "hybrid_chunked", "offloaded", "offloaded_hybrid",
        "offloaded_hybrid_chunked", "offloaded_static", "paged", "sliding_window", "static",
    ),
    "constraints": (),
    "dola_layers": (),
    "encoder_no_repeat_ngram_size": (0,),
    "encoder_repetition_penalty": (1,),
    "exponential_decay_length_penalty": (),
    "force_bos_token_to_be_generated": (False,),
    "force_words_ids": (),
    "guidance_scale": (1,),
    "is_assistant": (False,),
    "max_time": (),
    "num_beams": (1,),
    "stop_strings": (),
    "token_healing": (False,),
    "watermarking_config": (),
}  # fmt: skip
REFUSED_WHEN_GREEDY: dict[str, tuple[Any, ...]] = {"penalty_alpha": (0,)}
REFUSED_WHEN_SAMPLING: dict[str, tuple[Any, ...]] = {
    "epsilon_cutoff": (0,),
    "eta_cutoff": (0,),
    "top_h": (),
    "typical_p": (1,),
}

HARMLESS = {
    # The call decides whether to sample, and how many answers there are.
    "do_sample", "num_return_sequences",
    # Prompts are never empty or padded.
    "bos_token_id", "decoder_start_token_id", "pad_token_id",
    # They act only with a setting that is refused.
    "cache_config", "diversity_penalty", "early_stopping", "length_penalty", "low_memory", "num_beam_groups",
    # Logits that are not finite are an error, and a constant added to all of them changes no choice.
    "remove_invalid_values", "renormalize_logits",
    # Drafted tokens are kept only if the model would have chosen them.
    "assistant_confidence_threshold", "assistant_early_exit", "assistant_lookbehind", "max_matching_ngram_size",
    "num_assistant_tokens", "num_assistant_tokens_schedule", "prompt_lookup_num_tokens", "speculation_type",
    "target_lookbehind", "use_mtp",
    # Speed and memory.
    "compile_config", "continuous_batching_config", "disable_compile", "max_cache_len", "prefill_chunk_size",
    "use_cache",
    # What is returned beside the tokens, and where the file came from.
    "output_attentions", "output_hidden_states", "output_logits", "output_scores", "return_dict_in_generate",
    "_from_model_config", "transformers_version",
}  # fmt: skip


def read_generation_settings(checkpoint: Checkpoint) -> Settings:
    """config.json stands in for a missing generation_config.json, but adds nothing to one that is there."""
    name = "generation_config.json"
    return checkpoint.read_settings(name if checkpoint.find(name) else "config.json")


def require_supported(settings: Settings, is_greedy: bool) -> None:
    for key, idle_values in (REFUSED | (REFUSED_WHEN_GREEDY if is_greedy else REFUSED_WHEN_SAMPLING)).items():
        if key in settings and settings.values[key] not in idle_values:
            raise settings.error(key, "this is not supported; remove the key to generate without it")
