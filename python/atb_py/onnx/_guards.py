"""Nodes that make a model fail on what its operation refuses.

ONNX has no assertion. A guard is a Gather from the vector [0] whose index is the number of violations, so it gives 0 or
is out of range. Its name is the rule, which a runtime then prints.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import onnx_ir as ir

from atb_py.onnx._builder import builder
from atb_py.onnx._errors import ExportError
from atb_py.onnx._sizes import Dynamic, Shape, Size, is_positive, same


def fail_unless(condition: ir.Value, rule: str) -> None:
    """Every element of the condition must hold."""
    _fail_on(_violations(condition), rule)


def require_equal(a: Sequence[Size], b: Sequence[Size], rule: str) -> None:
    require_any_equal([(a, b)], rule)


def require_any_equal(alternatives: Sequence[tuple[Sequence[Size], Sequence[Size]]], rule: str) -> None:
    """At least one of the pairs of shapes must be equal."""
    open_pairs = []
    for a, b in alternatives:
        pairs = [pair for pair in zip(a, b, strict=False) if not same(*pair)]
        if len(a) != len(b) or any(isinstance(m, int) and isinstance(n, int) for m, n in pairs):
            continue
        if not pairs:
            return
        open_pairs.append(pairs)
    if not open_pairs:
        raise _never_holds(rule)
    nodes = builder()
    counts = [_violations(nodes.one("Equal", *map(nodes.sizes, zip(*pairs, strict=True)))) for pairs in open_pairs]
    _fail_on(reduce(lambda a, b: nodes.one("Mul", a, b), counts), rule)


def require_at_most(a: Size, b: Size, rule: str) -> None:
    if isinstance(a, int) and isinstance(b, int):
        if a > b:
            raise _never_holds(rule)
    elif not same(a, b) and not (isinstance(a, int) and a <= 0 and is_positive(b)):
        fail_unless(builder().one("LessOrEqual", builder().sizes([a]), builder().sizes([b])), rule)


def declare_input(value: ir.Value, shape: Shape) -> None:
    """Runtimes do not check that the axes of one name are equal."""
    nodes = builder()
    nodes.declare(value, shape)
    for axis, size in enumerate(shape):
        if isinstance(size, Dynamic):
            own, first = nodes.one("Shape", value, start=axis, end=axis + 1), nodes.sizes([size])
            if own is not first:
                fail_unless(nodes.one("Equal", own, first), f"axis {axis} of {value.name} must be {size}")


def guarded(value: ir.Value) -> ir.Value:
    """Return the value, as one that needs every guard so far to have run."""
    nodes = builder()
    if not nodes.guards:
        return value
    zero = reduce(lambda a, b: nodes.one("Add", a, b), nodes.guards)
    # A Reshape would save the copy, but optimisers replace one whose result has a known shape.
    return nodes.one("Gather", nodes.one("Unsqueeze", value, nodes.constant([0])), zero, axis=0)


def _violations(condition: ir.Value) -> ir.Value:
    nodes = builder()
    broken = nodes.one("Cast", nodes.one("Not", condition), to=int(ir.DataType.INT64))
    return nodes.one("ReduceSum", broken, keepdims=0)


def _fail_on(violations: ir.Value, rule: str) -> None:
    nodes = builder()
    guard = nodes.one("Gather", nodes.constant([0]), violations)
    if guard not in nodes.guards:
        nodes.guards.append(guard)
        nodes.nodes[-1].name = _with_origin(rule)


def _never_holds(rule: str) -> ExportError:
    return ExportError(f"{_with_origin(rule)}; check that the operation runs on the example inputs")


def _with_origin(rule: str) -> str:
    return f"{builder().origin}: {rule}" if builder().origin else rule
