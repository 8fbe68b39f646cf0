"""Turning messages into a prompt's text. A template comes from the checkpoint's author, so it is not trusted."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache, lru_cache
from typing import Any, NoReturn

import numpy as np

from atb_py._extras import from_extra
from atb_py.models._settings import CheckpointError

with from_extra("models"):
    import jinja2.ext
    import jinja2.parser
    import jinja2.sandbox
    import jinja2.utils


class _RefusalError(ValueError):
    """What a template raises on purpose."""


def _refuse(message: str) -> NoReturn:
    raise _RefusalError(message)


def _to_json(
    value: object, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    """Jinja's own filter escapes HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


class _GenerationTag(jinja2.ext.Extension):
    """``{% generation %}`` marks the assistant's text for training, and leaves it as it is."""

    tags = {"generation"}  # noqa: RUF012 - Jinja's interface

    def parse(self, parser: jinja2.parser.Parser) -> jinja2.nodes.Node:
        parser.stream.skip()
        return jinja2.nodes.Scope(list(parser.parse_statements(("name:endgeneration",), drop_needle=True)))


class _Namespace(jinja2.utils.Namespace):
    """Python and Jinja look up special attributes outside the sandbox, so a template may not supply any."""

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("__") and name != "__class__":
            raise AttributeError(name)
        return super().__getattribute__(name)


def _dict(*items: Any, **named: Any) -> dict[Any, Any]:
    """The class itself would let a template call the methods that the sandbox forbids on its instances."""
    return dict(*items, **named)


_dict.fromkeys = dict.fromkeys  # type: ignore[attr-defined]


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[jinja2.ext.loopcontrols, _GenerationTag]
    )
    environment.filters["tojson"] = _to_json
    environment.globals.update(
        dict=_dict,
        namespace=_Namespace,
        raise_exception=_refuse,
        strftime_now=lambda format: datetime.now().strftime(format),
    )
    return environment


def _as_data(value: Any) -> Any:
    """Return a copy in built-in types, since the sandbox would let a template call the methods of other objects."""
    if isinstance(value, np.generic):
        value = value.item()
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(value, "model_dump"):  # A pydantic model, as the clients of chat services return.
        value = value.model_dump()
    if isinstance(value, Mapping):
        return {_as_data(key): _as_data(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(map(_as_data, value))
    if value is None or isinstance(value, (str, int, float)):
        return json.loads(json.dumps(value))  # Drops a subclass, such as an enum.
    return f"<{type(value).__name__}>"


def _as_message(given: Mapping[str, Any]) -> dict[str, Any]:
    message = {key: value for key, value in _as_data(given).items() if value is not None}
    # Templates differ in what they call an assistant's reasoning.
    reasonings = [message[key] for key in ("reasoning_content", "thinking", "reasoning") if key in message]
    if reasonings:
        message.setdefault("thinking", reasonings[0])
        message["reasoning_content"] = reasonings[0]
    return message


@lru_cache(maxsize=16)
def _compiled(source: str) -> jinja2.Template:
    return _environment().from_string(source)


def render(source: str, messages: Sequence[Mapping[str, Any]], named_tokens: Mapping[str, str]) -> str:
    """Return the text after which the assistant answers."""
    given = {"messages": list(map(_as_message, messages)), "tools": None, "documents": None}
    try:
        return _compiled(source).render({**named_tokens, **given, "add_generation_prompt": True})
    except _RefusalError as error:
        raise ValueError(f"the chat template refuses these messages: {error}") from None
    except Exception as error:  # A template's expressions can raise anything.
        raise CheckpointError(f"the chat template fails: {type(error).__name__}: {error}") from error
