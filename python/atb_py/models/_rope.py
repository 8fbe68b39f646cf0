"""The angles of the rotary position embedding."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from atb_py.models._config import CheckpointError, Config, positive

if TYPE_CHECKING:
    from numpy.typing import NDArray

_KINDS = ("default", "linear", "dynamic", "llama3", "yarn")


def _trained_length(rope: Mapping[str, Any]) -> float:
    return positive(rope, "original_max_position_embeddings", rope["max_position_embeddings"])


def _llama3_slowdown(rope: Mapping[str, Any], frequencies: NDArray[Any]) -> NDArray[Any]:
    """How far each frequency is scaled, from 0 to 1, by the turns that it makes over the trained length."""
    turns = frequencies * _trained_length(rope) / (2 * math.pi)
    ramp = [positive(rope, "low_freq_factor"), positive(rope, "high_freq_factor")]
    return np.asarray(np.interp(turns, ramp, [1.0, 0.0]))


def _yarn_slowdown(rope: Mapping[str, Any], theta: float, pairs: int) -> NDArray[Any]:
    """The same, on a ramp between the pairs that make beta_fast and beta_slow turns."""
    first, last = (
        pairs * math.log(_trained_length(rope) / (2 * math.pi * turns), theta)
        for turns in (positive(rope, "beta_fast", 32), positive(rope, "beta_slow", 1))
    )
    if rope.get("truncate", True):
        first, last = math.floor(first), math.ceil(last)
    first, last = max(first, 0), min(last, 2 * pairs - 1)
    return np.clip((np.arange(pairs) - first) / (last - first or 1e-3), 0, 1)


def _yarn_amplitude(rope: Mapping[str, Any], factor: float) -> float:
    growth = 0.1 * math.log(max(factor, 1))
    if rope.get("mscale") and rope.get("mscale_all_dim"):
        usual = (1 + growth * positive(rope, "mscale")) / (1 + growth * positive(rope, "mscale_all_dim"))
    else:
        usual = 1 + growth
    return positive(rope, "attention_factor", usual)


class Rotation:
    def __init__(self, config: Config) -> None:
        rope, pairs = config.rope, config.head_size // 2
        kind, theta = rope["rope_type"], positive(rope, "rope_theta", 10000)
        if kind not in _KINDS:
            raise CheckpointError(f"the rope scaling {kind!r} is not supported; use {', '.join(_KINDS)}")
        if positive(rope, "partial_rotary_factor", 1) != 1:
            raise CheckpointError("a partial_rotary_factor other than 1 is not supported")
        frequencies = theta ** -(np.arange(pairs) / pairs)
        self._amplitude = 1.0
        # Dynamic scaling starts beyond max_position_embeddings, where the context ends.
        if kind not in ("default", "dynamic"):
            factor = positive(rope, "factor", config.context / _trained_length(rope) if kind == "yarn" else None)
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
