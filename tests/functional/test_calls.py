"""What all the functions share: kinds of array, ``out=``, graphs, and the cache of operations."""

import inspect

import numpy as np
import pytest
import torch

import atb_py
from atb_py import functional as F
from atb_py.functional import _run
from support import assert_close, bf16, f16, f32, raises_status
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


@pytest.mark.parametrize("name", sorted({*F.__all__} - {"linear_accumulate", "reshape_and_cache"}))  # Both in place.
def test_out_is_the_last_keyword(name):
    *_, last = inspect.signature(getattr(F, name)).parameters.values()

    assert (last.name, last.kind, last.default) == ("out", last.KEYWORD_ONLY, None)


def test_out_of_the_wrong_length_is_refused():
    probs, one = np.ones((1, 2), f16), np.ones((1, 1))

    with raises_status("ERROR_INVALID_IN_TENSOR_NUM", "sample: out takes 2 arrays, got 1"):
        F.sample(probs, one.astype(np.int32), one.astype(f16), one.astype(f32), out=probs)


def test_split_and_concat_undo_each_other(rng):
    x = normal(rng, (4, 6), f16)

    assert_close(F.concat(*F.split(x, 2)), x, "exact")


@pytest.mark.parametrize("spell", [int, np.int64, np.array, lambda n: np.array([n]), lambda n: torch.tensor([n])])
def test_integers_come_alone_or_in_any_sequence(spell):
    x = np.array([1, 1], f16)

    assert F.tile(x, spell(2)).shape == F.full(spell(4), 0).shape == (4,)
    assert F.softmax(x, spell(0)).tolist() == [0.5, 0.5]
    assert F.reduce_sum(x[None], spell(-1)).tolist() == [2]


@pytest.mark.parametrize(
    ("status", "message", "call"),
    [
        ("PARAM", "reduce_sum: axis is None", lambda x: F.reduce_sum(x, None)),
        ("PARAM", "cumsum: axis is 1.5", lambda x: F.cumsum(x, 1.5)),
        ("DTYPE", "transpose: x is of type list", lambda x: F.transpose([[1]])),
        ("DTYPE", "cumsum: x is of type int", lambda x: F.cumsum(1)),
        ("DIM", "attention: key is None", lambda x: F.attention(x, None, x, [1])),
        ("PARAM", "value is 16777217", lambda x: F.masked_fill(x.astype(np.int32), x > 0, 2**24 + 1)),
    ],
)
def test_a_bad_argument_is_named(status, message, call):
    with raises_status(status, message):
        call(np.ones((1, 1, 16), f16))


def test_a_bfloat16_scalar_is_a_number():
    assert F.multiply(np.ones(1, f32), bf16(3)).tolist() == [3]
