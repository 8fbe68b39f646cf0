"""Between text and token ids: the checkpoint's tokenizer and chat template."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NoReturn

from atb_py.models._checkpoint import Checkpoint, import_extra
from atb_py.models._config import CheckpointError

Prompt = str | Sequence[Mapping[str, Any]]


def _refuse(message: str) -> NoReturn:
    raise ValueError(f"the chat template refuses these messages: {message}")


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)  # Jinja's own escapes HTML.


class Tokenizer:
    def __init__(self, checkpoint: Checkpoint) -> None:
        definition = checkpoint.read_text("tokenizer.json")
        if definition is None:
            raise CheckpointError(f"{checkpoint.name} has no tokenizer.json, so it takes token ids only")
        tokenizers = import_extra("tokenizers")
        try:
            self._tokenizer = tokenizers.Tokenizer.from_str(definition)
        except Exception as error:  # It raises no narrower class.
            raise CheckpointError(f"{checkpoint.name}: tokenizer.json is truncated or damaged: {error}") from error
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

        settings = checkpoint.read_json("special_tokens_map.json") | checkpoint.read_json("tokenizer_config.json")
        self._special_tokens = {
            name: token.get("content") if isinstance(token, dict) else token
            for name, token in settings.items()
            if name.endswith("_token") and isinstance(token, (str, dict))
        }
        source = checkpoint.read_text("chat_template.jinja") or settings.get("chat_template")
        if isinstance(source, list):
            source = next((entry["template"] for entry in source if entry.get("name") == "default"), None)
        self._template_source: str | None = source

    @cached_property
    def _template(self) -> Any:
        # A template is code from the checkpoint's author, so it runs in Jinja's sandbox.
        environment = import_extra("jinja2.sandbox").ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = _to_json
        environment.globals |= {"raise_exception": _refuse, "strftime_now": time.strftime}
        return environment.from_string(self._template_source)

    def _render(self, messages: Sequence[Mapping[str, Any]]) -> str:
        is_list = isinstance(messages, Sequence) and len(messages) > 0
        if not is_list or not all(isinstance(message, Mapping) and "role" in message for message in messages):
            raise TypeError(
                "a prompt is a string, or a list of messages such as {'role': 'user', 'content': 'Hello'}; "
                "generate_ids() takes token ids"
            )
        if self._template_source is None:
            raise CheckpointError("this checkpoint has no chat template; give the prompt as a string")
        failure = import_extra("jinja2").TemplateError
        try:
            return str(self._template.render(messages=messages, add_generation_prompt=True, **self._special_tokens))
        except failure as error:
            raise CheckpointError(f"the chat template fails: {error}") from error

    def encode(self, prompt: Prompt, chat: bool) -> list[int]:
        if isinstance(prompt, str) and chat and self._template_source is not None:
            prompt = [{"role": "user", "content": prompt}]
        text = prompt if isinstance(prompt, str) else self._render(prompt)
        try:
            text.encode()
        except UnicodeError as error:
            raise ValueError(f"the prompt is not valid Unicode: {error}") from None
        # A template writes the special tokens itself.
        return list(self._tokenizer.encode(text, add_special_tokens=isinstance(prompt, str)).ids)

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(ids, skip_special_tokens=True))

    def decode_stream(self, ids: Iterable[int]) -> Iterator[str]:
        """Yield text as soon as it is whole: a character may span several tokens."""
        stream = import_extra("tokenizers.decoders").DecodeStream(skip_special_tokens=True)
        seen, length = [], 0
        for id in ids:
            seen.append(id)
            if text := stream.step(self._tokenizer, id):
                length += len(text)
                yield text
        if rest := self.decode(seen)[length:]:
            yield rest
