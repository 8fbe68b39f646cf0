"""The angles of the rotary position embedding."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from atb_py.models._config import Config
from atb_py.models._settings import CheckpointError, Settings

if TYPE_CHECKING:
    from numpy.typing import NDArray

_KINDS = ("default", "linear", "dynamic", "llama3", "yarn")


def _trained_length(rope: Settings) -> float:
    return rope.positive("original_max_position_embeddings")


def _llama3_slowdown(rope: Settings, frequencies: NDArray[Any]) -> NDArray[Any]:
    """How far each frequency is scaled, from 0 to 1, by the turns that it makes over the trained length."""
    turns = frequencies * _trained_length(rope) / (2 * math.pi)
    low, high = rope.positive("low_freq_factor"), rope.positive("high_freq_factor")
    return np.asarray(np.interp(turns, [low, max(low, high)], [1.0, 0.0]))


def _yarn_slowdown(rope: Settings, theta: float, pairs: int) -> NDArray[Any]:
    """The same, on a ramp between the pairs that make beta_fast and beta_slow turns."""
    first, last = (
        pairs * math.log(_trained_length(rope) / (2 * math.pi * turns), theta)
        for turns in (rope.positive("beta_fast", 32), rope.positive("beta_slow", 1))
    )
    if rope.flag("truncate", "truncate" not in rope.values):
        first, last = math.floor(first), math.ceil(last)
    first, last = max(first, 0), min(last, 2 * pairs - 1)
    return np.clip((np.arange(pairs) - first) / (last - first or 1e-3), 0, 1)


def _yarn_amplitude(rope: Settings, factor: float) -> float:
    growth = 0.1 * math.log(max(factor, 1))
    if rope.values.get("mscale") and rope.values.get("mscale_all_dim"):
        usual = (1 + growth * rope.positive("mscale")) / (1 + growth * rope.positive("mscale_all_dim"))
    else:
        usual = 1 + growth
    return rope.positive("attention_factor", usual)


class Rotation:
    def __init__(self, config: Config) -> None:
        rope, pairs = Settings("config.json", config.rope), config.head_size // 2
        kind, theta = rope.text("rope_type"), rope.positive("rope_theta", 10000)
        if kind not in _KINDS:
            raise CheckpointError(f"the rope scaling {kind!r} is not supported; use {', '.join(_KINDS)}")
        if rope.positive("partial_rotary_factor", 1) != 1:
            raise CheckpointError("a partial_rotary_factor other than 1 is not supported")
        frequencies = theta ** -(np.arange(pairs) / pairs)
        self._amplitude = 1.0
        # Dynamic scaling starts beyond max_position_embeddings, where the context ends.
        if kind not in ("default", "dynamic"):
            stretch = rope.positive("max_position_embeddings") / _trained_length(rope)
            factor = rope.positive("factor", stretch if kind == "yarn" else None)
            slowdown = np.ones(pairs)
            if kind == "llama3":
                slowdown = _llama3_slowdown(rope, frequencies)
            elif kind == "yarn":
                slowdown, self._amplitude = _yarn_slowdown(rope, theta, pairs), _yarn_amplitude(rope, factor)
            frequencies *= 1 - slowdown + slowdown / factor
        self._frequencies = frequencies

    def tables(self, length: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Return cos and sin, each [length, head_size]."""
        angles = np.outer(np.arange(length), self._frequencies)
        cos, sin = (np.tile((self._amplitude * wave(angles)).astype(np.float32), 2) for wave in (np.cos, np.sin))
        return cos, sin
