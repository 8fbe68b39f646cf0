"""What a PyTorch model requires of its inputs, and PyTorch's exporter would leave out."""

from __future__ import annotations

import operator
import site
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from pathlib import Path
from types import FrameType
from typing import Any

import onnx_ir as ir
import sympy  # type: ignore[import-untyped]
import torch
from torch.utils import _pytree as pytree

from atb_py.onnx._builder import Builder
from atb_py.onnx._errors import ExportError
from atb_py.onnx._guards import declare_input, fail_unless, guarded
from atb_py.onnx._sizes import named
from atb_py.onnx._torch_call import by_name
from atb_py.onnx._values import Value, constant

# The position of the indices in the operators that refuse a negative one, which ONNX would count from the end.
_INDEX_ARGUMENTS = {
    "aten::one_hot": 0,
    **{f"aten::{name}": 1 for name in ("embedding", "embedding_bag", "cross_entropy_loss", "nll_loss", "nll_loss_nd")},
    **{f"aten::{name}": 2 for name in ("gather", "index_select", "index_add", "index_copy")},
    **{f"aten::{name}": 2 for name in ("scatter", "scatter_add", "scatter_reduce")},
}
# The modules between the code that asks about a size, as with ``if`` or torch._check, and the answer.
_ASKING_FOR_OTHERS = ("torch", "torch.fx.experimental.sym_node", "torch.fx.experimental.symbolic_shapes")
_FUNCTIONS: dict[str, Callable[[Value, Value], Value]] = {
    "Add": operator.add,
    "Mul": operator.mul,
    "Mod": operator.mod,
    "PythonMod": operator.mod,
    "FloorDiv": lambda a, b: (a - a % b) // b,
    "CleanDiv": operator.floordiv,
    "Max": lambda a, b: a.at_least(b),
    "Min": lambda a, b: a.at_most(b),
    "And": operator.and_,
    "Or": operator.or_,
    "Equality": lambda a, b: a.equals(b),
    "Unequality": lambda a, b: ~a.equals(b),
    "LessThan": operator.le,
    "StrictLessThan": operator.lt,
    "GreaterThan": operator.ge,
    "StrictGreaterThan": operator.gt,
}


def refuse_negative_indices(module: torch.fx.GraphModule) -> None:
    """Make each of them too large instead, so that a runtime fails as PyTorch does."""
    aten, graph = torch.ops.aten, module.graph
    for node in list(graph.nodes):
        name = node.target._schema.name if hasattr(node.target, "_schema") else ""
        position = _INDEX_ARGUMENTS.get(name.removesuffix("_"))
        if position is None:
            continue
        indices, options = node.args[position], _arguments(node)
        dtype, device = indices.meta["val"].dtype, indices.meta["val"].device
        if not dtype.is_signed or dtype.is_floating_point:  # A loss also takes probabilities.
            continue
        with graph.inserting_before(node):
            is_bad = graph.call_function(aten.lt.Scalar, (indices, 0))
            if "ignore_index" in options:
                counts = graph.call_function(aten.ne.Scalar, (indices, options["ignore_index"]))
                is_bad = graph.call_function(aten.logical_and.default, (is_bad, counts))
            checked = graph.call_function(aten.masked_fill.Scalar, (indices, is_bad, torch.iinfo(dtype).max))
            if options.get("num_classes", -1) != -1:  # OneHot takes any index, but a look-up does not.
                classes = graph.call_function(aten.arange.default, (options["num_classes"],), {"device": device})
                checked = graph.call_function(aten.index.Tensor, (classes, [checked]))
            node.update_arg(position, checked)
    module.recompile()


def _arguments(node: Any) -> dict[str, Any]:
    return by_name(node.target._schema, node.args, node.kwargs)


@contextmanager
def recording_branches(model: torch.nn.Module) -> Iterator[list[Any]]:
    """While the model is traced, collect what its own code finds out about dynamic sizes.

    PyTorch's list of guards will not do. Most of them choose between a view and a copy, on which no result depends,
    and one of those may answer the model's question in advance.
    """
    branches: list[Any] = []

    def watch(module: Any, inputs: Any) -> None:
        sizes = [size for x in pytree.tree_leaves(inputs) for size in getattr(x, "shape", [x])]
        for environment in {size.node.shape_env for size in sizes if isinstance(size, torch.SymInt)}:
            environment.evaluate_sym_node = partial(evaluate, environment)

    def evaluate(environment: Any, node: Any, *args: Any, **kwargs: Any) -> Any:
        answer = type(environment).evaluate_sym_node(environment, node, *args, **kwargs)
        fact = (node.expr if answer else ~node.expr) if node.pytype is bool else sympy.Eq(node.expr, answer)
        # Even PyTorch asks for a number only where it matters, such as for how many pieces a split has.
        if node.pytype is int or _may_decide_results(fact, sys._getframe(1)):
            branches.append(fact)
        return answer

    with model.register_forward_pre_hook(watch, prepend=True):
        yield branches


def _may_decide_results(fact: Any, frame: FrameType) -> bool:
    callers = (caller for caller, _ in traceback.walk_stack(frame))
    asker = next(x for x in callers if x.f_globals.get("__name__") not in _ASKING_FOR_OTHERS)
    if str(asker.f_globals.get("__name__")).partition(".")[0] in ("torch", "atb_py"):
        return False
    # Libraries such as transformers take short cuts for one token or one sequence, which the general path serves too.
    is_installed = any(map(Path(asker.f_code.co_filename).is_relative_to, site.getsitepackages()))
    return not (is_installed and any(fact in (sympy.Ne(size, 1), size > 1) for size in fact.free_symbols))


class SizeConditions:
    """The conditions on dynamic sizes under which a program is the model that it was traced from."""

    def __init__(self, program: Any, branches: Sequence[Any], dynamic_shapes: Any) -> None:
        self._axes: dict[Any, tuple[str, int]] = {}  # The input and the axis of each symbol.
        for node in program.graph.find_nodes(op="placeholder"):
            for axis, size in enumerate(getattr(node.meta.get("val"), "shape", ())):
                if isinstance(size, torch.SymInt):
                    for symbol in (size.node._expr, size.node.expr):  # Before and after equal sizes were merged.
                        self._axes.setdefault(symbol, (node.name, axis))
        ranges = _declared_ranges(program.range_constraints, dynamic_shapes)
        conditions = dict.fromkeys([*branches, *ranges, *_narrowed_ranges(program.graph)])
        self._conditions = [x for x in conditions if x.free_symbols and x.free_symbols <= set(self._axes)]

    def enforce(self, graph: ir.Graph) -> None:
        inputs = {value.name: value for value in graph.inputs}
        with Builder().active() as nodes:
            for value in graph.inputs:
                dims = [getattr(size, "value", None) for size in value.shape or ()]
                declare_input(value, tuple(1 if name is None else named(name, 1) for name in dims))
            sizes = {
                symbol: constant(nodes.new_size(inputs[name], axis)) for symbol, (name, axis) in self._axes.items()
            }
            names = {symbol: sympy.Symbol(f"{name}.shape[{axis}]") for symbol, (name, axis) in self._axes.items()}
            for condition in self._conditions:
                rule = f"the model was traced for {condition.xreplace(names)}"
                fail_unless(_evaluate(condition, sizes, rule).raw, rule)
            if not nodes.guards:
                return
            for index, (old, name) in enumerate([(x, x.name) for x in graph.outputs]):
                (new,) = nodes.append(ir.node("Identity", [guarded(old)]))
                new.name, new.type, new.shape = name, old.type, old.shape
                if old.producer() is not None:
                    old.name = f"{name}_unguarded"
                graph.outputs[index] = new
        graph.extend(nodes.nodes)


def _declared_ranges(ranges: Mapping[Any, Any], dynamic_shapes: Any) -> Iterator[Any]:
    """A branch that the bounds of a ``Dim`` decide leaves no guard."""
    declared = [(x.min, x.max) for x in pytree.tree_leaves(dynamic_shapes) if isinstance(x, torch.export.Dim)]
    for symbol, bounds in ranges.items():
        if (bounds.lower, bounds.upper) in declared:
            if bounds.lower > 0:
                yield sympy.Ge(symbol, bounds.lower, evaluate=False)
            if bounds.upper.is_Integer:
                yield sympy.Le(symbol, bounds.upper, evaluate=False)


def _narrowed_ranges(graph: torch.fx.Graph) -> Iterator[Any]:
    """ONNX's Slice would give less where narrow refuses."""
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.narrow.default):
        x, axis, start, length = torch.fx.map_arg(tuple(_arguments(node).values()), lambda each: each.meta["val"])
        is_from_end = isinstance(start, int) and start < 0
        fits = (-start if is_from_end else start + length) <= x.shape[axis]
        if isinstance(fits, torch.SymBool):
            yield fits.node.expr


def _evaluate(term: Any, sizes: Mapping[Any, Value], rule: str) -> Value:
    if term in sizes:
        return sizes[term]
    if term.is_Integer:
        return constant(int(term))
    if term.is_Pow and term.exp.is_Integer and term.exp > 0:
        return reduce(operator.mul, [_evaluate(term.base, sizes, rule)] * int(term.exp))
    if type(term).__name__ not in _FUNCTIONS:
        raise ExportError(
            f"{rule}, which ONNX cannot check; branch on integers, or leave the axis out of dynamic_shapes"
        )
    return reduce(_FUNCTIONS[type(term).__name__], [_evaluate(part, sizes, rule) for part in term.args])
