"""Assembling the tokenizer that transformers makes of a checkpoint's files."""

from __future__ import annotations

from typing import Any, NamedTuple

from atb_py._extras import from_extra
from atb_py.models._settings import CheckpointError, Settings, is_text
from atb_py.models._tokenizer_classes import CODE_LLAMA, QWEN2, TokenizerClass, choose_class
from atb_py.models._tokenizer_files import TokenizerFiles

with from_extra("models"):
    from tokenizers import AddedToken, Tokenizer, processors

# Those that the vocabulary lacks get their ids in this order.
_USUAL_NAMES = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
_OLDER_LIST = "additional_special_tokens"  # Now extra_special_tokens.
_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


class Assembled(NamedTuple):
    tokenizer: Tokenizer
    named_tokens: dict[str, str]  # What a chat template sees.
    fill_token: str | None  # Where the class would rearrange a prompt for infilling.


def _token(source: Settings, key: str, value: Any, **overrides: bool) -> AddedToken:
    """``value`` is a token's text, or an object with its text and flags, found under ``key``."""
    if isinstance(value, str):
        return AddedToken(value, special=True)
    if not isinstance(value, dict) or not is_text(value.get("content")):
        raise source.error(key, "a token must be a string, or an object with a string as its content")
    entry = Settings(f"{source.file}: {key}", value)
    return AddedToken(value["content"], **{flag: entry.flag(flag) for flag in _FLAGS if flag in entry} | overrides)


def _named_tokens(files: TokenizerFiles, defaults: dict[str, str | None]) -> dict[str, AddedToken]:
    named = {name: None if text is None else AddedToken(text, special=True) for name, text in defaults.items()}
    own: dict[str, AddedToken] = {}  # Under names of the checkpoint's own, which special_tokens_map.json cannot change.
    for source in files.settings, files.special_tokens_map:
        is_map = source is files.special_tokens_map
        overrides = {"special": True} if is_map else {}
        for key, value in source.values.items():
            is_object = isinstance(value, dict) and (is_map or "__type" in value)
            if key in _USUAL_NAMES:
                named[key] = None if value is None else _token(source, key, value, **overrides)
            elif key.endswith("_token") and is_text(value) and not is_map:
                own[key] = _token(source, key, value)
            elif key.endswith("_token") and (is_text(value) or is_object):
                named[key] = _token(source, key, value, **overrides)
        if isinstance(extra := source.values.get("extra_special_tokens"), dict):
            own |= {name: _token(source, "extra_special_tokens", value) for name, value in extra.items()}
    ordered = dict.fromkeys(_USUAL_NAMES) | named | own
    return {name: token for name, token in ordered.items() if token is not None}


def _listed_tokens(source: Settings, key: str) -> list[AddedToken]:
    given = source.get(key, lambda value: isinstance(value, (list, dict)), "a list of tokens", [])
    return [_token(source, key, value) for value in given] if isinstance(given, list) else []


def _unnamed_tokens(files: TokenizerFiles) -> list[AddedToken]:
    settings, key = files.settings, "extra_special_tokens"
    listed = _listed_tokens(settings, key if settings.values.get(key) else _OLDER_LIST)
    return listed + _listed_tokens(files.special_tokens_map, key)


def _numbered_tokens(files: TokenizerFiles, stored: Tokenizer, special: set[str]) -> list[AddedToken]:
    """The ids in the files give only the order in which tokens are added."""
    key = "added_tokens_decoder"
    if key in files.settings:
        entries = files.settings.section(key)
        if not all(id.isdecimal() and isinstance(entry, dict) for id, entry in entries.items()):
            raise files.settings.error(key, "it must give an object for each token id")
        tokens = {int(id): _token(files.settings, key, entry) for id, entry in entries.items()}
    else:
        tokens = {
            files.added_tokens.whole(text): AddedToken(text, normalized=text not in special, special=text in special)
            for text in files.added_tokens.values
        }
        tokens |= stored.get_added_tokens_decoder()
    return [tokens[id] for id in sorted(tokens)]


def _add_tokens(files: TokenizerFiles, kind: TokenizerClass, stored: Tokenizer, tokenizer: Tokenizer) -> dict[str, str]:
    """Return the text of each named token."""
    padding = {"pad_token": stored.padding["pad_token"]} if stored.padding else {}
    named = _named_tokens(files, {**padding, **kind.default_tokens})
    unnamed = _unnamed_tokens(files)
    usual = [token for name, token in named.items() if name in _USUAL_NAMES]
    added = _numbered_tokens(files, stored, {token.content for token in usual + unnamed})
    for source in files.special_tokens_map, files.settings:  # Too late to make those of added_tokens.json special.
        unnamed = unnamed or _listed_tokens(source, _OLDER_LIST)

    known = {token.content for token in [*added, *tokenizer.get_added_tokens_decoder().values()]}
    added += [token for token in [*named.values(), *unnamed] if token.content not in known]
    texts = {name: token.content for name, token in named.items()}
    for token in added:
        if token.content in texts.values():
            token.special = True
    tokenizer.add_tokens(added)
    if kind is QWEN2:  # It takes the flags off its special tokens.
        tokenizer.add_tokens([AddedToken(token.content, special=True) for token in [*named.values(), *unnamed]])
    return texts


def assemble(files: TokenizerFiles, config: Settings, architecture: str) -> Assembled:
    try:
        stored = Tokenizer.from_buffer(files.definition)
    except Exception as error:  # It raises no narrower class.
        raise CheckpointError(f"tokenizer.json is truncated or damaged: {error}") from error
    kind = choose_class(files, config, architecture)
    tokenizer = kind.build(stored, files.settings)
    named = _add_tokens(files, kind, stored, tokenizer)
    # Beside a tokenizer.json, transformers reads neither add_bos_token and add_eos_token nor these two.
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = files.settings.flag("split_special_tokens")
    if kind is not CODE_LLAMA:
        return Assembled(tokenizer, named, None)
    tokenizer.model.unk_token = named.get("unk_token")
    start = [named["bos_token"]] if "bos_token" in named else []
    ids = [(text, tokenizer.token_to_id(text)) for text in start]
    tokenizer.post_processor = processors.TemplateProcessing(single=[*start, "$A"], special_tokens=ids)
    return Assembled(tokenizer, named, named.get("fill_token"))
