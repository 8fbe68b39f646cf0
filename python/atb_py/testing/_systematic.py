"""Finds results that are wrong throughout, though each element alone is within an absolute limit.

One small element with a large relative error may be what is left when larger terms cancel. Many together are not, so
these rules count elements. Each returns the wrong ones, and what is wrong with them.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

_FEWEST_IN_A_RESULT = 3
_FEWEST_IN_A_LINE = 8
_FEWEST_FOR_A_BIAS = 16


class Finding(NamedTuple):
    wrong: Mask
    text: str


def find_in_floats(
    got: NDArray[Any], wanted: NDArray[Any], dtype: np.dtype[Any], tolerance: float, scale: float = 0
) -> Finding | None:
    """Judge small values by their own size. Errors of ``tolerance * scale`` are put down to cancellation."""
    finite = np.isfinite(got) & np.isfinite(wanted)
    got, wanted = np.where(finite, got, 0), np.where(finite, wanted, 0)
    size, error = np.abs(wanted), np.abs(got - wanted)
    peak = float(size.max(initial=0))
    smallest = np.nextafter(np.zeros((), dtype).real, np.ones((), dtype).real)
    # Kernels compute in float32, which resolves 2^-24 of the larger values.
    noise = max(float(smallest), 2.0**-24 * min(1, peak), tolerance * scale)
    counted = size > noise
    count = np.count_nonzero(counted)
    if count < _FEWEST_IN_A_RESULT or _is_rounding_residue(size, peak):
        return None

    share = min(max(1 / 16, 8 * tolerance), 1 / 3)
    if (wrong := error > share * peak + noise).any():
        return Finding(wrong, f"are off by more than {share:.0%} of the reference's largest value")
    # A whole row may have one factor in which terms cancel, so this share is larger.
    share = min(max(1 / 16, 32 * tolerance), 1 / 3)
    if (wrong := _where_most(counted & (error > share * size + noise), counted, wanted)).any():
        return Finding(wrong, f"are small, and off by more than {share:.0%} along with most of their row or column")
    for word, excess in ("large", np.abs(got) - size), ("small", size - np.abs(got)):
        wrong = counted & (excess > 2 * tolerance * size + noise)
        if count >= _FEWEST_FOR_A_BIAS and np.count_nonzero(wrong) >= 0.9 * count:
            return Finding(wrong, f"are too {word} by more than {2 * tolerance:.2%}")
    return None


def find_bias(got: NDArray[Any], wanted: NDArray[Any], limit: float) -> Finding | None:
    """Hold the mean of ``(got - wanted) / max(1, |wanted|)`` to ``limit``, allowing for what chance gives."""
    errors = (got - wanted) / np.maximum(1, np.abs(wanted))
    sample = errors[np.isfinite(errors)]
    if sample.size < _FEWEST_FOR_A_BIAS or abs(mean := sample.mean()) <= limit:
        return None
    if abs(mean) <= limit + 4 * sample.std() / math.sqrt(sample.size):
        return None
    return Finding(errors * mean > 0, f"err to one side: the mean error is {mean:.3g}, and its limit {limit:.3g}")


def find_in_quantised(got: NDArray[Any], wanted: NDArray[Any]) -> Finding | None:
    """A right result misses the nearest integer only near a tie, so seldom and to either side."""
    error = got - wanted
    missed = np.abs(error) > 0.5
    counted = (got != 0) | missed
    wrong = _where_most(missed, counted, wanted)
    if wrong.any():
        return Finding(wrong, "are off by one, along with most of their row or column")
    allowed = np.count_nonzero(counted) / 8 + 2 * math.sqrt(np.count_nonzero(missed))
    outwards = np.abs(got) - np.abs(wanted)
    for steps, ways in (error, ("down", "up")), (outwards, ("towards zero", "away from zero")):
        if abs(net := np.sign(steps[missed]).sum()) > allowed:
            return Finding(missed, f"are off by one, and rounded {ways[int(net > 0)]} rather than to the nearest")
    return None


def _is_rounding_residue(size: NDArray[Any], peak: float) -> bool:
    """Whether the reference is zero but for its own rounding, which leaves tiny values of few digits."""
    return any(peak < 64 * ulp and not np.fmod(size, ulp / 4096).any() for ulp in (2.0**-23, 2.0**-52))


def _where_most(wrong: Mask, counted: Mask, wanted: NDArray[Any]) -> Mask:
    """Keep the wrong elements that are a clear majority: of the result, or of a line along any axis."""
    if not wrong.any():
        return wrong

    def is_majority(axis: int | None, fewest: int) -> Any:
        misses, total = wrong.sum(axis, keepdims=True), counted.sum(axis, keepdims=True)
        return (total >= fewest) & (misses >= np.minimum(total, total / 2 + 4))

    most = is_majority(None, _FEWEST_IN_A_RESULT)
    for axis in range(wrong.ndim):
        # Where rows repeat, a column holds one value, and so one cancellation.
        varies = axis == wrong.ndim - 1 or (wanted != wanted.take([0], axis)).any(axis, keepdims=True)
        most = most | (is_majority(axis, _FEWEST_IN_A_LINE) & varies)
    return np.asarray(wrong & most)
