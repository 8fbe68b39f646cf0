"""Holds a registered function to its schema, which says what it writes and that its results are new tensors."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

import torch
from torch import Tensor

from atb_py._errors import param_error
from atb_py._native import core
from atb_py._operation import Operation
from atb_py.torch._captured import refuse_gradient
from atb_py.torch._no_gradient import tensors_in


class SchemaKeeper:
    """For one call. It stands where a graph's tracer would, so it sees each operation before that runs."""

    def __init__(self, name: str, arguments: Mapping[str, Any], writable: Collection[str]) -> None:
        self.name = name
        self.stream_id = 0  # For on_stream. Each operation ends before the next starts, whatever its stream.
        self._read_only = {key: value for key, value in arguments.items() if isinstance(value, Tensor)}
        if writable:
            allowed = _storages([arguments.get(key) for key in writable])
            self._read_only = {key: x for key, x in self._read_only.items() if x.untyped_storage() not in allowed}
        self._new: set[int] = set()  # The addresses of the tensors that the operations allocated.

    def run(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        versions = [(key, tensor._version) for key, tensor in self._read_only.items() if not tensor.is_inference()]
        outer = core.swap_tracer(self)  # type: ignore[arg-type]
        try:
            results = function(*args, **kwargs)
        finally:
            core.swap_tracer(outer)
        for key, version in versions:  # PyTorch's own operators write without asking.
            if self._read_only[key]._version != version:
                raise self._undeclared_write(key)
        refuse_gradient(self.name, results)
        return results

    def record(self, operation: Operation, given: tuple[Any, ...], out: Any) -> Any:
        """The extension module calls this in place of running the operation."""
        operation = operation._for_inputs(given)
        inputs = given + operation._constants
        refuse_gradient(self.name, inputs)
        storages = _storages(_written_by(operation, inputs, out))
        for key, tensor in self._read_only.items():
            if storages and tensor.untyped_storage() in storages:
                raise self._undeclared_write(key)

        core.swap_tracer(None)
        try:
            results = operation(*given, out=out)
        finally:
            core.swap_tracer(self)  # type: ignore[arg-type]
        for result in tensors_in(results):
            if not storages or result.untyped_storage() not in storages:
                self._new.add(result.data_ptr())
        return results

    def as_new(self, result: Any) -> Any:
        """Return a result that shares memory with nothing else, and is laid out as the fake kernel says."""
        if not isinstance(result, Tensor):
            return result
        if result.data_ptr() in self._new and result.is_contiguous():
            self._new.remove(result.data_ptr())
            return result.detach() if result._is_view() else result  # Autograd restricts writes to a view.
        return result.detach().clone(memory_format=torch.contiguous_format)

    def _undeclared_write(self, argument: str) -> Exception:
        return param_error(
            f"{self.name}: its function writes to {argument}, but its schema does not say so; "
            f"declare it as Tensor(a!) {argument}, or write to a new tensor"
        )


def _written_by(operation: Operation, inputs: tuple[Any, ...], out: Any) -> list[Any]:
    roles = operation._inputs + operation._constant_roles
    written = [value for value, role in zip(inputs, roles, strict=False) if role.written]
    targets = out if isinstance(out, (tuple, list)) else [out] * len(operation._outputs)
    for role, target in zip(operation._outputs, targets, strict=False):
        if target is not None:
            written.append(target)
        elif role.in_place_of is not None and role.in_place_of < len(inputs):
            written.append(inputs[role.in_place_of])
    return written


def _storages(values: Any) -> set[torch.UntypedStorage]:
    """Tensors that share a storage give the same object."""
    return {tensor.untyped_storage() for tensor in tensors_in(values)}
