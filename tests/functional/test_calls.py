"""What all the functions share: kinds of array, ``out=``, graphs, and the cache of operations."""

import numpy as np
import pytest
import torch

import atb_py
from atb_py import functional as F
from atb_py.functional import _run
from support import assert_close, f16, f32, raises_status
from support.vectors import normal


@pytest.mark.parametrize("kind", [np.array, torch.from_numpy, atb_py.Tensor])
def test_the_result_is_of_the_first_inputs_kind(kind):
    x, out = kind(np.array([1, 2], f32)), kind(np.zeros(2, f32))

    assert type(F.add(x, np.ones(2, f32))) is type(x)
    assert F.multiply(x, np.float32(3), out=out) is out
    assert (out if kind is np.array else out.numpy()).tolist() == [3, 6]


def test_a_graph_of_functions_gives_what_the_calls_give(rng):
    def block(x, residual, gamma):
        y, total = F.add_rms_norm(x, residual, gamma)
        return F.softmax(F.add(F.swiglu(y), F.full([32], 0.5)), -2), F.cast(total, torch.float32)

    graph = atb_py.graph(block)
    for rows in (3, 50):
        inputs = normal(rng, (rows, 64), f16), normal(rng, (rows, 64), f16), normal(rng, 64, f16)
        for traced, eager in zip(graph(*inputs), block(*inputs), strict=True):
            assert_close(traced, eager, "exact")


def test_parameters_that_compare_equal_are_told_apart():
    x = np.ones(1, f32)

    assert [np.signbit(F.multiply(x, zero)).item() for zero in (0.0, -0.0)] == [False, True]


def test_the_cache_of_operations_is_bounded():
    x = np.ones(1, f32)

    for factor in range(_run._MAX_OPERATIONS + 10):
        assert F.multiply(x, factor).item() == factor

    assert len(_run._operations) <= _run._MAX_OPERATIONS


def test_a_missing_axis_is_named():
    with raises_status("PARAM", r"softmax: axis is -3, but x has shape \[2, 2\]"):
        F.softmax(np.ones((2, 2), f32), -3)
