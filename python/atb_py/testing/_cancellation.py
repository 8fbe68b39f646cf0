"""Signs that a result is what was left when larger terms cancelled, and so is right despite large relative errors."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

# A value with no more significant bits than this has lost about half of its dtype's.
_FEW_BITS = {"bfloat16": 3, "float16": 5}
_FEW_BITS_OF_FLOAT32 = 12
# Each term brings its own rounding, so the error may be several units of the last bit that is left.
_ROUNDINGS = 4


def is_zero_but_for_rounding(size: NDArray[Any]) -> bool:
    """Whether the reference's own terms cancelled, which leaves tiny values of few digits."""
    return any(size.max() < 64 * ulp and not np.fmod(size, ulp / 4096).any() for ulp in (2.0**-23, 2.0**-52))


def is_float32_residue(got: NDArray[Any], wanted: NDArray[Any], tolerance: float) -> bool:
    """Whether the result is the reference plus the noise that float32 leaves of terms of about 1.

    Noise adds to the norm, which dropped or permuted values do not, and no factor explains it.
    """
    error = got - wanted
    if not 2.0**-34 < np.abs(error).max() < 2.0**-18:
        return False
    norm = np.linalg.norm
    if norm(wanted) < 2.0**-44:  # The reference is float64's own residue.
        return True
    unexplained = error - wanted * np.vdot(wanted, error) / np.vdot(wanted, wanted)
    return bool(norm(got) > (1 + 2 * tolerance) * norm(wanted) and not norm(unexplained) < norm(error) / 2)


def lost_digits(got: NDArray[Any], wanted: NDArray[Any], dtype: np.dtype[Any]) -> float:
    """Return the error to allow if nearly all values have few digits, as differences of nearly equal terms have."""
    values = np.abs(got[got != 0]).astype(np.float64)
    is_constant = got.size > 2 and (got == got.flat[0]).all()
    if values.size == 0 or is_constant or _has_few_digits(values, dtype).mean() < 0.9:
        return 0
    fractions, exponents = np.frexp(values)
    significands = np.ldexp(fractions, 53).astype(np.int64)
    last_bits = np.ldexp(significands & -significands, exponents - 53)
    step = float(np.quantile(last_bits, 0.25, method="lower"))
    # A reference in the same steps shows that nothing had to be rounded.
    return _ROUNDINGS * step if np.fmod(np.abs(wanted), step).any() else 0


def cancelled_peaks(got: NDArray[Any], wanted: NDArray[Any], dtype: np.dtype[Any], noise: float) -> NDArray[np.bool_]:
    """Find each row's largest value, if it alone is off and has few digits: ``p - 1`` in a softmax's gradient."""
    if got.ndim == 0:
        return np.zeros((), bool)
    size = np.abs(wanted)
    is_off = np.abs(got - wanted) > size / 16 + noise
    is_alone = (is_off.sum(-1, keepdims=True) == 1) & ((size > noise).sum(-1, keepdims=True) > 2)
    peaks = is_off & is_alone & (size == size.max(-1, keepdims=True)) & _has_few_digits(np.abs(got), dtype)
    # If all are at the ends of their rows, a tail was dropped.
    return np.asarray(peaks & peaks[..., :-1].any())


def _has_few_digits(sizes: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[np.bool_]:
    fractions, _ = np.frexp(sizes)
    return np.asarray(np.ldexp(fractions, _FEW_BITS.get(dtype.name, _FEW_BITS_OF_FLOAT32)) % 1 == 0)
