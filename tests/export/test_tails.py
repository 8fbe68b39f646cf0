"""Exported functions at the ends of their ranges."""

import math

import numpy as np
import pytest

import atb_py
from atb_py import functional as fn
from atb_py.onnx import export
from support import bf16, f16, f32, i8, i32
from support.matrices import packed_scales
from support.onnx_cases import CASES, h, make_case, vector
from support.onnx_models import check_agreement, check_export, results_of, run_model, session_for

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def times_sigmoid(value, x):
    return value / (1 + np.exp(-x))


@pytest.mark.parametrize(
    ("kind", "fields", "formula"),
    [
        ("SIGMOID", {}, lambda x: times_sigmoid(1, x)),
        ("SWISH", {"scale": -0.5}, lambda x: times_sigmoid(x, -0.5 * x)),
        ("FAST_GELU", {}, lambda x: times_sigmoid(x, 1.702 * x)),
        ("GELU", {}, lambda x: times_sigmoid(x, math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))),
        ("GELU", {"geluMode": "NONE_MODE"}, lambda x: x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2),
    ],
)
def test_an_activation_keeps_its_relative_precision(kind, fields, formula):
    magnitudes = np.concatenate([np.geomspace(1e-30, 3e38, 300), np.linspace(0, 100, 701)])
    operation = atb_py.Operation("ActivationOperation", {"activationType": f"ACTIVATION_{kind}"} | fields)
    dtype, tolerance = (f32, 1e-4) if "float32" in operation.inputs[0].dtypes else (bf16, 2**-7)
    x = np.concatenate([magnitudes, -magnitudes]).astype(dtype)

    (y,) = run_model(export(operation, [x]), x)

    np.testing.assert_allclose(y.astype(f32), formula(x.astype(np.float64)), rtol=tolerance, atol=1e-35)


def test_a_tiny_gate_counts_beside_a_large_value():
    x = np.array([[-30, -20, -17, 1e15, 1e10, 1e8]], f32)

    check_export(atb_py.graph(lambda x: fn.swiglu(x)), [x])


def test_experts_are_ranked_by_tiny_gates():
    x = -20 - np.random.default_rng(0).permutation(16).astype(f32)[None]

    check_export(atb_py.Operation("FusedAddTopkDivOperation", {"k": 4}), [x, np.zeros(16, f32)])


def test_a_row_of_tiny_values_is_quantised():
    x = np.array([[1e-38, -4e-39, 0, 2e-39]]).astype(bf16)

    check_export(
        atb_py.Operation("ElewiseOperation", {"elewiseType": "ELEWISE_DYNAMIC_QUANT"}), [x], precision="quantising"
    )


def test_a_packed_scale_may_be_any_float():
    linear = atb_py.Operation("LinearOperation", {"outDataType": "ACL_FLOAT16"})
    scales = packed_scales(vector(np.nan, np.inf, -np.inf, 1e-42, -3, dtype=f32))

    check_export(linear, [np.ones((1, 32), i8), np.ones((5, 32), i8), np.zeros(5, i32), scales])


@pytest.mark.parametrize(
    "function",
    [
        lambda x, mask: fn.where(mask, x, fn.negative(x)),
        lambda x, mask: fn.masked_fill(x, mask, -0.0),
        lambda x, mask: fn.masked_fill(x, mask, 1.0),
        lambda x, mask: atb_py.Operation("PadWithHiddenStateOperation", {"qSeqLen": [2], "maxSeqLen": 3})(x),
    ],
)
def test_moving_a_value_keeps_its_bits(function):
    inputs = np.tile(vector(0, -0.0, np.inf, -65504, 6e-8, dtype=f16), (2, 1)), np.repeat([[1], [0]], 5, 1).astype(i8)
    graph = atb_py.graph(function)

    (y,) = run_model(export(graph, inputs), *inputs)

    np.testing.assert_array_equal(y.view(np.uint16), results_of(graph, inputs)[0].view(np.uint16))


def test_an_intermediate_that_overflows_float16_does_so_in_the_model_too():
    graph = atb_py.graph(lambda x: fn.divide(fn.transpose(fn.transpose(fn.multiply(x, x))), x))

    check_export(graph, [np.array([[300, 1e-4, 3]], f16)])


@pytest.mark.parametrize("hidden", [-np.inf, -10000])
def test_a_row_whose_keys_are_all_masked(hidden):
    bias = np.zeros((2, 3, 3), f16)
    bias[:, 1] = hidden

    check_export(atb_py.graph(lambda q, bias: fn.attention(q, q, q, [3], bias=bias)), [h(3, 2, 16), bias])


def test_a_draw_never_lands_on_an_entry_of_probability_zero():
    probs = np.array([[0, 0, 0, 0], [0, 0.001, 0, 0], [0, 0.5, 0, 0.5]], f16)

    check_export(atb_py.Operation("MultinomialOperation", {"numSamples": 4, "randSeed": 1}), [probs])


# Where a sum meets an infinity, whether it gives NaN depends on the order of its terms.
ELEMENTWISE = (
    "Elewise",
    "Activation",
    "SwigluQuant",
    "Where",
    "Fill",
    "Softmax",
    "FaUpdate",
    "Reduce",
    "Sort",
    "GroupTopk",
)


@pytest.mark.slow
@pytest.mark.parametrize("label", [label for label, (name, _, _) in CASES.items() if name in ELEMENTWISE])
def test_extreme_values_give_what_the_kernels_give(label):
    operation, precision, inputs = make_case(label, 5)
    model = export(operation, inputs)
    session = session_for(model)

    check_agreement(operation, model, inputs, precision, session)
    for index, x in enumerate(inputs):
        for value in (
            (0, -0.0, np.inf, -np.inf, np.nan, 6e4, -6e4, 1e-7, -20)
            if x is not None and "float" in x.dtype.name
            else ()
        ):
            for step in (1, 3):
                changed = x.copy()
                changed.flat[::step] = value
                check_agreement(operation, model, [*inputs[:index], changed, *inputs[index + 1 :]], precision, session)
