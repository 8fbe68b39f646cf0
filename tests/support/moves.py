"""Data for operators that only move elements, and a comparison of their bits."""

import math

import numpy as np


def random_bits(rng, shape, dtype):
    """Draw every bit pattern alike, NaNs too."""
    if dtype == np.bool_:
        return rng.integers(0, 2, shape).astype(dtype)
    return np.frombuffer(bytearray(rng.bytes(math.prod(shape) * np.dtype(dtype).itemsize)), dtype).reshape(shape)


def assert_same_bits(actual, expected):
    actual = actual if isinstance(actual, np.ndarray) else actual.numpy()
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.tobytes() != expected.tobytes():
        unsigned = f"u{actual.itemsize}"
        np.testing.assert_array_equal(actual.view(unsigned), expected.view(unsigned))


def ints(*values):
    return np.array(values, np.int32)
