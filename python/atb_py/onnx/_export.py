"""The entry point, and what is done to a model whichever way it came."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import onnx
import onnx_ir as ir
from onnx_ir.passes import common as passes

from atb_py._errors import param_error
from atb_py._native import core
from atb_py._operation import Operation, operators
from atb_py._tensor import TensorDesc
from atb_py.onnx._errors import ExportError
from atb_py.onnx._from_graph import from_graph
from atb_py.onnx._names import unique
from atb_py.onnx._translator import DOMAIN, Translator


def export(
    model: Any,
    example_inputs: Sequence[Any],
    *,
    dynamic_shapes: Any = None,
    translations: Mapping[Any, Callable[..., Any]] | None = None,
    atb_domain: bool = False,
) -> onnx.ModelProto:
    """Return an ONNX model, of opset 18, that computes what ``model`` does.

    An input that the model writes to gives a further output with its new value, named ``<input>_out``.

    Args:
        model: An ``Operation``, a graph, or a ``torch.nn.Module``.
        example_inputs: One for each input. Only shapes and dtypes count, so an operation also takes ``TensorDesc``.
        dynamic_shapes: The axes that may change, for each input in order or by its name: ``{"x": {0: "batch"}}``.
        translations: Functions that call ``onnxscript.opset18``, by the name of a PyTorch operator
            (``"mylib::numpy_sin"``) or of an ATB one (``"MyOpOperation"``). Each takes its operator's arguments, and
            returns its results and then the new values of what it writes.
        atb_domain: Keep each ATB operation as one node of the domain ``atb``, with a body of standard operators.

    Raises:
        ExportError: An operator has no translation, or the model would otherwise not compute the same.

    Example:
        >>> x = np.ones((8, 512), np.int32)
        >>> [node.op_type for node in export(atb_py.Operation("AddcustomOperation"), (x, x)).graph.node]
        ['Add']
    """
    if not isinstance(example_inputs, (tuple, list)) or isinstance(example_inputs, TensorDesc):
        raise param_error(f"export: example_inputs is of type {type(example_inputs).__name__}; use a tuple, as (x,)")
    translator = Translator(_by_name({} if translations is None else translations), atb_domain)
    torch = sys.modules.get("torch")
    if isinstance(model, Operation):
        result = from_graph(model, example_inputs, dynamic_shapes, translator)
    elif torch is not None and isinstance(model, torch.nn.Module):
        from atb_py.onnx._from_torch import from_torch

        result = from_torch(model, tuple(example_inputs), dynamic_shapes, translator)
    else:
        raise param_error(
            f"export: the model is of type {type(model).__name__}; use an atb_py.Operation, a torch.nn.Module, "
            "or atb_py.graph(function)"
        )
    return _finish(result, translator)


def _by_name(translations: Mapping[Any, Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
    if not isinstance(translations, Mapping):
        raise param_error(f"export: translations is {translations!r}; use a dictionary of functions, by operator")
    by_name = {}
    for key, function in translations.items():
        name = _name_of(key)
        if "::" not in name and name not in operators():
            raise param_error(
                f"export: translations has the key {key!r}; use a name like 'mylib::numpy_sin', or one of "
                "atb_py.operators()"
            )
        if not callable(function):
            raise param_error(f"export: the translation of {name} is {function!r}; use a function")
        by_name[name.removesuffix(".default")] = function
    return by_name


def _name_of(key: Any) -> str:
    """PyTorch has three kinds of object for an operator, each with its name in another place."""
    if isinstance(key, (str, Operation)):
        return key if isinstance(key, str) else key.name
    names = (getattr(key, field, None) for field in ("_qualified_op_name", "_qualname", "_name"))
    return next((name for name in names if isinstance(name, str)), "")


def _finish(model: ir.Model, translator: Translator) -> onnx.ModelProto:
    model.producer_name, model.producer_version = "atb_py", core.version
    taken = [str(x.name) for x in (*model.graph.inputs, *model.graph.outputs, *model.graph.initializers.values())]
    names = unique([str(value.name) for value in translator.initializers], taken)
    for value, name in zip(translator.initializers, names, strict=True):
        value.name = name
        model.graph.register_initializer(value)
    for function in translator.functions.values():
        model.functions[function.identifier()] = function
        model.opset_imports[DOMAIN] = 1
    ir.passes.Sequential(
        passes.NameFixPass(),
        passes.IdentityEliminationPass(),
        passes.RemoveUnusedNodesPass(),
        passes.RemoveUnusedFunctionsPass(),  # type: ignore[no-untyped-call]
        passes.RemoveUnusedOpsetsPass(),
    )(model)
    try:
        passes.CheckerPass(full_check=True)(model)  # It leaves the weights out, so the model may be of any size.
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise ExportError(f"the exported model is not valid ONNX: {error}") from error
    proto = ir.to_proto(model)
    _remove_notes(proto)
    return proto


def _remove_notes(message: Any) -> None:
    """PyTorch and onnxscript note paths, source lines and docstrings on the parts of a model, at any depth."""
    for field in message.DESCRIPTOR.fields:
        if field.name in ("doc_string", "metadata_props"):
            message.ClearField(field.name)
        elif field.message_type is not None:
            content = getattr(message, field.name)
            if isinstance(content, Sequence):
                for part in content:
                    _remove_notes(part)
            elif message.HasField(field.name):
                _remove_notes(content)
