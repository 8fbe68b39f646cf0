"""One function of ATB operations as a PyTorch operator: its kernels, its shapes and its gradient."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from atb_py._arrays import reach_npu
from atb_py._backend import backend_info
from atb_py._errors import dtype_error, param_error, shape_error
from atb_py._native import core
from atb_py._operation import Operation
from atb_py._tensor import Shape, Tensor, TensorDesc
from atb_py._trace import Tracer
from atb_py.torch import _sizes

VARIANTS = ("inplace", "out")
_NZ_RANK = 4


@dataclass(frozen=True)
class BoundFunction:
    """An operator with all its arguments but the tensors, which makes it fit to be traced as a graph."""

    operator: TorchOperator
    constants: tuple[tuple[str, Any], ...]
    names: tuple[str, ...]
    kinds: tuple[tuple[str, str], ...]  # Each tensor's dtype and format.

    def __call__(self, *tensors: Any) -> Any:
        values = dict(self.constants) | dict(zip(self.names, tensors, strict=True))
        args = [values.pop(argument.name) for argument in self.operator.schema.arguments if not argument.kwarg_only]
        return self.operator.function(*args, **values)

    def descs(self, shapes: Sequence[Shape]) -> list[TensorDesc]:
        return [TensorDesc._make((shape, *kind)) for shape, kind in zip(shapes, self.kinds, strict=True)]


@dataclass(frozen=True)
class _ShapeRule:
    function: BoundFunction

    def __call__(self, shapes: tuple[Shape, ...]) -> tuple[TensorDesc, ...]:
        tracer = Tracer(self.function.operator.name)
        tracer.trace(self.function, self.function.names, self.function.descs(shapes))
        return tuple(result.desc for result in tracer.results)


class TorchOperator:
    """Defines an operator, which lasts as long as this object. native_functions.yaml describes the options.

    Attributes:
        function: Takes the schema's arguments, and calls only ATB operations.
        written: The arguments that it changes.
        overloads: Under "default" and the names of its variants.
    """

    def __init__(
        self,
        schema: str,
        function: Callable[..., Any],
        *,
        backward: Callable[..., Any] | None = None,
        variants: Sequence[str] = (),
        constant_outputs: Sequence[int] = (),
        for_shapes: Mapping[str, Any] | None = None,
        nz: Sequence[str] = (),
    ) -> None:
        self.schema = torch._C.parse_schema(schema)
        self.name, self._nz = self.schema.name, nz
        self._constant_outputs, self._for_shapes = constant_outputs, dict(for_shapes or {})
        arguments = self.schema.arguments
        self.written = [a.name for a in arguments if a.alias_info is not None and a.alias_info.is_write]
        self._names = [argument.name for argument in arguments]
        self._defaults = [argument.default_value for argument in arguments if not argument.kwarg_only]
        self._keyword_defaults = {a.name: a.default_value for a in arguments if a.kwarg_only and a.has_default_value()}
        self.set_functions(function, backward)
        self._result_count = len(self.schema.returns)
        self._out_names = ["out"] if self._result_count == 1 else [f"out{i}" for i in range(self._result_count)]

        space, _, name = self.name.partition("::")
        self._library = torch.library.Library(space, "FRAGMENT")  # type: ignore[no-untyped-call]
        self.overloads: dict[str, Any] = {}
        positional = [_spell(argument) for argument in arguments if not argument.kwarg_only]
        keywords = [_spell(argument) for argument in arguments if argument.kwarg_only]
        returns = schema.rpartition("->")[2]
        self._define("default", name, positional, keywords, returns, self._run, self._run_with_grad)
        torch.library.register_fake(self.name, self._fake, lib=self._library)
        if "inplace" in variants:
            first = f"Tensor(a!) {self._names[0]}"
            kernels = self._run_in_place, self._run_in_place_with_grad
            self._define("inplace", f"{name}_", [first, *positional[1:]], keywords, "Tensor(a!)", *kernels)
        if "out" in variants:
            types = [f"Tensor({chr(ord('a') + i)}!)" for i in range(self._result_count)]
            outs = [f"{kind} {out}" for kind, out in zip(types, self._out_names, strict=True)]
            kernels = self._run_out, self._refuse_out_with_grad
            if self._result_count == 1 and any(str(argument.type) != "Tensor" for argument in arguments):
                # Inductor 2.13 swaps in an out overload of the very same signature, and then garbles such arguments.
                positional = [text.replace("Tensor ", "Tensor? ") for text in positional]
            self._define("out", f"{name}.out", positional, keywords + outs, f"({', '.join(types)})", *kernels)

    def set_functions(self, function: Callable[..., Any], backward: Callable[..., Any] | None) -> None:
        self.function, self._backward = function, backward
        self._takes_out = isinstance(function, Operation) or "out" in inspect.signature(function).parameters
        is_plain = not self._nz and not any(argument.has_default_value() for argument in self.schema.arguments)
        self._call = function if is_plain else self._complete_and_call
        _sizes.forget()

    def bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[BoundFunction, list[torch.Tensor]]:
        """Split the arguments of a call of the default overload into its tensors and the rest."""
        values = self._by_name(args, kwargs)
        tensors = {name: value for name, value in values.items() if isinstance(value, torch.Tensor)}
        constants = [(n, tuple(v) if isinstance(v, list) else v) for n, v in values.items() if n not in tensors]
        kinds = [
            TensorDesc((), tensor.dtype, "fractal_nz" if self._is_nz(name, tensor) else "nd")[1:]
            for name, tensor in tensors.items()
        ]
        return BoundFunction(self, tuple(constants), tuple(tensors), tuple(kinds)), list(tensors.values())

    def _define(
        self,
        variant: str,
        name: str,
        positional: list[str],
        keywords: list[str],
        returns: str,
        run: Callable[..., Any],
        run_with_grad: Callable[..., Any],
    ) -> None:
        parameters = ", ".join([*positional, "*", *keywords] if keywords else positional)
        tags = [torch.Tag.pt2_compliant_tag, *([] if variant == "default" else [getattr(torch.Tag, variant)])]
        library: Any = self._library
        library.define(f"{name}({parameters}) -> {returns}", tags=tags)
        base, _, overload_name = name.partition(".")
        overload = getattr(getattr(getattr(torch.ops, library.ns), base), overload_name or "default")
        kernels: dict[str, Callable[..., Any]] = {"CPU": run, "PrivateUse1": partial(_run_on_npu, run)}
        for key, kernel in kernels.items():
            library.impl(name, kernel, key)
        library.impl(name, _autograd_kernel(overload, kernels, run_with_grad), "Autograd", with_keyset=True)
        self.overloads[variant] = overload

    def _by_name(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        """The dispatcher leaves out what equals its default."""
        values = dict(zip(self._names, (*args, *self._defaults[len(args) :]), strict=False))
        values |= self._keyword_defaults | kwargs
        return {name: values[name] for name in self._names}

    def _is_nz(self, name: str, value: Any) -> bool:
        return name in self._nz and value is not None and value.dim() == _NZ_RANK

    def _complete_and_call(self, *given: Any, **kwargs: Any) -> Any:
        args: list[Any] = [*given, *self._defaults[len(given) :]]
        for index in map(self._names.index, self._nz):
            if self._is_nz(self._names[index], args[index]):
                args[index] = _as_nz(args[index], given)
        return self.function(*args, **(self._keyword_defaults | kwargs))

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        results = self._call(*args, **kwargs)
        if self._result_count == 0:
            return None
        if isinstance(results, torch.Tensor):
            return results
        if isinstance(results, (tuple, list)):
            return self._pack([_to_torch(result, args) for result in results])
        return _to_torch(results, args)

    def _pack(self, results: list[Any]) -> Any:
        is_list = isinstance(self.schema.returns[0].type, torch.ListType)
        return results if is_list else results[0] if self._result_count == 1 else tuple(results)

    def _run_into(self, out: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if self._takes_out:
            self._call(*args, **kwargs, out=out)
            return out
        for target, result in zip(_as_tuple(out), _as_tuple(self._run(*args, **kwargs)), strict=True):
            self._assign(target, result)
        return out

    def _assign(self, target: torch.Tensor, result: torch.Tensor) -> torch.Tensor:
        if target.shape != result.shape:
            raise shape_error(f"{self.name}: the output has shape {list(target.shape)}; use {list(result.shape)}")
        if (target.dtype, target.device) != (result.dtype, result.device):
            found = f"{target.dtype} on {target.device}"
            raise dtype_error(f"{self.name}: the output is {found}; use {result.dtype} on {result.device}")
        return target.copy_(result)

    def _run_in_place(self, *args: Any, **kwargs: Any) -> Any:
        return self._run_into(args[0], args, kwargs)

    def _run_out(self, *args: Any, **kwargs: Any) -> Any:
        outs = [kwargs.pop(name) for name in self._out_names]
        return self._run_into(outs[0] if len(outs) == 1 else tuple(outs), args, kwargs)

    def _fake(self, *args: Any, **kwargs: Any) -> Any:
        function, tensors = self.bind(args, kwargs | self._for_shapes)
        descs = _sizes.infer(_ShapeRule(function), [tensor.shape for tensor in tensors])
        if self._result_count == 0:
            return None
        model = next((tensor for tensor in tensors if not tensor.is_cpu), tensors[0])
        return self._pack([model.new_empty(d.shape, dtype=getattr(torch, d.dtype)) if d.shape else None for d in descs])

    def _run_with_grad(self, below: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        values = self._by_name(args, kwargs)
        results = _Differentiated.apply(self, partial(below, *args, **kwargs), *values.values())  # type: ignore[no-untyped-call]
        return self._pack(list(results[: len(results) - len(self.written)])) if self._result_count else None

    def _run_in_place_with_grad(self, below: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        # The gradient may need the value that is about to be overwritten.
        old = args[0].clone()
        result = self.overloads["default"](*(old if value is args[0] else value for value in args), **kwargs)
        return self._assign(args[0], result)

    def _refuse_out_with_grad(self, below: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        raise RuntimeError(f"{self.name}: out= does not support automatic differentiation, but a tensor requires grad")

    def _wants_output(self) -> bool:
        return self._backward is not None and "output" in inspect.signature(self._backward).parameters

    def _gradients(self, grads: Sequence[Any], values: Sequence[Any], results: Sequence[Any]) -> list[Any]:
        """Return a gradient or None for each argument."""
        if self._backward is None:
            raise NotImplementedError(
                f"{self.name} has no gradient. Call it under torch.no_grad() or on detached tensors, "
                "or give one with atb_py.torch.register(..., backward=...)"
            )
        count = len(self._defaults)
        keywords = dict(zip(self._names[count:], values[count:], strict=True))
        if results:
            keywords["output"] = self._pack(list(results))
        given = _as_tuple(self._backward(self._pack(list(grads)), *values[:count], **keywords))
        names = [argument.name for argument in self.schema.arguments if "Tensor" in str(argument.type)]
        if len(given) != len(names):
            raise param_error(
                f"{self.name}: its backward returned {len(given)} gradients; return one, or None, for each of "
                + ", ".join(names)
            )
        by_name = dict(zip(names, given, strict=True))
        return [None if value is None else by_name.get(n) for n, value in zip(self._names, values, strict=True)]


class _Differentiated(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, operator: TorchOperator, run: Callable[[], Any], *values: Any) -> tuple[Any, ...]:
        results = _as_tuple(run()) if operator.schema.returns else run() or ()
        written = [value for name, value in zip(operator._names, values, strict=True) if name in operator.written]
        context.mark_dirty(*written)
        context.mark_non_differentiable(*(results[index] for index in operator._constant_outputs))
        context.operator = operator
        context.constants = [None if isinstance(value, torch.Tensor) else value for value in values]
        if operator._backward is not None:
            tensors = [value if isinstance(value, torch.Tensor) else None for value in values]
            context.save_for_backward(*tensors, *(results if operator._wants_output() else ()))
        return (*results, *written)

    @staticmethod
    def backward(context: Any, *grads: Any) -> tuple[Any, ...]:
        saved, constants = context.saved_tensors, context.constants
        values = [constant if tensor is None else tensor for tensor, constant in zip(saved, constants, strict=False)]
        return None, None, *context.operator._gradients(grads, values, saved[len(constants) :])


def _autograd_kernel(
    overload: Any, kernels: dict[str, Callable[..., Any]], run_with_grad: Callable[..., Any]
) -> Callable[..., Any]:
    """Where only the device's kernel is left below autograd, it is called at once, which saves a second dispatch."""
    internals: Any = torch._C
    is_grad_enabled = torch.is_grad_enabled
    by_keys: dict[int, Callable[..., Any]] = {}

    def redispatch(keys: Any, *args: Any, **kwargs: Any) -> Any:
        with internals._AutoDispatchBelowAutograd():
            return overload.redispatch(keys, *args, **kwargs)

    def choose(keys: Any) -> Callable[..., Any]:
        next_key = (keys & internals._after_ADInplaceOrView_keyset).highestPriorityTypeId()
        return kernels.get(next_key.name) or partial(redispatch, keys & internals._after_autograd_keyset)

    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        below = by_keys.get(keys.raw_repr()) or by_keys.setdefault(keys.raw_repr(), choose(keys))
        if is_grad_enabled():
            for value in (*args, *kwargs.values()) if kwargs else args:
                if getattr(value, "requires_grad", False):
                    return run_with_grad(below, args, kwargs)
        if forward_ad._current_level >= 0:  # There a tangent is refused, where here it would be dropped.
            return run_with_grad(below, args, kwargs)
        return below(*args, **kwargs)

    return kernel


def _run_on_npu(run: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    index = _device_of((*args, *kwargs.values())).index
    if index == core.get_device():
        return run(*args, **kwargs)
    with torch.accelerator.device_index(index):
        return run(*args, **kwargs)


def _device_of(values: Sequence[Any]) -> torch.device:
    devices = (value.device for value in values if isinstance(value, torch.Tensor) and not value.is_cpu)
    return next(devices, torch.device("cpu"))


def _as_nz(tensor: torch.Tensor, args: Sequence[Any]) -> Tensor:
    """Label a tensor whose elements are in NZ order."""
    if tensor.device != (device := _device_of(args)):
        raise RuntimeError(f"Expected all tensors to be on the same device, but got {device} and {tensor.device}")
    plain = tensor.contiguous()
    if reach_npu(plain) < 0 and not backend_info().borrows_host_memory:
        return Tensor(plain, "fractal_nz")
    return Tensor._from_pointer(plain.data_ptr(), TensorDesc(plain.shape, plain.dtype, "fractal_nz"), plain)


def _to_torch(result: Any, args: Sequence[Any]) -> Any:
    """A result in NZ order is an ``atb_py.Tensor``."""
    if result is None or isinstance(result, torch.Tensor):
        return result
    array = np.asarray(result)
    return torch.from_numpy(array.view(np.uint8)).view(getattr(torch, array.dtype.name)).to(_device_of(args)).clone()


def _as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, (tuple, list)) else (results,)


def _spell(argument: Any) -> str:
    """Return an argument as a schema writes it."""
    text = str(torch._C.FunctionSchema("f", "", [argument], [], False, False))
    return text.removeprefix("f(").removesuffix(") -> ()").removeprefix("*, ")
