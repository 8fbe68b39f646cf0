"""A tokenizer's files, as they were when the checkpoint was loaded."""

from __future__ import annotations

from typing import Any, NamedTuple

from atb_py.models._checkpoint import Checkpoint
from atb_py.models._settings import CheckpointError, Settings, is_list_of, is_text


class TokenizerFiles(NamedTuple):
    definition: bytes  # In UTF-8, since as a string it takes up to four times the memory.
    settings: Settings
    special_tokens_map: Settings
    added_tokens: Settings
    templates: dict[str, str]  # By name.


def _is_named_template(entry: Any) -> bool:
    return isinstance(entry, dict) and is_text(entry.get("name")) and is_text(entry.get("template"))


def _templates(checkpoint: Checkpoint, settings: Settings) -> dict[str, str]:
    """Any template in a file of its own displaces all those of tokenizer_config.json."""
    folder = "additional_chat_templates"
    names = {"default": "chat_template.jinja"} if checkpoint.find("chat_template.jinja") else {}
    names |= {path.stem: f"{folder}/{path.name}" for path in (checkpoint.folder / folder).glob("*.jinja")}
    if names:
        return {key: checkpoint.read_text(name, "utf-8") or "" for key, name in names.items()}
    given = settings.values.get("chat_template")
    if given is None:
        return {}
    if isinstance(given, str):
        return {"default": given}
    if isinstance(given, dict) and all(map(is_text, given.values())):
        return given
    entries = settings.get("chat_template", is_list_of(_is_named_template), "a string or a list of named templates")
    return {entry["name"]: entry["template"] for entry in entries}


def read_tokenizer_files(checkpoint: Checkpoint) -> TokenizerFiles:
    definition = checkpoint.read_text("tokenizer.json")
    if definition is None:
        raise CheckpointError(f"{checkpoint.name} has no tokenizer.json, so it takes token ids only")
    settings = checkpoint.read_settings("tokenizer_config.json")
    if settings.texts("fast_tokenizer_files"):
        raise settings.error("fast_tokenizer_files", "remove the key, and copy the right file over tokenizer.json")
    # transformers obeys this key only for Mistral's vocabulary, which these placeholders give away.
    if settings.flag("fix_mistral_regex") and '"<SPECIAL_' in definition:
        raise settings.error("fix_mistral_regex", "this is not supported; put the right pattern into tokenizer.json")
    # added_tokens_decoder replaced these two files, and they count for nothing beside it.
    special_tokens_map, added_tokens = (
        Settings(name, {}) if "added_tokens_decoder" in settings else checkpoint.read_settings(name)
        for name in ("special_tokens_map.json", "added_tokens.json")
    )
    return TokenizerFiles(
        definition.encode(), settings, special_tokens_map, added_tokens, _templates(checkpoint, settings)
    )
