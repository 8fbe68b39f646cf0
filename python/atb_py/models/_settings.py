"""The values of a checkpoint's JSON files, each checked against the type that it must have."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Callable, Mapping
from typing import Any


class CheckpointError(ValueError):
    """A checkpoint is missing, damaged, or of a kind that is not supported."""

    __module__ = "atb_py.models"


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and -math.inf < value < math.inf


def is_whole(value: Any) -> bool:
    """Whether a value is 0, 1, 2 and so on."""
    return is_number(value) and value >= 0 and value == int(value)


def is_text(value: Any) -> bool:
    return isinstance(value, str)


def is_list_of(is_item: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and all(map(is_item, value))


class Settings:
    """A JSON object from the named file. Null stands for a key's default."""

    def __init__(self, file: str, values: Mapping[str, Any]) -> None:
        self.file, self.values = file, values

    def __contains__(self, key: str) -> bool:
        return self.values.get(key) is not None

    def error(self, key: str, advice: str) -> CheckpointError:
        return CheckpointError(f"{self.file}: {key} is {reprlib.repr(self.values.get(key))}; {advice}")

    def get(self, key: str, is_valid: Callable[[Any], bool], kind: str, default: Any = None) -> Any:
        if key not in self:
            return default
        if not is_valid(self.values[key]):
            raise self.error(key, f"it must be {kind}")
        return self.values[key]

    def flag(self, key: str, default: bool = False) -> bool:
        return bool(self.get(key, lambda value: isinstance(value, bool), "true or false", default))

    def text(self, key: str, default: str = "") -> str:
        return str(self.get(key, is_text, "a string", default))

    def texts(self, key: str) -> list[str]:
        return list(self.get(key, is_list_of(is_text), "a list of strings", []))

    def section(self, key: str) -> dict[str, Any]:
        return dict(self.get(key, lambda value: isinstance(value, dict), "an object", {}))

    def whole(self, key: str, default: int = 0) -> int:
        return int(self.get(key, is_whole, "a whole number", default))

    def positive(self, key: str, default: float | None = None) -> float:
        """Without a default, the key is required."""
        number = self.get(key, lambda value: is_number(value) and value > 0, "a positive number", default)
        if number is None:
            raise CheckpointError(f"{self.file} lacks {key}")
        return float(number)

    def count(self, key: str, default: int | None = None) -> int:
        """A positive whole number. Without a default, the key is required."""
        return self.whole(key, int(self.positive(key, default)))

    def token_ids(self, key: str) -> list[int]:
        """One id or a list of them. Some checkpoints write -1 for no token."""
        given = self.values.get(key, [])
        ids = given if isinstance(given, list) else [given]
        if key in self and not all(type(id) is int for id in ids):
            raise self.error(key, "it must be a token id or a list of them")
        return [id for id in ids if id is not None and id >= 0]
