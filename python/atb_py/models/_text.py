"""Between text and token ids: the checkpoint's tokenizer and chat template."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from atb_py.models._checkpoint import Checkpoint, import_extra
from atb_py.models._config import Config
from atb_py.models._settings import CheckpointError, Settings
from atb_py.models._tokenizer_files import TokenizerFiles, read_tokenizer_files

if TYPE_CHECKING:
    from atb_py.models._tokenizer import Assembled

Prompt = str | Sequence[Mapping[str, Any]]

# What clean_up_tokenization_spaces takes the spaces out of, in this order.
_SPACED = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")
# None of them reaches across three characters that are not spaces, so the text up to there is settled.
_SETTLED = re.compile(r".*[^ ]{3}", re.DOTALL)
_BYTE_TOKEN = re.compile(r"<0x[0-9A-Fa-f]{2}>")


def _cleaned(text: str) -> str:
    for spaced in _SPACED:
        text = text.replace(spaced, spaced.strip())
    return text


def _cleaned_stream(pieces: Iterable[str]) -> Iterator[str]:
    held = ""
    for piece in pieces:
        held += piece
        if settled := _SETTLED.match(held):
            yield _cleaned(settled[0])
            held = held[settled.end() :]
    if held:
        yield _cleaned(held)


class Tokenizer:
    """The files are read at once, but parsed on first use: token ids need neither them nor their packages."""

    def __init__(self, checkpoint: Checkpoint, settings: Settings, config: Config) -> None:
        self._model_settings, self._architecture = settings, config.architecture
        self._files_or_fault: TokenizerFiles | str
        try:
            self._files_or_fault = read_tokenizer_files(checkpoint)
        except CheckpointError as error:
            self._files_or_fault = str(error)

    @property
    def _files(self) -> TokenizerFiles:
        if isinstance(self._files_or_fault, str):
            raise CheckpointError(self._files_or_fault)
        return self._files_or_fault

    @cached_property
    def _assembled(self) -> Assembled:
        files = self._files
        from atb_py.models._tokenizer import assemble

        return assemble(files, self._model_settings, self._architecture)

    @cached_property
    def _cleans_up(self) -> bool:
        settings, key = self._files.settings, "clean_up_tokenization_spaces"
        is_bpe = isinstance(self._assembled.tokenizer.model, import_extra("tokenizers.models").BPE)
        return settings.flag(key) and (not is_bpe or settings.flag(f"{key}_for_bpe_even_though_it_will_corrupt_output"))

    def _render(self, messages: Sequence[Mapping[str, Any]]) -> str:
        from atb_py.models._chat_template import render

        is_list = isinstance(messages, Sequence) and len(messages) > 0
        if not is_list or not all(isinstance(message, Mapping) and "role" in message for message in messages):
            raise TypeError(
                "a prompt is a string, or a list of messages such as {'role': 'user', 'content': 'Hello'}; "
                "generate_ids() takes token ids"
            )
        templates, settings = self._files.templates, self._files.settings
        if not templates:
            raise CheckpointError("this checkpoint has no chat template; give the prompt as a string")
        if "default" not in templates:
            raise CheckpointError(
                f"none of the chat templates ({', '.join(templates)}) is the default; "
                "save one as chat_template.jinja, or give a string with chat=False"
            )
        if settings.flag("sanitize_control_tokens"):
            given = repr([dict(message) for message in messages])
            for token in self._assembled.tokenizer.get_added_tokens_decoder().values():
                if (token.special or not token.content.isspace()) and repr(token.content)[1:-1] in given:
                    advice = f"this is not supported; take {token.content} out of the messages"
                    raise settings.error("sanitize_control_tokens", advice)
        return render(templates["default"], messages, self._assembled.named_tokens)

    def encode(self, prompt: Prompt, chat: bool) -> list[int]:
        tokenizer, _, fill_token = self._assembled
        if isinstance(prompt, str) and chat and self._files.templates:
            prompt = [{"role": "user", "content": prompt}]
        text = prompt if isinstance(prompt, str) else self._render(prompt)
        try:
            text.encode()
        except UnicodeError as error:
            raise ValueError(f"the prompt is not valid Unicode: {error}") from None
        if fill_token and fill_token in text:
            raise CheckpointError(f"infilling with the fill_token {fill_token} is not supported; give token ids")
        # A template writes the special tokens itself.
        return list(tokenizer.encode(text, add_special_tokens=isinstance(prompt, str)).ids)

    def decode(self, ids: Sequence[int]) -> str:
        text = str(self._assembled.tokenizer.decode(ids, skip_special_tokens=True))
        return _cleaned(text) if self._cleans_up else text

    def decode_stream(self, ids: Iterable[int]) -> Iterator[str]:
        """Yield the text that ``decode`` would give, each piece as soon as no later token can change it."""
        pieces = self._pieces(ids)
        return _cleaned_stream(pieces) if self._cleans_up else pieces

    def _pieces(self, ids: Iterable[int]) -> Iterator[str]:
        tokenizer = self._assembled.tokenizer
        special = {id for id, token in tokenizer.get_added_tokens_decoder().items() if token.special}
        stream = import_extra("tokenizers.decoders").DecodeStream(skip_special_tokens=True)
        seen, fed, length = [], 0, 0
        for id in ids:
            seen.append(id)
            token = tokenizer.id_to_token(id)
            # One bad byte spoils a whole run of byte tokens, so a run waits for a token that ends it.
            if token is None or id in special or _BYTE_TOKEN.fullmatch(token):
                continue
            text = stream.step(tokenizer, seen[fed:])
            fed = len(seen)
            if text:
                length += len(text)
                yield text
        if rest := tokenizer.decode(seen, skip_special_tokens=True)[length:]:
            yield rest
