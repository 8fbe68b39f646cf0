"""Sizes that are known only when the model runs."""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, NoReturn

from atb_py.onnx._errors import ExportError

_FUNCTIONS: dict[str, Callable[[int, int], int]] = {"+": operator.add, "//": operator.floordiv, "max": max}


class Atom(NamedTuple):
    """A named size, or a function of two sizes. ``example`` is its value for the example inputs."""

    text: str
    example: int
    function: str = ""
    operands: tuple[Size, ...] = ()


class Dynamic:
    """A number times a product of atoms. It takes part in arithmetic, and refuses whatever would fix its value."""

    def __init__(self, factor: int, atoms: Iterable[Atom]) -> None:
        self.factor, self.atoms = factor, tuple(sorted(atoms, key=lambda atom: atom.text))

    def __repr__(self) -> str:
        return "*".join([str(self.factor)] * (self.factor != 1) + [atom.text for atom in self.atoms])

    def __mul__(self, other: Size) -> Size:
        if not isinstance(other, Dynamic):
            return _product(self.factor * self._integer(other), self.atoms)
        return _product(self.factor * other.factor, self.atoms + other.atoms)

    def __add__(self, other: Size) -> Size:
        if not isinstance(other, Dynamic):
            return self if self._integer(other) == 0 else _apply("+", self, int(other))
        if same(Dynamic(1, self.atoms), Dynamic(1, other.atoms)):
            return _product(self.factor + other.factor, self.atoms)
        return _apply("+", self, other)

    def __floordiv__(self, other: Size) -> Size:
        divisor = other if isinstance(other, Dynamic) else Dynamic(self._integer(other), ())
        left = Counter(atom.text for atom in self.atoms)
        left.subtract(atom.text for atom in divisor.atoms)
        if self.factor % divisor.factor or min(left.values()) < 0:
            return _apply("//", self, _product(divisor.factor, divisor.atoms))
        by_text = {atom.text: atom for atom in self.atoms}
        return _product(self.factor // divisor.factor, tuple(by_text[text] for text in left.elements()))

    def __rfloordiv__(self, other: int) -> Size:
        return _apply("//", self._integer(other), self)

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: int) -> Size:
        return -self + other

    def __rmod__(self, other: int) -> Size:
        return other - other // self * self

    def __mod__(self, other: Size) -> Size:
        return self - self // other * other

    __rmul__, __radd__ = __mul__, __add__

    def _compare(self, relation: Callable[[Any, Any], bool], other: object) -> bool:
        if isinstance(other, Dynamic) and same(self, other):
            return relation(0, 0)
        if is_positive(self) and isinstance(other, int) and other < 1 + (relation in (operator.lt, operator.ge)):
            return relation(1, other)
        self._refuse()

    def __eq__(self, other: object) -> bool:
        return self._compare(operator.eq, other)

    def __lt__(self, other: Size) -> bool:
        return self._compare(operator.lt, other)

    def __le__(self, other: Size) -> bool:
        return self._compare(operator.le, other)

    def __gt__(self, other: Size) -> bool:
        return self._compare(operator.gt, other)

    def __ge__(self, other: Size) -> bool:
        return self._compare(operator.ge, other)

    def __bool__(self) -> bool:
        return self != 0

    def _integer(self, value: Any) -> int:
        return operator.index(value) if hasattr(value, "__index__") else self._refuse()

    def _refuse(self, *arguments: Any) -> NoReturn:
        raise ExportError(
            f"the dynamic size {self} decides a parameter or a branch, which would fix it at {example(self)}; "
            "use it only in reshapes, or leave its axis out of dynamic_shapes"
        )

    __index__ = __int__ = __float__ = __hash__ = __pow__ = __truediv__ = __rtruediv__ = tolist = _refuse


Size = int | Dynamic
Shape = tuple[Size, ...]


def named(name: str, example: int) -> Dynamic:
    return Dynamic(1, [Atom(name, example)])


def example(size: Size) -> int:
    return size.factor * math.prod(atom.example for atom in size.atoms) if isinstance(size, Dynamic) else size


def is_positive(size: Size) -> bool:
    """Whether it is, for all inputs that are not empty."""
    return size > 0 if isinstance(size, int) else size.factor > 0 and not any(atom.function for atom in size.atoms)


def same(a: Size | Shape, b: Size | Shape) -> bool:
    """Whether two sizes or shapes are equal for all inputs."""
    return repr(a) == repr(b)


def product(sizes: Iterable[Size]) -> Size:
    total: Size = 1
    for size in sizes:
        total = total * size
    return total


def resolve(old: Shape, wanted: Shape) -> Shape:
    """Replace the -1 in a new shape."""
    known = product(size for size in wanted if not same(size, -1))
    return tuple(product(old) // known if same(size, -1) else size for size in wanted)


def broadcast(*shapes: Shape) -> Shape:
    result: list[Size] = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if same(result[axis], 1) or (isinstance(size, int) and size != 1):
                result[axis] = size
            elif isinstance(size, Dynamic) and isinstance(result[axis], Dynamic) and not same(size, result[axis]):
                result[axis] = _apply("max", result[axis], size)
    return tuple(result)


def _product(factor: int, atoms: tuple[Atom, ...]) -> Size:
    return Dynamic(factor, atoms) if factor and atoms else factor


def _apply(function: str, a: Size, b: Size) -> Dynamic:
    text = f"max({a}, {b})" if function == "max" else f"({a} {function} {_grouped(b)})"
    return Dynamic(1, [Atom(text, _FUNCTIONS[function](example(a), example(b)), function, (a, b))])


def _grouped(size: Size) -> str:
    return f"({size})" if "*" in repr(size) else repr(size)
