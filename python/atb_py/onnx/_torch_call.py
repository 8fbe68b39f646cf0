"""One call of a PyTorch operator that we translate, as a pure function of its tensors."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import onnx_ir as ir
import torch
from torch.utils import _pytree as pytree

from atb_py._tensor import TensorDesc
from atb_py.onnx._builder import builder
from atb_py.onnx._custom import run_translation
from atb_py.onnx._errors import ExportError, missing_translation
from atb_py.onnx._guards import guarded
from atb_py.onnx._sizes import Size, named
from atb_py.onnx._tracer import Memory, Tracer, View
from atb_py.onnx._translator import Translator
from atb_py.onnx._values import Value

_LEFT_TO_PYTORCH = ("aten", "prims", "onnx", "onnx_symbolic", "quantized_decomposed", "torchvision", "atb_py_export")
_SYMBOLS = {torch.SymInt: torch.int64, torch.SymFloat: torch.float64, torch.SymBool: torch.bool}
_UNKNOWN_SIZE = 64  # Stands in for a size that depends on data.


def _atb_operator(op: Any) -> Any:
    """Return the ``TorchOperator`` that has this overload, if any."""
    registry = sys.modules.get("atb_py.torch._registry")
    operator = registry and registry.OPERATORS.get(op._schema.name.removesuffix("_"))
    return operator if operator and op in operator.overloads.values() else None


def is_ours_to_translate(target: Any, translator: Translator) -> bool:
    if not hasattr(target, "_schema"):
        return False
    return target.namespace not in _LEFT_TO_PYTORCH or target.name() in translator.translations


def is_composite(op: Any) -> bool:
    return bool(op.has_kernel_for_dispatch_key(torch.DispatchKey.CompositeImplicitAutograd))


def by_name(schema: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    """Return all the arguments of a call, with their defaults."""
    given = dict(zip((a.name for a in schema.arguments), args, strict=False)) | dict(kwargs)
    values = {a.name: given.get(a.name, a.default_value) for a in schema.arguments}
    return {name: list(x) if isinstance(x, (list, tuple)) else x for name, x in values.items()}


def _written(schema: Any) -> list[str]:
    return [a.name for a in schema.arguments if a.alias_info is not None and a.alias_info.is_write]


def _size(size: Any) -> Size:
    if isinstance(size, int) or size.node.expr.is_number:
        return int(size)
    return named(f"({size})", _UNKNOWN_SIZE if size.node.hint is None else int(size.node.hint))


def _value(raw: ir.Value, tensor: Any) -> Value:
    return Value(raw, str(tensor.dtype).removeprefix("torch."), tuple(map(_size, tensor.shape)))


class TorchCall:
    """Its inputs are the tensors and symbolic numbers among the arguments.

    Attributes:
        results: Fake tensors, by label: the new results, and then the arguments that are written.
    """

    def __init__(self, node: Any, translator: Translator) -> None:
        self._op: Any = node.target
        self._translator, self._schema, self._atb = translator, self._op._schema, _atb_operator(self._op)
        self._name = self._op.name()
        self._arguments = by_name(self._schema, *torch.fx.map_arg((node.args, node.kwargs), lambda x: x.meta["val"]))
        self._returned = node.meta.get("val")
        new = [x for x, result in self._returns(self._returned) if result.alias_info is None]
        if any(not isinstance(x, torch.Tensor) for x in pytree.tree_leaves(new) if x is not None) or any(
            result.alias_info is not None and not result.alias_info.is_write for result in self._schema.returns
        ):
            raise ExportError(f"{self._name} returns a number or a view, but a translation can give only new tensors")
        tensors = _tensors(new)
        self.results = {f"result {index}" if len(tensors) > 1 else "the result": x for index, x in enumerate(tensors)}
        for name in _written(self._schema):
            targets = _tensors(self._arguments[name])
            self.results |= {f"the new {name}" + f"[{i}]" * (len(targets) > 1): x for i, x in enumerate(targets)}

        # The variants of our operators share the translation of the plain one.
        self._plain = self._atb is not None and self._name not in translator.translations
        self._function = translator.translations.get(self._atb.name if self._plain else self._name)
        if self._function is None and self._atb is None:
            raise missing_translation(self._name, list(self._arguments), list(self.results))

    def replay(self, run: Callable[[list[Any]], Sequence[Any]], args: Any, kwargs: Any) -> Any:
        """Make the call, with ``run`` as the pure function."""
        arguments = by_name(self._schema, args, kwargs)
        inputs = [
            x if isinstance(old, torch.Tensor) else torch.scalar_tensor(x, dtype=_SYMBOLS[type(old)])
            for x, old in zip(pytree.tree_leaves(arguments), pytree.tree_leaves(self._arguments), strict=True)
            if isinstance(old, (torch.Tensor, *_SYMBOLS))
        ]
        values = iter(run(inputs) if self.results else ())
        aliases = {frozenset(a.alias_info.before_set): a.name for a in self._schema.arguments if a.alias_info}
        returned = [
            pytree.tree_map_only(torch.Tensor, lambda _: next(values), x)
            if result.alias_info is None
            else arguments[aliases[frozenset(result.alias_info.before_set)]]
            for x, result in self._returns(self._returned)
        ]
        for target in _tensors([arguments[name] for name in _written(self._schema)]):
            target.copy_(next(values))
        return returned[0] if len(returned) == 1 else tuple(returned) or None

    def translate(self, inputs: Sequence[ir.Value]) -> list[ir.Value]:
        raws = iter(inputs)

        def to_value(x: Any) -> Value:
            value = _value(next(raws), x if isinstance(x, torch.Tensor) else torch.empty((), dtype=_SYMBOLS[type(x)]))
            builder().declare(value.raw, value.shape)
            return value

        arguments = pytree.tree_map_only((torch.Tensor, *_SYMBOLS), to_value, self._arguments)
        wanted = {label: _value(ir.Value(), x).example for label, x in self.results.items()}
        schema = self._atb.schema if self._plain else self._schema
        builder().origin = self._name
        if self._function is None:
            values = self._trace(arguments, wanted)
        else:
            args = [arguments[a.name] for a in schema.arguments if not a.kwarg_only]
            kwargs = {a.name: arguments[a.name] for a in schema.arguments if a.kwarg_only}
            values = run_translation(self._name, self._function, args, kwargs, wanted)
        return [guarded(value.raw) for value in values]

    def _trace(self, arguments: dict[str, Any], wanted: dict[str, TensorDesc]) -> list[Value]:
        """Translate the ATB operations of which one of our operators consists."""
        function, tensors = self._atb.bind([], self._arguments)
        if any(isinstance(x, tuple(_SYMBOLS)) for x in pytree.tree_leaves(function.constants)):
            raise ExportError(f"{self._name}: an argument depends on a dynamic size, but ATB's parameters are fixed")
        views = {
            name: View(Memory(Value(x.raw, x.dtype, x.shape, kind[1]), is_dense=_is_dense(tensor), kind=torch.Tensor))
            for name, kind, tensor in zip(function.names, function.kinds, tensors, strict=True)
            for x in [arguments[name]]
        }
        results = Tracer(self._name, self._translator).run(function, list(views.values()))
        results = (results if self._atb.schema.returns else []) + [views.get(name) for name in self._atb.written]
        values = [view.read() for view in results if view is not None]
        for value, (label, desc) in zip(values, wanted.items(), strict=True):
            if value.example[:2] != desc[:2]:
                raise ExportError(
                    f"{self._name}: {label} is {desc.dtype} {list(desc.shape)}, but the operator gives "
                    f"{value.dtype} {list(value.example.shape)} for these arguments"
                )
        return values

    def _returns(self, returned: Any) -> list[tuple[Any, Any]]:
        """Pair each result with its entry in the schema."""
        results = self._schema.returns
        return list(zip([returned] if len(results) == 1 else returned if results else [], results, strict=True))


def _tensors(tree: Any) -> list[Any]:
    return [x for x in pytree.tree_leaves(tree) if isinstance(x, torch.Tensor)]


def _is_dense(tensor: torch.Tensor) -> bool:
    return bool(torch._prims_common.is_contiguous_or_false(tensor))
