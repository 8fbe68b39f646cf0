"""Which status ATB gives, and at which stage."""

from contextlib import contextmanager

import numpy as np
import pytest

import atb_py
from atb_py import Status

_SHORT_NAMES = {
    "PARAM": Status.ERROR_INVALID_PARAM,
    "GRAPH": Status.ERROR_INVALID_GRAPH,
    "INTERNAL": Status.ERROR_INTERNAL_ERROR,
    "RT": Status.ERROR_RT_FAIL,
    "NUM": Status.ERROR_INVALID_IN_TENSOR_NUM,
    "DTYPE": Status.ERROR_INVALID_TENSOR_DTYPE,
    "FORMAT": Status.ERROR_INVALID_TENSOR_FORMAT,
    "DIM": Status.ERROR_INVALID_TENSOR_DIM,
    "SIZE": Status.ERROR_INVALID_TENSOR_SIZE,
    "INI": Status.ERROR_INVALID_TENSOR_INI_MATCH,
    "ADDR": Status.ERROR_INVALID_TENSOR_ADDR,
    "RANK": Status.ERROR_INVALID_TENSOR_DIM_NUM,
    "DIM_NUM": Status.ERROR_INVALID_TENSOR_DIM_NUM,
}


def desc(shape, dtype="float16", format="nd"):
    return atb_py.TensorDesc(shape, dtype, format)


@contextmanager
def raises_status(status, match=None):
    """Expect an AtbError. ``status`` is a Status, its name, or a short name such as "PARAM", "DIM" or "INI"."""
    wanted = status if isinstance(status, Status) else _SHORT_NAMES.get(status) or Status[status]
    # On the Ascend backend ATB gives no text, and a kernel's fault no status of its own.
    on_host = atb_py.backend() == "host"
    with pytest.raises(atb_py.AtbError, match=match if on_host else None) as caught:
        yield caught
    if not on_host and caught.value.message.startswith("queued work failed"):
        wanted = Status.ERROR_RT_FAIL
    assert caught.value.status == wanted, f"wanted {wanted.name}, got: {caught.value}"


def _tensor(value):
    """Stand zeros in for a descriptor. Setup reads only host-side inputs, so give those as arrays or lists."""
    if not isinstance(value, atb_py.TensorDesc):
        return value
    if not value.shape:
        return None
    return np.zeros(value.shape, value.dtype) if value.format == "nd" else atb_py.Tensor.empty(value)


def assert_status(status, stage, name, param=None, inputs=(), outputs=None, *, match=None):
    """Check that an operator fails with ``status`` at ``stage``, and not before.

    The stages are "C" (creation), "I" (InferShape), "S" (Setup) and "IS" (both). Tensors are descriptors, arrays, lists
    or None. ``outputs`` default to the inferred ones, or for "IS" to tensors shaped like the first input, of the dtypes
    that go with the inputs'.
    """
    assert stage in ("C", "I", "S", "IS")
    if stage == "C":
        with raises_status(status, match):
            atb_py.Operation(name, param)
        return
    operation = atb_py.Operation(name, param)
    inputs = list(inputs)
    if "I" in stage:
        with raises_status(status, match):
            operation.infer_shape(inputs)
    if "S" in stage:
        if outputs is None:
            outputs = operation.infer_shape(inputs) if stage == "S" else _plausible_outputs(operation, inputs)
        tensors = [_tensor(value) for value in inputs], [_tensor(value) for value in outputs]
        with raises_status(status, match):
            operation.setup(atb_py.VariantPack(*tensors), atb_py.Context(atb_py.Stream()))


def _plausible_outputs(operation, inputs):
    def fits(column):
        return all(
            not hasattr(value, "dtype")
            or (str(value.dtype), getattr(value, "format", "nd")) == (role.dtypes[column], role.formats[column])
            for value, role in zip(inputs, operation.inputs, strict=False)
        )

    column = next(filter(fits, range(len(operation.inputs[0].dtypes))), 0)
    return [
        desc(inputs[0].shape, role.dtypes[column], role.formats[column])
        if role.in_place_of is None
        else inputs[role.in_place_of]
        for role in operation.outputs
    ]
