"""Calls that have no gradient. They run with autograd on, and a backward pass that reaches one raises."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils import _pytree as pytree

from atb_py.torch._compiling import hide_from_dynamo

_internals: Any = torch._C
_library: Any = torch.library.Library("atb_py_internal", "FRAGMENT")  # type: ignore[no-untyped-call]


def _raise(grad: Tensor, message: str) -> Tensor:
    raise NotImplementedError(message)


# As an operator, the error waits for the backward pass even where torch.compile traces that pass in advance.
_library.define("raise_in_backward(Tensor grad, str message) -> Tensor")
_library.impl("raise_in_backward", _raise, "CompositeExplicitAutograd")
_library.impl("raise_in_backward", lambda grad, message: grad.new_empty(()), "Meta")


def tensors_in(values: Any) -> list[Tensor]:
    """Return the tensors among a call's arguments or results, however they are nested."""
    if isinstance(values, Tensor):
        return [values]
    tensors: list[Tensor] = []
    if isinstance(values, (tuple, list, dict)):
        for item in values.values() if isinstance(values, dict) else values:
            tensors += [item] if isinstance(item, Tensor) else tensors_in(item)
    return tensors


def written_in(schema: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Tensor]:
    """Return the tensors that a call changes, by its schema."""
    values = dict(zip((argument.name for argument in schema.arguments), args, strict=False)) | kwargs
    return tensors_in([values.get(argument.name) for argument in schema.arguments if argument.is_write])


def needs_gradient(name: str, inputs: Sequence[Tensor]) -> bool:
    """Return whether autograd must record a call. The other ways to differentiate it are refused."""
    unpack_dual: Any = forward_ad.unpack_dual
    if forward_ad._current_level >= 0 and any(unpack_dual(tensor).tangent is not None for tensor in inputs):
        raise NotImplementedError(f"{name} has no forward-mode gradient (jvp); use backward(), or detach its inputs")
    is_needed: bool = torch.is_grad_enabled() and _internals._any_requires_grad(*inputs)
    if is_needed and _internals._are_functorch_transforms_active():
        raise NotImplementedError(f"{name} cannot be differentiated by torch.func; use torch.autograd.grad")
    return is_needed


def call_without_gradient(
    name: str, cure: str, run: Callable[[], Any], inputs: Sequence[Tensor], written: Sequence[Tensor]
) -> Any:
    """Return the results of ``run``, which keeps the inputs from autograd and changes those in ``written``."""
    if not needs_gradient(name, inputs):
        return run()
    if any(tensor.is_leaf and tensor.requires_grad for tensor in written):
        raise RuntimeError(f"{name} writes to a leaf tensor that requires grad; call it under torch.no_grad()")
    message = f"{name} has no gradient. Call it under torch.no_grad() or on detached tensors, or {cure}"
    sources = [tensor for tensor in inputs if tensor.requires_grad]
    results = run()

    def attach(tensor: Tensor) -> Any:
        if not (tensor.is_floating_point() or tensor.is_complex()):
            return tensor
        is_written = any(tensor is each for each in written)
        others = [source for source in sources if source is not tensor]
        return _NoGradient.apply(tensor, is_written, message, *others)  # type: ignore[no-untyped-call]

    if not written and isinstance(results, Tensor):  # The usual case, for which pytree is slow.
        return attach(results)
    for tensor in written:
        attach(tensor)
    return pytree.tree_map_only(Tensor, lambda x: x if any(x is each for each in written) else attach(x), results)


class _NoGradient(torch.autograd.Function):
    """Takes one tensor at a time, since autograd follows a write to a view only if that is the sole result."""

    @staticmethod
    def forward(context: Any, tensor: Tensor, is_written: bool, message: str, *sources: Tensor) -> Tensor:
        context.message = message
        context.inputs = [(each.shape, each.dtype, each.device) for each in (tensor, *sources)]
        if not is_written:
            return tensor.detach()
        context.mark_dirty(tensor)
        return tensor

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Any, ...]:
        never = torch.ops.atb_py_internal.raise_in_backward(grad, context.message)
        first, *others = (never.to(device, dtype).expand(shape) for shape, dtype, device in context.inputs)
        return first, None, None, *others


def autograd_kernel(operator: Any, cure: str) -> Callable[..., Any]:
    """For an operator without a gradient. With no such kernel PyTorch only warns, and drops the gradient."""

    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        def run() -> Any:
            with _internals._AutoDispatchBelowAutograd():
                return operator.redispatch(keys & _internals._after_autograd_keyset, *args, **kwargs)

        inputs, written = tensors_in((args, kwargs)), written_in(operator._schema, args, kwargs)
        return call_without_gradient(operator.name(), cure, run, inputs, written)

    hide_from_dynamo(kernel)
    return kernel
