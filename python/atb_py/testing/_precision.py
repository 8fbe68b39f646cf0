"""ATB's standards of precision."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from atb_py._dtypes import is_torch_dtype, numpy_dtype
from atb_py._errors import param_error

Precision = Literal["exact", "float", "quantising", "fused"]

# Each element must have |actual - reference| <= 2^-bits * max(1, |reference|).
_BITS: dict[str, dict[str, int]] = {
    "exact": {},
    "float": {"float16": 8, "bfloat16": 7, "float32": 11},
    "quantising": {"float16": 8, "bfloat16": 7, "float32": 11},
    "fused": {"float16": 9, "bfloat16": 7, "float32": 12},
}


class Difference(NamedTuple):
    text: str
    position: tuple[int, ...] | None = None


def require_precision(precision: str) -> None:
    if precision not in _BITS:
        raise param_error(f"the precision is {precision!r}; use one of {', '.join(map(repr, _BITS))}")


def to_array(value: Any) -> NDArray[Any]:
    if is_torch_dtype(getattr(value, "dtype", None)):
        value = value.detach().cpu()
        if value.is_floating_point():  # NumPy cannot take bfloat16 from PyTorch.
            return np.asarray(value.double()).astype(numpy_dtype(value.dtype))
    return np.asarray(value.numpy() if hasattr(value, "numpy") else value)


def _limits(dtype: np.dtype[Any], wanted: NDArray[Any], precision: Precision, k: int) -> NDArray[Any]:
    if dtype == np.int8 and precision == "quantising":
        return np.ones_like(wanted)
    if (bits := _BITS[precision].get(dtype.name)) is None:
        return np.zeros_like(wanted)
    bits -= (k >= 2048) + (k >= 16384 and dtype.name == "float32")
    return np.asarray(2.0**-bits * np.maximum(1, np.abs(wanted)))


def compare(actual: NDArray[Any], reference: NDArray[Any], precision: Precision, k: int = 0) -> Difference | None:
    if actual.shape != reference.shape:
        return Difference(f"the shape is {actual.shape}, the reference's {reference.shape}")
    is_integer = actual.dtype.kind in "iub"
    with np.errstate(all="ignore"):
        wide = np.complex128 if "c" in (actual.dtype.kind, reference.dtype.kind) else np.float64
        got, wanted = actual.astype(wide), reference.astype(wide)
        limits = _limits(actual.dtype, np.abs(wanted), precision, k)
        if is_integer and not limits.any():
            good = np.asarray(actual == reference)
        else:
            rounded = wanted if is_integer else reference.astype(actual.dtype).astype(wide)
            good = (np.isfinite(wanted) & (np.abs(got - wanted) <= limits)) | (np.isnan(got) & np.isnan(wanted))
            good |= np.isinf(got) & (got == rounded)
    if good.all():
        return None
    first = tuple(int(i) for i in np.unravel_index(np.argmin(good), good.shape))
    return Difference(
        f"{np.count_nonzero(~good)} of {good.size} {actual.dtype} elements miss the {precision} standard; at "
        f"{list(first)} the result is {actual[first]}, the reference {reference[first]}, the limit {limits[first]:.3g}",
        first,
    )


def assert_close(actual: Any, reference: Any, precision: Precision = "float", *, k: int = 0) -> None:
    """Require ``|actual - reference| <= t * max(1, |reference|)`` of every element, with ATB's ``t``.

    Stricter than ATB, which counts NaN and infinity as 0: here they must be where the reference has them, once it
    is rounded to the result's dtype.

    Args:
        actual: Its dtype chooses ``t``. Integers must be equal.
        reference: Best computed in float64.
        precision: ATB's class of operator. For float16, bfloat16 and float32, ``"float"`` gives 2^-8, 2^-7 and
            2^-11, and ``"fused"`` 2^-9, 2^-7 and 2^-12. ``"quantising"`` is ``"float"`` with int8 off by at most 1.
        k: The length of a matrix product's sums; from 2048 on, ``t`` is doubled.

    Raises:
        AssertionError: With the first wrong element.
    """
    __tracebackhide__ = True
    require_precision(precision)
    if difference := compare(to_array(actual), to_array(reference), precision, k):
        raise AssertionError(difference.text)
