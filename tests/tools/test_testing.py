import numpy as np
import pytest

import atb_py
from atb_py.testing import AWKWARD_SHAPES, OperatorMismatch, assert_close, check_operator
from support import bf16, f16, f32, i8, i64


@pytest.mark.parametrize(
    ("dtype", "precision", "k", "bits"),
    [
        (f16, "float", 0, 8),
        (bf16, "float", 0, 7),
        (f32, "fused", 0, 12),
        (f16, "float", 2048, 7),
        (f32, "float", 16384, 9),
    ],
)
def test_tolerances(dtype, precision, k, bits):
    actual = np.array([0, 64], dtype)
    assert_close(actual, np.array([1, 64]) * 2.0**-bits * 0.99 + [0, 64], precision, k=k)
    with pytest.raises(AssertionError, match=r"1 of 2 .* at \[1\] the result is 64"):
        assert_close(actual, [0, 64 * (1 + 2.0**-bits * 1.1)], precision, k=k)


def test_special_values_and_integers():
    assert_close(np.array([np.nan, np.inf], f16), [np.nan, 1e6])
    assert_close(np.array([3], i8), [4], "quantising")
    for actual, reference in [(f16([np.nan]), [0]), (f16([1]), [np.inf]), (i8([3]), [4]), (i64([2**60]), [2**60 + 1])]:
        with pytest.raises(AssertionError):
            assert_close(actual, reference)
    with pytest.raises(AssertionError, match="the shape is"):
        assert_close(f32([1, 1]), [1])
    with pytest.raises(atb_py.InvalidParamError, match="use one of"):
        assert_close(f32([1]), [1], "close")


def test_a_right_operator_passes_every_shape():
    assert check_operator("AddcustomOperation", lambda x, y: x + y) == len(AWKWARD_SHAPES)


def test_a_graph_needs_its_dtypes():
    add = atb_py.Operation("AddcustomOperation")

    @atb_py.graph
    def add3(x, y, z):
        return add(add(x, y), z)

    assert check_operator(add3, lambda x, y, z: x + y + z, dtypes=["int32"], shapes=[(5,), (3, 9)]) == 2
    with pytest.raises(atb_py.InvalidParamError, match="pass dtypes="):
        check_operator(add3, lambda x, y, z: x + y + z)


def test_inputs_of_other_shapes_and_refused_shapes():
    def rms_norm(x, gamma):
        return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + 1e-5) * gamma

    def inputs(shape, random):
        return [random(shape), random(shape[-1:])]

    operation = atb_py.Operation("RmsNormOperation", {"layerType": "RMS_NORM_NORM"})
    accepted = sum(shape[-1] % 16 == 0 for shape in AWKWARD_SHAPES)
    assert check_operator(operation, rms_norm, inputs=inputs, dtypes=[f16, "bf16"], precision="fused") == 2 * accepted
    with pytest.raises(OperatorMismatch, match=r"shape \[3, 5\]"):
        check_operator(operation, rms_norm, inputs=inputs, shapes=[(3, 16), (3, 5)])
    with pytest.raises(OperatorMismatch, match="refuses every default shape"):
        check_operator(operation, rms_norm, inputs=lambda shape, random: [random(shape), random((999,))])


def test_the_smallest_shape_and_first_wrong_element():
    def wrong_from_1000(x, y):
        return x + y + (np.arange(x.size).reshape(x.shape) >= 1000)

    with pytest.raises(
        OperatorMismatch, match=r"int32, .* shape \[1001\]: in output, 1 of 1001 .* at \[1000\]"
    ) as raised:
        check_operator("AddcustomOperation", wrong_from_1000)
    error = raised.value
    assert (error.shape, error.dtype, error.index, error.inputs[0].shape) == ((1001,), "int32", (1000,), (1001,))


@pytest.mark.slow
def test_a_dropped_tail_is_found_with_and_without_the_checker(new):
    source = new().replace("DataCopyPad(zGm[offset], zLocal, bytes)", "DataCopy(zGm[offset], zLocal, count)")
    atb_py.load_operator(source.folder)
    with pytest.raises(OperatorMismatch, match=r"shape \[9\]: .* at \[8\] .*never written"):
        check_operator("MyOpOperation", np.add, shapes=[(64,), (9,), (8,)], check=False)
    with pytest.raises(OperatorMismatch, match=r"shape \[1\]: .*truncated-copy"):
        check_operator("MyOpOperation", np.add)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"shapes": []}, "at least one"), ({"shapes": (3, 5)}, "is no shape"), ({"precision": "x"}, "use one of")],
)
def test_wrong_arguments(options, message):
    with pytest.raises(atb_py.InvalidParamError, match=message):
        check_operator("AddcustomOperation", np.add, **options)
