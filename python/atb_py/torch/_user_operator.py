"""An operator from ``register``. Unlike a built-in one, it may break its schema, and may change while PyTorch runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import ProxyTorchDispatchMode
from torch.utils._python_dispatch import _disable_current_modes

from atb_py._errors import param_error
from atb_py._operation import Operation
from atb_py._tensor import Shape
from atb_py._trace import Tracer
from atb_py.torch import _captured
from atb_py.torch._compiling import Compilation, checked_in_export, dynamo_graph, refuse_if_dropped
from atb_py.torch._no_gradient import tensors_in, written_in
from atb_py.torch._operator import BoundFunction, TorchOperator, as_tuple, spell
from atb_py.torch._schema_keeper import SchemaKeeper
from atb_py.torch._sizes import example_of


class UserOperator(TorchOperator):
    def __init__(
        self, schema: str, function: Callable[..., Any], backward: Callable[..., Any] | None, variants: Sequence[str]
    ) -> None:
        super().__init__(schema, function, backward=backward, variants=variants)
        self._edition = 0  # How often it has been registered again.
        self._is_compiled = False
        self._call, self._takes_out = self._call_within_schema, isinstance(function, Operation)
        if not self.written:
            self._define_backward()
        for variant in variants:
            fake = partial(self._fake_variant, variant)
            torch.library.register_fake(self.overloads[variant], fake, lib=self._library)
        torch.library.register_torch_dispatch(self.name, ProxyTorchDispatchMode, self._record, lib=self._library)

    def replace(self, function: Callable[..., Any], backward: Callable[..., Any] | None) -> None:
        self.function, self._backward, self._takes_out = function, backward, isinstance(function, Operation)
        self._edition += 1
        if self._is_compiled:
            self._is_compiled = False
            torch.compiler.reset()

    # Running

    def _call_within_schema(self, *args: Any, **kwargs: Any) -> Any:
        has_out = self._takes_out and "out" in kwargs
        arguments = dict(zip(self._names, args, strict=False)) | kwargs
        keeper = SchemaKeeper(self.name, arguments, [*self.written, "out"] if has_out else self.written)
        if torch._C._any_requires_grad(*args, **kwargs):
            args, kwargs = tuple(map(_detach, args)), {name: _detach(value) for name, value in kwargs.items()}
        returned = keeper.run(self._complete_and_call, args, kwargs)
        if self._result_count == 0 or has_out:
            return None
        results = () if returned is None else as_tuple(returned)
        self._check_result_count(len(results))
        return [keeper.as_new(result) for result in results]

    def _check_result_count(self, count: int) -> None:
        if self._result_count not in (0, count):
            raise param_error(
                f"{self.name}: its schema has {self._result_count} results, but its function gives {count}"
            )

    def _run_hidden(self, below: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Autograd stays on, which shows the captured tensors that need a gradient. The kernel detaches the others."""
        return below(*args, **kwargs)

    # Tracing

    def _alias_analysis(self, variant: str) -> str:
        """The function may write to what it has captured, so TorchScript must keep each call in its place."""
        return "CONSERVATIVE" if variant == "default" and not self.written else ""

    def trace(self, function: BoundFunction, shapes: Sequence[Shape]) -> Tracer:
        """What the function does to its captured tensors is no part of the program that PyTorch is tracing."""
        is_grad_enabled = torch.is_grad_enabled()
        with (
            _disable_current_modes(),
            torch.inference_mode(False),
            torch.set_grad_enabled(is_grad_enabled),
            _captured.WithoutSideEffects(self.name),
        ):
            tracer = super().trace(function, shapes)
        self._check_result_count(len(tracer.results))
        return tracer

    def _shape_scope(self) -> object:
        """The function may read variables, so its shapes are worked out anew for each compilation."""
        return Compilation.current() or object()

    def _describe_for_caches(self) -> str:
        return f"{self.schema} {self._edition} {self._backward is None} {self._wants_output(self._backward)}"

    def _fake(self, *args: Any, **kwargs: Any) -> Any:
        descs = self._infer(args, kwargs)
        self._check_for_compiler(args, kwargs)
        if torch.compiler.is_exporting():
            descs = [desc._replace(shape=tuple(map(checked_in_export, desc.shape))) for desc in descs]
        return self._allocate(descs, args, kwargs)

    def _fake_variant(self, variant: str, *args: Any, **kwargs: Any) -> Any:
        outs = [kwargs.pop(name) for name in self._out_names] if variant == "out" else [args[0]]
        self._check_for_compiler(args, kwargs)
        return self._pack(outs)

    def _check_for_compiler(self, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        compilation = Compilation.current()
        if compilation is None:
            return
        self._is_compiled = True
        refuse_if_dropped(self.schema)
        function, tensors = self._bind_fake(args, kwargs)
        trace = partial(self.trace, function, [tuple(map(example_of, tensor.shape)) for tensor in tensors])
        tracer = trace()
        has_steps = len(tracer.nodes) > 1 or any(node.operation._program.is_graph for node in tracer.nodes)
        if has_steps and any(sum(each is x for each in tensors) > 1 for x in written_in(self.schema, args, kwargs)):
            raise param_error(
                f"{self.name}: a tensor that it writes is also another of its arguments, where compiled code would "
                "not show the write; pass a clone"
            )
        _captured.check(self.name, tracer, trace, compilation, dynamo_graph())

    def _record(self, mode: Any, overload: Any, types: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Put a check of the results' shapes in the traced program, which may run where no guard watches them."""
        if self.written and Compilation.current():  # Inductor traces such a call twice, and counts the nodes.
            return mode.__torch_dispatch__(overload, types, args, kwargs)
        with mode:
            descs = self._infer(args, kwargs)
        results = mode.__torch_dispatch__(overload, types, args, kwargs)
        with mode:
            for result, desc in zip(tensors_in(results), [desc for desc in descs if desc.shape], strict=False):
                torch.ops.aten._assert_tensor_metadata(result, desc.shape, dtype=result.dtype)
        return results

    # Compiled code calls the backward function as an operator, so it runs the present one, as eager code does.

    def _define_backward(self) -> None:
        space, _, short = self.name.partition("::")
        name = f"backward_{len(space)}_{space}_{short}"
        own = "Tensor[] _grads, Tensor[] _results, bool[] _wanted, int _edition"
        arguments = ", ".join(spell(argument).partition("=")[0] for argument in self.schema.arguments)
        library: Any = torch.library.Library("atb_py_internal", "FRAGMENT")  # type: ignore[no-untyped-call]
        library.define(f"{name}({own}, {arguments}) -> Tensor[]")
        library.impl(name, self._run_backward, "CompositeExplicitAutograd")
        library.impl(name, _allocate_gradients, "Meta")
        self._backward_library = library  # A definition ends with its library.
        self._backward_operator = getattr(torch.ops.atb_py_internal, name).default

    def gradients(
        self, backward: Callable[..., Any], grads: Sequence[Any], values: Sequence[Any], results: Sequence[Any]
    ) -> list[Any]:
        if Compilation.current() is None:
            return super().gradients(backward, grads, values, results)
        wanted = [isinstance(value, Tensor) and value.requires_grad for value in values]
        arguments = [_detach(value) for value in values]
        given = iter(self._backward_operator(grads, list(map(_detach, results)), wanted, self._edition, *arguments))
        return [next(given) if is_wanted else None for is_wanted in wanted]

    def _run_backward(
        self, grads: list[Tensor], results: list[Tensor], wanted: list[bool], edition: int, *values: Any
    ) -> list[Tensor]:
        if edition != self._edition or self._backward is None:
            raise RuntimeError(f"{self.name} was registered again after the forward pass; run that pass again")
        gradients = super().gradients(self._backward, grads, values, results)
        given = [gradient for gradient, is_wanted in zip(gradients, wanted, strict=True) if is_wanted]
        targets = _allocate_gradients(grads, results, wanted, edition, *values)
        return [
            target.zero_() if gradient is None else target.copy_(gradient.sum_to_size(target.shape))
            for target, gradient in zip(targets, given, strict=True)
        ]


@torch.library.register_torch_dispatch("aten::_assert_tensor_metadata", FakeTensorMode)  # type: ignore[untyped-decorator]
def _check_fake_shape(mode: Any, overload: Any, types: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """PyTorch 2.13 compares a fake tensor's shape, a tuple, with the list that it is given, and so always fails."""
    return mode.__torch_dispatch__(overload, types, [tuple(x) if isinstance(x, list) else x for x in args], kwargs)


def _allocate_gradients(
    grads: list[Tensor], results: list[Tensor], wanted: list[bool], edition: int, *values: Any
) -> list[Tensor]:
    return [value.new_empty(value.shape) for value, is_wanted in zip(values, wanted, strict=True) if is_wanted]


def _detach(value: Any) -> Any:
    return value.detach() if isinstance(value, Tensor) and value.requires_grad else value
