"""The tokenizer classes of transformers. Most keep only the vocabulary and the post-processor of tokenizer.json."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from atb_py._extras import from_extra
from atb_py.models._config import ARCHITECTURES
from atb_py.models._settings import Settings
from atb_py.models._tokenizer_files import TokenizerFiles

with from_extra("models"):
    from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

_QWEN2_WORD = "|".join(
    [
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)",
        r"[^\r\n\p{L}\p{N}]?\p{L}+",
        r"\p{N}",
        r" ?[^\s\p{L}\p{N}]+[\r\n]*",
        r"\s*[\r\n]+",
        r"\s+(?!\S)",
        r"\s+",
    ]
)
_SPACE = "▁"


def _bare_bpe(stored: Tokenizer, *, byte_fallback: bool) -> Tokenizer:
    model: Any = stored.model
    if not isinstance(model, models.BPE):
        model = models.BPE(stored.get_vocab(with_added_tokens=False), [])
    model.dropout = model.unk_token = model.continuing_subword_prefix = model.end_of_word_suffix = None
    model.ignore_merges = False
    model.byte_fallback = model.fuse_unk = byte_fallback
    tokenizer = Tokenizer(model)
    if stored.post_processor is not None:
        tokenizer.post_processor = stored.post_processor
    return tokenizer


def _gpt2(stored: Tokenizer, settings: Settings) -> Tokenizer:
    tokenizer = _bare_bpe(stored, byte_fallback=False)
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=settings.flag("add_prefix_space"))
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def _gpt_neox(stored: Tokenizer, settings: Settings) -> Tokenizer:
    tokenizer = _gpt2(stored, settings)
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.post_processor = None
    return tokenizer


def _qwen2(stored: Tokenizer, settings: Settings) -> Tokenizer:
    tokenizer = _gpt2(stored, settings)
    tokenizer.normalizer = normalizers.NFC()
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=settings.flag("add_prefix_space"), use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(_QWEN2_WORD), "isolated"), to_bytes])
    return tokenizer


def _sentencepiece(stored: Tokenizer, prepend_scheme: str, *, strips: bool) -> Tokenizer:
    tokenizer = _bare_bpe(stored, byte_fallback=True)
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(_SPACE, prepend_scheme, split=False)
    steps = [decoders.Replace(_SPACE, " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", left=1)] if strips else steps)
    return tokenizer


def _llama(stored: Tokenizer, settings: Settings) -> Tokenizer:
    if not settings.flag("add_prefix_space", True):
        return _sentencepiece(stored, "never", strips=False)
    return _sentencepiece(stored, "always" if settings.flag("legacy") else "first", strips=True)


def _code_llama(stored: Tokenizer, settings: Settings) -> Tokenizer:
    return _sentencepiece(stored, "first" if settings.flag("add_prefix_space", True) else "never", strips=True)


class TokenizerClass(NamedTuple):
    build: Callable[[Tokenizer, Settings], Tokenizer]
    default_tokens: Mapping[str, str | None]


_END = "<|endoftext|>"
_GPT2_TOKENS = {"bos_token": _END, "eos_token": _END, "unk_token": _END, "pad_token": None}
_LLAMA_TOKENS = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
_INFILLING_TOKENS = {
    "prefix_token": "▁<PRE>",
    "middle_token": "▁<MID>",
    "suffix_token": "▁<SUF>",
    "eot_token": "▁<EOT>",
    "fill_token": "<FILL_ME>",
}

AS_STORED = TokenizerClass(lambda stored, _: stored, {})
CODE_LLAMA = TokenizerClass(_code_llama, _LLAMA_TOKENS | _INFILLING_TOKENS)
QWEN2 = TokenizerClass(_qwen2, _GPT2_TOKENS | {"bos_token": None, "pad_token": _END})
_CLASSES = {
    "BloomTokenizer": AS_STORED,
    "CodeLlamaTokenizer": CODE_LLAMA,
    "GPT2Tokenizer": TokenizerClass(_gpt2, _GPT2_TOKENS),
    "GPTNeoXTokenizer": TokenizerClass(_gpt_neox, _GPT2_TOKENS | {"pad_token": "<|padding|>"}),
    "LlamaTokenizer": TokenizerClass(_llama, _LLAMA_TOKENS),
    "PreTrainedTokenizer": AS_STORED,
    "Qwen2Tokenizer": QWEN2,
    "TokenizersBackend": AS_STORED,
}


def choose_class(files: TokenizerFiles, config: Settings, architecture: str) -> TokenizerClass:
    """Return the class that AutoTokenizer takes, which distrusts some of the names that checkpoints give."""
    origin = files.settings if files.settings.text("tokenizer_class") else config
    name = origin.text("tokenizer_class").removesuffix("Fast")
    auto_map = files.settings.values.get("auto_map")
    if not (auto_map.get("AutoTokenizer") if isinstance(auto_map, dict) else auto_map):
        if architecture == ARCHITECTURES["qwen2"]:
            return QWEN2
        if name == "LlamaTokenizer" and b'"ByteLevel"' in files.definition:
            return AS_STORED
    if not name:
        return AS_STORED if architecture == ARCHITECTURES["llama"] else QWEN2
    if name not in _CLASSES:
        advice = "it is not supported; set it to PreTrainedTokenizerFast to use tokenizer.json as it is"
        raise origin.error("tokenizer_class", advice)
    return _CLASSES[name]
