from pathlib import Path

import numpy as np
import pytest

import atb_py
from atb_py.testing import check_operator


@pytest.fixture(scope="module", autouse=True)
def _load():
    atb_py.load_operator(Path(__file__).parent, check=True)


def make_inputs(shape, random):
    return [random(shape), random(shape), random(shape[-1:])]


@pytest.mark.parametrize("epsilon", [1e-5, 0.5])
@pytest.mark.parametrize("shapes", [None, [(3, 6144), (3, 6145), (50, 8192)]], ids=["awkward", "widest"])
def test_matches_the_reference(epsilon, shapes):
    def reference(x, residual, gamma):
        total = x + residual
        return total / np.sqrt(np.mean(total**2, axis=-1, keepdims=True) + epsilon) * gamma, total

    operation = atb_py.Operation("FusedRmsNormOperation", {"epsilon": epsilon})
    check_operator(operation, reference, shapes=shapes, inputs=make_inputs, precision="fused")


def test_refuses_a_row_that_does_not_fit():
    x = np.ones((1, 8193), np.float16)
    with pytest.raises(atb_py.InvalidShapeError, match="at most 8192"):
        atb_py.Operation("FusedRmsNormOperation")(x, x, x[0])
