"""Running a user's translation, which calls the operators of ``onnxscript.opset18``."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
import onnx
import onnx_ir as ir
from onnxscript import evaluator, opset18

from atb_py._tensor import TensorDesc
from atb_py.onnx._builder import OPSET, builder, onnx_type
from atb_py.onnx._errors import ExportError
from atb_py.onnx._sizes import Dynamic, Size
from atb_py.onnx._values import Value

_evaluator_lock = threading.RLock()  # onnxscript has one evaluator for the whole process.


def _method(op_type: str, *, swapped: bool = False) -> Callable[..., Any]:
    return lambda *operands: getattr(opset18, op_type)(*(operands[::-1] if swapped else operands))


class Operand:
    """A tensor as a translation sees it. ``shape`` holds a name or None for a dynamic size."""

    __array_ufunc__ = None  # NumPy then leaves ``array * operand`` to us.

    def __init__(self, raw: ir.Value, type: onnx.TypeProto) -> None:
        self._raw, self._type = raw, type

    @property
    def dtype(self) -> ir.DataType:
        return ir.DataType(self._type.tensor_type.elem_type)

    @property
    def shape(self) -> tuple[int | str | None, ...] | None:
        tensor = self._type.tensor_type
        sizes = (dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None for dim in tensor.shape.dim)
        return tuple(sizes) if tensor.HasField("shape") else None

    __add__, __radd__ = _method("Add"), _method("Add", swapped=True)
    __sub__, __rsub__ = _method("Sub"), _method("Sub", swapped=True)
    __mul__, __rmul__ = _method("Mul"), _method("Mul", swapped=True)
    __truediv__, __rtruediv__ = _method("Div"), _method("Div", swapped=True)
    __neg__, __pow__, __matmul__ = _method("Neg"), _method("Pow"), _method("MatMul")
    __lt__, __le__, __eq__ = _method("Less"), _method("LessOrEqual"), _method("Equal")
    __gt__, __ge__ = _method("Greater"), _method("GreaterOrEqual")

    def __ne__(self, other: Any) -> Any:
        return opset18.Not(self == other)

    def __bool__(self) -> NoReturn:
        raise TypeError("a tensor has no values while it is translated; choose with opset18.Where")


class _Recorder:
    """An evaluator for onnxscript, which writes each call down and lets ONNX check it."""

    def __init__(self) -> None:
        self.constants: dict[ir.Value, onnx.TensorProto] = {}

    def eval_function(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        return function.function(*args, **kwargs)

    def eval_op(self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        schema = op.op_schema
        is_standard = schema is not None and not schema.domain and onnx.defs.has(op.name, OPSET)
        if not is_standard or onnx.defs.get_schema(op.name, OPSET).since_version != schema.since_version:
            raise ValueError(f"{op.name} of {op.opset} is not that of onnxscript.opset18")
        formals = [schema.inputs[min(index, len(schema.inputs) - 1)] for index in range(len(args))]
        bound = {formal.type_str: x.dtype for formal, x in zip(formals, args, strict=True) if isinstance(x, Operand)}
        operands = [self._operand(x, bound.get(formal.type_str)) for formal, x in zip(formals, args, strict=True)]
        attributes = {name: _attribute(schema, name, value) for name, value in kwargs.items() if value is not None}
        count = len(schema.outputs)
        if op.name == "Split":
            count = attributes.get("num_outputs") or operands[1].shape[0]

        present = {f"input{index}": x for index, x in enumerate(operands) if x is not None}
        names = [f"input{index}" * (x is not None) for index, x in enumerate(operands)]
        proto = onnx.helper.make_node(op.name, names, [f"output{index}" for index in range(count)], **attributes)
        types = onnx.shape_inference.infer_node_outputs(
            schema,
            proto,
            {name: x._type for name, x in present.items()},
            {name: self.constants[x._raw] for name, x in present.items() if x._raw in self.constants},
            opset_imports=[onnx.helper.make_opsetid("", OPSET)],
        )
        inputs = [None if x is None else x._raw for x in operands]
        node = ir.Node("", op.name, inputs, map(ir.serde.deserialize_attribute, proto.attribute), num_outputs=count)
        results = [Operand(raw, types[name]) for raw, name in zip(builder().append(node), proto.output, strict=True)]
        return results[0] if count == 1 else results

    def _operand(self, value: Any, dtype: ir.DataType | None) -> Any:
        if value is None or isinstance(value, Operand):
            return value
        array = np.asarray(value)
        if not isinstance(value, (np.ndarray, np.generic)):
            wanted = dtype.numpy() if dtype else np.dtype("float32") if array.dtype.kind == "f" else array.dtype
            if wanted.kind in "iu" and (array.astype(wanted) != array).any():
                raise ValueError(f"{value} is no {wanted}; cast the tensor first")
            array = array.astype(wanted)
        raw = builder().constant(array, array.dtype)
        tensor = self.constants[raw] = onnx.numpy_helper.from_array(array)
        return Operand(raw, onnx.helper.make_tensor_type_proto(tensor.data_type, array.shape))


def _attribute(schema: Any, name: str, value: Any) -> Any:
    kind = schema.attributes[name].type.name
    if kind == "TENSOR" and not isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.from_array(np.asarray(value))
    return float(value) if kind == "FLOAT" else list(map(float, value)) if kind == "FLOATS" else value


def _to_operands(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return list(map(_to_operands, value))
    if not isinstance(value, Value):
        return value
    value = value.wide() if value.dtype == "bfloat16" else value
    shape = [size if isinstance(size, int) else repr(size) for size in value.shape]
    return Operand(value.raw, onnx.helper.make_tensor_type_proto(onnx_type(value.dtype), shape))


def _to_value(result: Any, wanted: TensorDesc, dynamic: Mapping[str, Dynamic], label: str) -> Value:
    if not isinstance(result, Operand):
        raise ExportError(f"{label} is {result!r}; return what an operator of onnxscript.opset18 gives")
    dtype = result.dtype.numpy().name
    if dtype != wanted.dtype and not (result.dtype.is_floating_point() and "float" in wanted.dtype):
        raise ExportError(f"{label} is {dtype}, but the operator gives {wanted.dtype}; add a Cast")
    inferred = (None,) * len(wanted.shape) if result.shape is None else result.shape
    shape: list[Size] = []
    for axis, (size, example) in enumerate(zip(inferred, wanted.shape, strict=False)):
        if isinstance(size, str) and size in dynamic:
            shape.append(dynamic[size])
        elif isinstance(size, int):
            shape.append(size)
        else:
            shape.append(builder().new_size(result._raw, axis, example) if dynamic else example)
    value = Value(result._raw, dtype, tuple(shape))
    if len(inferred) != len(wanted.shape) or value.example.shape != wanted.shape:
        raise ExportError(f"{label} has shape {list(inferred)}, but the operator gives {list(wanted.shape)}")
    return value.to(wanted.dtype)


def run_translation(
    name: str,
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    results: Mapping[str, TensorDesc],
) -> list[Value]:
    """Call ``function``, and hold what it returns to the descriptors of ``results``."""
    given = [x for item in (*args, *kwargs.values()) for x in (item if isinstance(item, (list, tuple)) else [item])]
    dynamic = {repr(n): n for x in given if isinstance(x, Value) for n in x.shape if isinstance(n, Dynamic)}
    try:
        with _evaluator_lock, evaluator.default_as(_Recorder()):
            returned = function(*_to_operands(args), **{key: _to_operands(value) for key, value in kwargs.items()})
    except Exception as error:
        raise ExportError(f"{name}: its translation failed: {type(error).__name__}: {error}") from error
    returned = () if returned is None else returned if isinstance(returned, (tuple, list)) else [returned]
    if len(returned) != len(results):
        raise ExportError(f"{name}: its translation returned {len(returned)} tensors; return {', '.join(results)}")
    return [
        _to_value(result, desc, dynamic, f"{name}: what its translation returns as {label}")
        for result, (label, desc) in zip(returned, results.items(), strict=True)
    ]
