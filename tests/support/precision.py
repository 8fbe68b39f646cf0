"""ATB's standards of precision."""

import numpy as np

# Each element must have |actual - reference| <= 2^-bits * max(1, |reference|).
_BITS = {
    "float": {"float16": 8, "bfloat16": 7, "float32": 11},
    "quantising": {"float16": 8, "bfloat16": 7, "float32": 11},
    "fused": {"float16": 9, "bfloat16": 7, "float32": 12},
}


def tolerance(dtype, precision, k=0):
    if precision == "exact":
        return 0.0
    bits = _BITS[precision].get(dtype.name)
    if bits is None:
        return 0.0
    return 2.0 ** -(bits - (k >= 2048) - (k >= 16384 and dtype.name == "float32"))


def assert_close(actual, reference, precision="float", *, k=0):
    """Compare by the result's dtype and a class: "exact", "float", "quantising" or "fused".

    ``k`` is the length of a matrix product's sums. Stricter than ATB, which counts NaN and infinity as 0: here they
    must be where the reference, rounded to the result's dtype, has them.
    """
    actual, reference = np.asarray(actual), np.asarray(reference)
    assert actual.shape == reference.shape, f"the shape is {actual.shape}, the reference's {reference.shape}"
    if actual.dtype.kind in "iub" and precision != "quantising":
        np.testing.assert_array_equal(actual, reference)
        return
    with np.errstate(all="ignore"):
        got, wanted = actual.astype(np.float64), reference.astype(np.float64)
        rounded = wanted if actual.dtype.kind in "iub" else reference.astype(actual.dtype).astype(np.float64)
        if actual.dtype == np.int8:
            allowed = np.ones_like(wanted)
        else:
            allowed = tolerance(actual.dtype, precision, k) * np.maximum(1, np.abs(wanted))
        good = (np.isfinite(wanted) & (np.abs(got - wanted) <= allowed)) | (np.isnan(got) & np.isnan(wanted))
        good |= np.isinf(got) & (got == rounded)
    if not good.all():
        first = tuple(int(i) for i in np.argwhere(~good)[0])
        raise AssertionError(
            f"{np.count_nonzero(~good)} of {good.size} {actual.dtype} elements miss the {precision} standard; "
            f"at {first} the result is {got[first]}, the reference {wanted[first]}, the limit {allowed[first]:.3g}"
        )


def assert_attention_close(actual, reference, baseline=None):
    """Pass by the float standard, or with errors near those of ``baseline``, computed in the result's precision."""
    actual, reference = np.asarray(actual), np.asarray(reference, np.float64)
    try:
        assert_close(actual, reference)
        return
    except AssertionError:
        if baseline is None or actual.shape != reference.shape:
            raise

    def figures(values):
        error = np.abs(np.asarray(values).astype(np.float64) - reference)
        relative = error / (np.abs(reference) + 1e-7)
        return np.array([relative.max(), relative.mean(), np.sqrt(np.mean(error**2))])

    ratios = figures(actual) / np.maximum(figures(baseline), 2.0 ** (-11 if actual.dtype == np.float16 else -8))
    assert (ratios < [10, 2, 2]).all(), f"maximum, mean and RMS errors are {ratios} times the baseline's"
