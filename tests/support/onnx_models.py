"""Checking exported models, and running them in ONNX Runtime."""

import copy
import ctypes

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_errors

import atb_py
from atb_py.testing import assert_close
from atb_py.testing._precision import to_array
from support.dtypes import bf16

RUN_ERRORS = runtime_errors.Fail, runtime_errors.InvalidArgument, runtime_errors.RuntimeException, RuntimeError


def session_for(model, threads=1):
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def run_model(model, *inputs, session=None):
    """Return the outputs as NumPy arrays. ONNX Runtime moves bfloat16 only as raw bytes."""
    feeds = {}
    for declared, given in zip(model.graph.input, [x for x in inputs if x is not None], strict=True):
        kind = declared.type.tensor_type.elem_type
        array = np.ascontiguousarray(to_array(given), onnx.helper.tensor_dtype_to_np_dtype(kind))
        raw = array.view(np.uint16) if array.dtype == bf16 else array
        feeds[declared.name] = onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(raw, kind)
    return [_to_numpy(value) for value in (session or session_for(model)).run_with_ort_values(None, feeds)]


def _to_numpy(value):
    if value.data_type() != "tensor(bfloat16)":
        return value.numpy().copy()
    return np.frombuffer(ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes()), bf16).reshape(value.shape())


def op_types(model):
    return [node.op_type for node in model.graph.node]


def copies(inputs):
    return [atb_py.Tensor(x.numpy(), x.format) if isinstance(x, atb_py.Tensor) else copy.copy(x) for x in inputs]


def results_of(operation, inputs):
    """Return what an export should: the results, and then the other inputs that were written."""
    inputs = copies(inputs)
    operation = operation.specialize(*inputs) if isinstance(operation, atb_py.Graph) else operation
    results = operation(*inputs)
    results = [x for x in (results if isinstance(results, tuple) else [results]) if x is not None]
    returned = {role.in_place_of for role in operation.outputs}
    written = [i for i, role in enumerate(operation.inputs) if role.written and i not in returned]
    return [to_array(x) for x in (*results, *(inputs[index] for index in written))]


def assert_same_results(actual, expected, precision="float"):
    assert [x.dtype for x in actual] == [x.dtype for x in expected]
    for got, wanted in zip(actual, expected, strict=True):
        assert_close(got, wanted, precision)


def moving_axes(examples, others):
    """Name the axes in which two sets of inputs differ, those that move alike by the same name."""
    pairs = [zip(np.shape(a), np.shape(b), strict=True) for a, b in zip(examples, others, strict=True)]
    return [{axis: f"from{a}to{b}" for axis, (a, b) in enumerate(sizes) if a != b} for sizes in pairs]


def check_export(operation, examples, others=None, *, precision="float", **options):
    """Export on ``examples``, and compare with ATB's kernels on them and on ``others``, of other sizes and values."""
    dynamic_shapes = others and moving_axes(examples, others)
    model = atb_py.onnx.export(operation, examples, dynamic_shapes=dynamic_shapes, **options)
    for inputs in filter(None, (examples, others)) if examples else [()]:
        assert_same_results(run_model(model, *inputs), results_of(operation, inputs), precision)
    return model


def check_agreement(operation, model, inputs, precision="float", session=None):
    """The model must fail if the operation refuses the inputs, and otherwise match it. Return whether it refuses."""
    try:
        expected = results_of(operation, inputs)
    except atb_py.AtbError:
        with pytest.raises(RUN_ERRORS):
            run_model(model, *inputs, session=session)
        return True
    assert_same_results(run_model(model, *inputs, session=session), expected, precision)
    return False
