"""The base class of an operator's test."""

import unittest
from typing import Any

import numpy as np

from atb_py.testing._precision import to_array

run_tests = unittest.main


class TestCase(unittest.TestCase):
    def assertRtolEqual(self, x: Any, y: Any, prec: float = 1e-4, prec16: float = 1e-3) -> None:
        """Allow an absolute and a relative ``prec``, or ``prec16`` for 16-bit floats. Integers must be equal."""
        expected, actual = to_array(x), to_array(y)
        if actual.dtype.kind in "iub":
            np.testing.assert_array_equal(actual, expected, strict=True)
            return
        limit = prec16 if actual.itemsize == 2 else prec
        wide = np.complex128 if actual.dtype.kind == "c" else np.float64
        self.assertEqual(actual.shape, expected.shape)  # noqa: PT009
        np.testing.assert_allclose(actual.astype(wide), expected.astype(wide), rtol=limit, atol=limit)
