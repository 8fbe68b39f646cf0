"""ATB's standards of precision."""

from __future__ import annotations

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from atb_py._dtypes import is_torch_dtype, numpy_dtype
from atb_py._errors import param_error
from atb_py.testing._systematic import Finding, find_bias, find_in_floats, find_in_quantised, find_truncation

Precision = Literal["exact", "float", "quantising", "fused"]

# Each element must have |actual - reference| <= 2^-bits * max(1, |reference|).
_BITS: dict[str, dict[str, int]] = {
    "exact": {},
    "float": {"float16": 8, "bfloat16": 7, "float32": 11},
    "quantising": {"float16": 8, "bfloat16": 7, "float32": 11},
    "fused": {"float16": 9, "bfloat16": 7, "float32": 12},
}
# The mean error, on the same scale, must be within 2^-bits.
_BIAS_BITS = {"float16": 10, "bfloat16": 7, "float32": 14}


class Difference(NamedTuple):
    text: str
    position: tuple[int, ...] | None = None
    may_be_cancellation: bool = False


def require_standard(precision: str, scale: float) -> None:
    if precision not in _BITS:
        raise param_error(f"the precision is {precision!r}; use one of {', '.join(map(repr, _BITS))}")
    if not 0 <= scale < math.inf:
        raise param_error(f"the scale is {scale!r}; use the size of the terms that cancel, or 0")


def to_array(value: Any) -> NDArray[Any]:
    if is_torch_dtype(getattr(value, "dtype", None)):
        value = value.detach().cpu()
        if value.is_floating_point():  # NumPy cannot take bfloat16 from PyTorch.
            return np.asarray(value.double()).astype(numpy_dtype(value.dtype))
    return np.asarray(value.numpy() if hasattr(value, "numpy") else value)


def _tolerance(bits: int | None, dtype: np.dtype[Any], k: int) -> float:
    return 0.0 if bits is None else 2.0 ** ((k >= 2048) + (k >= 16384 and dtype == np.float32) - bits)


def _widest(*dtypes: np.dtype[Any]) -> type[np.inexact[Any]]:
    """Choose a type that holds every value of each. float64 would round the large 64-bit integers."""
    if any(dtype.kind == "c" for dtype in dtypes):
        return np.complex128
    return np.longdouble if any(dtype.kind in "iuO" and dtype.itemsize == 8 for dtype in dtypes) else np.float64


def find_missing(actual: NDArray[Any], reference: NDArray[Any]) -> str | None:
    """NumPy would turn None into NaN, and text into the number that it spells."""
    for name, array in ("result", actual), ("reference", reference):
        if array.dtype.kind in "SU" or (array.dtype.kind == "O" and any(value is None for value in array.flat)):
            return f"the {name} is {array.tolist()!r:.80}, not numbers"
    return None


def describe(finding: Finding, actual: NDArray[Any], reference: NDArray[Any]) -> Difference:
    wrong = np.asarray(finding.wrong)
    first = tuple(int(i) for i in np.unravel_index(np.argmax(wrong), wrong.shape))
    return Difference(
        f"{np.count_nonzero(wrong)} of {wrong.size} {actual.dtype} elements {finding.text}; at {list(first)} the "
        f"result is {actual[first]}, the reference {reference[first]}",
        first,
    )


def compare(
    actual: NDArray[Any], reference: NDArray[Any], precision: Precision, k: int = 0, scale: float = 0
) -> Difference | None:
    if missing := find_missing(actual, reference):
        return Difference(missing)
    if actual.shape != reference.shape:
        return Difference(f"the shape is {actual.shape}, the reference's {reference.shape}")
    dtype = actual.dtype
    is_quantised = dtype == np.int8 and precision == "quantising"
    tolerance = _tolerance(_BITS[precision].get(dtype.name), dtype, k)
    with np.errstate(all="ignore"):
        wide = _widest(dtype, reference.dtype)
        got, wanted = actual.astype(wide), reference.astype(wide)
        limits = np.ones(got.shape) if is_quantised else tolerance * np.maximum(1, np.abs(wanted))
        good = (np.isfinite(wanted) & (np.abs(got - wanted) <= limits)) | (np.isnan(got) & np.isnan(wanted))
        if (infinite := np.isinf(got)).any():
            good |= infinite & (got == reference.astype(dtype).astype(wide))
        if not good.all():
            text, first, _ = describe(Finding(~good, f"miss the {precision} standard"), actual, reference)
            return Difference(f"{text}, the limit {limits[first]:.3g}", first)

        got, wanted = got.real, wanted.real
        finding = find_in_quantised(got, wanted) if is_quantised else None
        if tolerance:
            if finding := find_in_floats(got, wanted, dtype, tolerance, scale):
                text, first, _ = describe(finding, actual, reference)
                return Difference(f"{text} (if larger terms cancel in it, give their size as scale=)", first, True)
            finding = find_bias(got, wanted, _tolerance(_BIAS_BITS[dtype.name], dtype, k))
            finding = finding or find_truncation(actual, wanted)
    return describe(finding, actual, reference) if finding else None


def assert_close(actual: Any, reference: Any, precision: Precision = "float", *, k: int = 0, scale: float = 0) -> None:
    """Require ``|actual - reference| <= t * max(1, |reference|)`` of every element, with ATB's ``t``.

    That alone would pass zeros for any small values, so a result that is wrong throughout also fails:

    - an error above a sixteenth of the reference's largest value, and above 2^-21;
    - a result, row or column in which most values are off by more than ``32 * t``, or a sixteenth if that is more, of
      their own size;
    - a tail of zeros, where the reference has values of its usual size;
    - values that are nearly all too large, or too small, by ``2 * t`` of their own size;
    - a mean error above ATB's limit for a bias: 2^-10, 2^-7 and 2^-14 for float16, bfloat16 and float32;
    - floats that are nearly all the reference with its last digits cut off;
    - int8 values that are mostly off by one, or often and to one side, unless they are ties that went to even.

    A result that shows that larger terms cancelled, by its few digits or by noise below 2^-18, is allowed their
    rounding. One that cancels to zeros looks like one that was never computed, so it needs ``scale``.

    ATB counts NaN and infinity as 0. Here they must be where the reference has them, once it is rounded to the
    result's dtype.

    Args:
        actual: Its dtype chooses ``t``. Integers must be equal.
        reference: Best computed in float64.
        precision: ATB's class of operator. For float16, bfloat16 and float32, ``"float"`` gives 2^-8, 2^-7 and
            2^-11, and ``"fused"`` 2^-9, 2^-7 and 2^-12. ``"quantising"`` is ``"float"`` with int8 off by at most 1.
        k: The length of a matrix product's sums; from 2048 on, ``t`` is doubled.
        scale: For a result that is, throughout, the small difference of larger terms: their size. The first four
            rules then pass over errors up to ``t * scale``.

    Raises:
        AssertionError: With the first wrong element.
    """
    __tracebackhide__ = True
    require_standard(precision, scale)
    if difference := compare(to_array(actual), to_array(reference), precision, k, scale):
        raise AssertionError(difference.text)
