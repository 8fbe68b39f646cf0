"""ATB's standard of precision for attention."""

import numpy as np

from atb_py.testing import assert_close
from atb_py.testing._systematic import find_in_floats


def assert_attention_close(actual, reference, baseline=None):
    """Pass by the float standard, or with errors near those of ``baseline``, computed in the result's precision."""
    actual, reference = np.asarray(actual), np.asarray(reference, np.float64)
    try:
        assert_close(actual, reference)
        return
    except AssertionError:
        if baseline is None or not actual.shape == np.shape(baseline) == reference.shape:
            raise

    def figures(values):
        error = np.abs(np.asarray(values).astype(np.float64) - reference)
        relative = error / (np.abs(reference) + 1e-7)
        return np.array([relative.max(), relative.mean(), np.sqrt(np.mean(error**2))])

    rounding = 2.0 ** (-11 if actual.dtype == np.float16 else -8)
    assert np.isfinite(figures(baseline)).all(), "the baseline or the reference is not finite"
    finding = find_in_floats(actual.astype(np.float64), reference, actual.dtype, 8 * rounding)
    assert finding is None, f"whatever the baseline's errors, elements {finding.text}"
    ratios = figures(actual) / np.maximum(figures(baseline), rounding)
    assert (ratios < [10, 2, 2]).all(), f"maximum, mean and RMS errors are {ratios} times the baseline's"
