"""Symbolic output sizes from InferShape, which knows only numbers.

The rule is asked again with the dynamic sizes moved, alone or together, and each output size gets the simplest formula
that explains every answer. Where there is none, the sizes that it follows are fixed, and PyTorch compiles again when
they change. A formula is still only a guess about other sizes, so a guard asks the rule at each that a call brings.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import combinations, product
from typing import Any, NamedTuple

import torch

from atb_py._errors import AtbError
from atb_py._native import core
from atb_py._tensor import Shape, TensorDesc
from atb_py.torch._compiling import Compilation

Rule = Callable[[tuple[Shape, ...]], tuple[TensorDesc, ...]]
"""From the inputs' shapes to the outputs' descriptors. Rules that compare equal share their formulas."""
Cache = Callable[[Callable[..., Any]], Callable[..., Any]]
Values = tuple[int, ...]
Pattern = tuple[tuple["int | _Variable", ...], ...]

REFUSALS = (AtbError, ArithmeticError, AssertionError, LookupError, RuntimeError, ValueError)  # What a rule may raise.
_UNKNOWN_SIZE = 64  # Stands in for a size that depends on data.
# Each (factor, offset) is a way to move a size: they tell apart roundings, and reach past clamps at either end.
_STEPS = ((2, 0), (3, 0), (1, 1), (1, 2), (1, 16), (1, 47), (1, 4096), (0, 2), (0, 32))
_DIVISORS = (1, 2, 3, 4, 8, 16, 32)


class _Variable(NamedTuple):
    number: int


class _Formula(NamedTuple):
    """``(combine(variables) + bias) // divisor * factor + offset``"""

    combine: Callable[[list[Any]], Any] = sum
    variables: tuple[int, ...] = ()
    bias: int = 0
    divisor: int = 1
    factor: int = 1
    offset: int = 0

    def __call__(self, values: Sequence[Any]) -> Any:
        term = self.combine([values[number] for number in self.variables])
        return (term + self.bias) // self.divisor * self.factor + self.offset


class _Solution(NamedTuple):
    descs: tuple[TensorDesc, ...]
    formulas: list[list[_Formula]]
    fixed: set[int]  # The variables that must keep their present values.

    def at(self, values: Sequence[Any]) -> list[TensorDesc]:
        return [
            desc._replace(shape=tuple(formula(values) for formula in sizes))
            for desc, sizes in zip(self.descs, self.formulas, strict=True)
        ]


def example_of(size: int | torch.SymInt) -> int:
    """Return a size's value in the call that is being traced, without tying the trace to it."""
    return size if isinstance(size, int) else _UNKNOWN_SIZE if size.node.hint is None else int(size.node.hint)


def infer(
    name: str, rule: Rule, shapes: Sequence[Sequence[int | torch.SymInt]], remember: Cache | None
) -> list[TensorDesc]:
    """Return the outputs' descriptors, whose shapes may hold symbols.

    For a rule that may change, ``remember`` keeps the guard's answers for as long as they hold.
    """
    symbols: dict[Any, torch.SymInt] = {}

    def abstract(size: int | torch.SymInt) -> int | _Variable:
        if isinstance(size, int) or size.node.expr.is_number:
            return int(size)
        symbols.setdefault(size.node.expr, size)
        return _Variable(list(symbols).index(size.node.expr))

    pattern = tuple(tuple(map(abstract, shape)) for shape in shapes)
    variables = list(symbols.values())
    hints = tuple(map(example_of, variables))
    solution = _solve(rule, pattern, hints)
    if compilation := Compilation.current():
        kinds = [desc[1:] for desc in solution.descs]
        compilation.depend_on(repr((name, pattern, kinds, solution.formulas, sorted(solution.fixed))))
        may_fail = remember is not None or len(solution.fixed) < len(variables)
        if may_fail and all(size.node.hint is not None for size in variables):
            holds = (remember or lru_cache(1024))(partial(_holds, rule, pattern, solution))
            compilation.guard((rule, pattern), holds, variables, f"the shapes of {name}'s results follow another rule")
    return solution.at([int(size) if number in solution.fixed else size for number, size in enumerate(variables)])


def _ask(rule: Rule, pattern: Pattern, values: Values) -> tuple[TensorDesc, ...]:
    return rule(tuple(tuple(n if isinstance(n, int) else values[n.number] for n in shape) for shape in pattern))


def _ask_quietly(rule: Rule, pattern: Pattern, values: Values) -> tuple[TensorDesc, ...] | None:
    """Return None for sizes that the rule refuses, which is nobody's mistake."""
    core.silence_log(True)
    try:
        return _ask(rule, pattern, values)
    except REFUSALS:
        return None
    finally:
        core.silence_log(False)


def _holds(rule: Rule, pattern: Pattern, solution: _Solution, *values: int) -> bool:
    """Sizes that the rule refuses pass, so that the operator itself says why."""
    answer = _ask_quietly(rule, pattern, values)
    return answer is None or list(answer) == solution.at(values)


@lru_cache(maxsize=1024)
def _solve(rule: Rule, pattern: Pattern, hints: Values) -> _Solution:
    descs = _ask(rule, pattern, hints)
    answers = {hints: descs}

    def accepts(values: Values) -> bool:
        if values not in answers and (answer := _ask_quietly(rule, pattern, values)) is not None:
            answers[values] = answer
        return values in answers

    movable = _explore(hints, accepts)
    everything = set(range(len(hints)))
    kinds = {tuple((len(desc.shape), *desc[1:]) for desc in answer) for answer in answers.values()}
    if len(kinds) > 1:  # Even the ranks or dtypes follow the sizes.
        answers, movable = {hints: descs}, set()
    fixed = everything - movable
    formulas: list[list[_Formula]] = [[] for _ in descs]
    for output, desc in enumerate(descs):
        for axis, size in enumerate(desc.shape):
            sizes = {values: answer[output].shape[axis] for values, answer in answers.items()}
            formula = _fit(sizes, sorted(movable))
            fixed = fixed if formula else everything
            formulas[output].append(formula or _Formula(offset=size))
    return _Solution(descs, formulas, fixed)


def _explore(hints: Values, accepts: Callable[[Values], bool]) -> set[int]:
    """Try other sizes, and return the variables that can take one."""
    numbers = range(len(hints))
    equals = [tuple(n for n in numbers if hints[n] == hint) for hint in dict.fromkeys(hints)]
    groups = [*combinations(numbers, 1), *combinations(numbers, 2), *equals, *combinations(numbers, 3), tuple(numbers)]

    def move(values: Values, group: tuple[int, ...], factor: int, offset: int) -> Values:
        return tuple(value * factor + offset if n in group else value for n, value in enumerate(values))

    movable: set[int] = set()
    together = hints  # Moves build on each other here, which tells a product from a sum.
    for group in groups:
        if movable.issuperset(group):
            continue
        moved = [move(hints, group, *step) for step in _STEPS]
        if any([accepts(values) for values in moved if values != hints]):  # noqa: C419  Each answer is wanted.
            movable.update(group)
            if accepts(candidate := move(together, group, len(movable) + 1, 0)):
                together = candidate
    return movable


def _fit(sizes: dict[Values, int], variables: list[int]) -> _Formula | None:
    (first, size), *_ = sizes.items()
    other = next((values for values in sizes if sizes[values] != size), None)
    if other is None:
        return _Formula(offset=size)
    for formula in _candidates(variables, first, size):
        if rise := formula(other) - formula(first):
            factor = (sizes[other] - size) // rise
            formula = formula._replace(factor=factor, offset=size - formula(first) * factor)
            if all(formula(values) == wanted for values, wanted in sizes.items()):
                return formula
    return None


def _candidates(variables: list[int], values: Values, size: int) -> Iterator[_Formula]:
    for count, combine in product(range(1, 5), (sum, math.prod)):
        for chosen in combinations(variables, count):
            ratio = combine([values[number] for number in chosen]) // max(size, 1)
            for divisor in dict.fromkeys((*_DIVISORS, max(ratio, 1))):
                for bias in dict.fromkeys((0, divisor - 1)):
                    yield _Formula(combine, chosen, bias, divisor)
