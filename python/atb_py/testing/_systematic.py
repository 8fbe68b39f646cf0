"""Finds results that are wrong throughout, though each element alone is within an absolute limit.

One small element with a large relative error may be what is left when larger terms cancel. Many together are not, so
these rules count elements. Each returns the wrong ones, and what is wrong with them.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from atb_py.testing._cancellation import cancelled_peaks, is_float32_residue, is_zero_but_for_rounding, lost_digits

Mask = NDArray[np.bool_]

_FEWEST_IN_A_RESULT = 3
_FEWEST_IN_A_LINE = 8
_FEWEST_FOR_A_BIAS = 16
_FEWEST_FOR_TRUNCATION = 64
# What float32 may leave when terms of about 1 cancel. An error this small counts only along with many others.
_FLOAT32_RESIDUE = 2.0**-21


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
    if count == 0 or is_zero_but_for_rounding(size) or is_float32_residue(got, wanted, tolerance):
        return None
    if peak < 1:
        noise = max(noise, lost_digits(got, wanted, dtype))
        error = np.where(cancelled_peaks(got, wanted, dtype, noise), 0, error)

    share = min(max(1 / 16, 8 * tolerance), 1 / 3)
    if (wrong := error > share * peak + max(noise, _FLOAT32_RESIDUE)).any():
        return Finding(wrong, f"are off by more than {share:.0%} of the reference's largest value")
    # A whole row may have one factor in which terms cancel, so this share is larger.
    share = min(max(1 / 16, 32 * tolerance), 1 / 3)
    if (wrong := _where_most(counted & (error > share * size + noise), counted, wanted)).any():
        return Finding(wrong, f"are small, and off by more than {share:.0%} along with most of their row or column")
    if (wrong := _dropped_tail(got, size, size > noise)).any():
        return Finding(wrong, "are zeros at the end, where the reference has values of its usual size")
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


def find_truncation(actual: NDArray[Any], wanted: NDArray[Any]) -> Finding | None:
    """Rounding errors go both ways, so they do not give, nearly everywhere, the reference with its last digits cut."""
    size, wanted_size = np.abs(actual.astype(wanted.dtype)), np.abs(wanted)
    is_inexact = np.isfinite(wanted_size) & (size > 0) & (size != wanted_size)
    fewest = 0.99 * np.count_nonzero(is_inexact)
    if np.count_nonzero(is_inexact & (size < wanted_size)) < max(fewest, _FEWEST_FOR_TRUNCATION):
        return None
    next_size = np.nextafter(np.abs(actual), np.array(np.inf, actual.dtype)).astype(wanted.dtype)
    steps = (wanted_size - size) / (next_size - size)
    is_cut = is_inexact & (steps > 0) & (steps < 1)
    wrong = is_cut & (steps > 0.6)
    # Equal values are rounded alike, so each counts once.
    if np.count_nonzero(is_cut) < fewest or np.unique(size[wrong]).size < _FEWEST_FOR_TRUNCATION / 2:
        return None
    return Finding(wrong, "are rounded towards zero rather than to the nearest")


def find_in_quantised(got: NDArray[Any], wanted: NDArray[Any]) -> Finding | None:
    """A right result misses the nearest integer only near a tie, so seldom and to either side."""
    error = got - wanted
    missed = np.abs(error) > 0.5 + 1 / 32
    counted = (got != 0) | missed
    if _are_ties(got[missed], wanted[missed], int(counted.sum())):
        return None
    wrong = _where_most(missed, counted, wanted)
    if wrong.any():
        return Finding(wrong, "are off by one, along with most of their row or column")
    allowed = np.count_nonzero(counted) / 8 + 2 * math.sqrt(np.count_nonzero(missed))
    outwards = np.abs(got) - np.abs(wanted)
    for steps, ways in (error, ("down", "up")), (outwards, ("towards zero", "away from zero")):
        if abs(net := np.sign(steps[missed]).sum()) > allowed:
            return Finding(missed, f"are off by one, and rounded {ways[int(net > 0)]} rather than to the nearest")
    return None


def _are_ties(got: NDArray[Any], wanted: NDArray[Any], count: int) -> bool:
    """Whether these misses come from breaking ties to even on one side, and in another way on the other."""
    if got.size > 0.5 * count + 2 * math.sqrt(count) or got.size == count or np.unique(np.abs(wanted)).size < 3:
        return False
    return not (got % 2).any() or not (wanted % 2).any()


def _dropped_tail(got: NDArray[Any], size: NDArray[Any], counted: Mask) -> Mask:
    """A tail that underflows is far smaller than the other values. One that was left out is not."""
    is_tail = np.logical_and.accumulate(got.ravel()[::-1] == 0)[::-1].reshape(got.shape)
    wrong = np.asarray(is_tail & counted)
    if np.count_nonzero(wrong) < _FEWEST_IN_A_RESULT or np.median(size[wrong]) < np.median(size[counted]) / 4:
        return np.zeros_like(wrong)
    return wrong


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
