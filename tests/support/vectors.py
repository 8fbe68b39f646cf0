"""Data and float64 references for the element-wise and row-wise operators."""

import numpy as np


def normal(rng, shape, dtype, scale=1.0):
    return (scale * rng.standard_normal(shape, np.float32)).astype(dtype)


def wide(*arrays):
    widened = [np.asarray(array).astype(np.float64) for array in arrays]
    return widened[0] if len(widened) == 1 else widened


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def softmax(x, axis=-1):
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def rms(x, eps=1e-5, axis=-1):
    return x / np.sqrt(np.mean(x * x, axis, keepdims=True) + eps)


def standardized(x, eps=1e-5, axis=-1):
    return rms(x - x.mean(axis, keepdims=True), eps, axis)


def to_int8(x, lowest=-128):
    return np.clip(np.rint(x), lowest, 127)


def assert_quantized(actual, reference):
    """Stricter than ATB's standard, which a result that is always off by one would meet."""
    assert (actual.dtype, actual.shape) == (np.int8, reference.shape)
    difference = np.abs(actual - reference)
    assert difference.max() <= 1
    assert np.count_nonzero(difference) <= 1 + difference.size // 100


def assert_dynamically_quantized(results, reference):
    y, scale = results
    wanted = np.abs(reference).max(-1) / 127
    assert scale.dtype == np.float32
    np.testing.assert_allclose(scale, wanted, rtol=1e-5)
    assert_quantized(y, to_int8(reference / wanted[..., None]))
