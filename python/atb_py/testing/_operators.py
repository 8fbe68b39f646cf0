"""Runs an operator over many shapes, and narrows a failure down to a small one."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import atb_py
from atb_py._dtypes import dtype_name, is_torch_dtype, numpy_dtype
from atb_py._errors import ExecutionError, InvalidParamError, InvalidShapeError, param_error
from atb_py._operation import Operation
from atb_py._tensor import Tensor
from atb_py.testing._precision import Precision, compare, require_standard, to_array

Shape = tuple[int, ...]
MakeInputs = Callable[[Shape, Callable[..., NDArray[Any]]], Sequence[Any]]

# fmt: off
AWKWARD_SHAPES: tuple[Shape, ...] = (
    (1,), (7,), (8,), (9,), (16,), (17,), (33,), (65,), (129,), (255,), (256,), (2049,), (8193,), (200003,),
    (1, 1), (1, 16), (3, 5), (7, 13), (5, 48), (41, 64), (49, 33), (8, 512), (97, 272), (3, 4112), (131, 1031),
    (2, 3, 5), (3, 17, 32), (2, 3, 4, 16),
)
"""Around the edges of a 32-byte block, a 256-byte repeat, common tiles, and 40 or 48 cores."""
# fmt: on

_FEWEST_ACCEPTED = 6
"""As many as suit an operator that takes only matrices with rows of whole blocks."""

_FEW_VALUES = 16
_DRAWS = 15


class OperatorMismatch(AssertionError):
    """What ``check_operator`` raises.

    Attributes:
        shape: The smallest shape that was found to fail.
        dtype: The first input's.
        inputs: The arrays that show the failure.
        index: The first wrong element; None if the call itself failed.
        cases: How many cases ran and passed.
    """

    __module__ = "atb_py.testing"

    def __init__(
        self,
        text: str,
        shape: Shape = (),
        dtype: str = "",
        inputs: Sequence[Any] = (),
        index: tuple[int, ...] | None = None,
        cases: int = 0,
    ) -> None:
        super().__init__(text)
        self.shape, self.dtype, self.inputs, self.index, self.cases = shape, dtype, inputs, index, cases


@dataclass
class _Failure:
    kind: str
    """``refused``, ``vacuous``, ``values``, or the class of a hazard."""
    text: str
    shape: Shape
    inputs: Sequence[Any]
    index: tuple[int, ...] | None = None
    may_be_chance: bool = False
    """Whether the result has so few values that the largest may have cancelled by chance."""


@dataclass
class _Trial:
    """An operator with one combination of dtypes."""

    operation: Operation
    reference: Callable[..., Any]
    dtypes: tuple[str, ...]
    make_inputs: MakeInputs | None
    precision: Precision
    scale: float
    seed: int
    passed_over: list[_Failure] = field(default_factory=list)

    def run(self, shape: Shape) -> _Failure | None:
        """Where terms may have cancelled by chance, a failure counts only if most other draws fail too."""
        failure = self._run_draw(shape, 0)
        if failure is None or not failure.may_be_chance:
            return failure
        failures = [found for draw in range(_DRAWS) if (found := self._run_draw(shape, draw))]
        certain = [found for found in failures if found.kind not in ("refused", "vacuous") and not found.may_be_chance]
        if certain:
            return certain[0]
        return failure if len(failures) >= 2 / 3 * _DRAWS else None

    def _run_draw(self, shape: Shape, draw: int) -> _Failure | None:
        inputs = self._inputs(shape, draw)
        passed = [_copy(value) for value in inputs]
        try:
            results = self._call(passed)
        except (InvalidShapeError, InvalidParamError) as error:
            return _Failure("refused", str(error), shape, inputs)
        except ExecutionError as error:
            hazard = re.search(r"error\[([\w-]+)\]", error.message)
            return _Failure(hazard[1] if hazard else "fault", str(error), shape, inputs)
        expected = self.reference(*map(_widen, inputs))
        expected = expected if isinstance(expected, (tuple, list)) else (expected,)
        roles = list(self.operation._for_inputs(inputs).outputs)
        returned = {role.in_place_of for role in roles}
        written = [i for i, role in enumerate(self.operation.inputs) if role.written and i not in returned]
        if not roles or len(expected) == len(roles) + len(written):
            roles += [self.operation.inputs[index] for index in written]
            results += [passed[index] for index in written]
        if len(expected) != len(results):
            raise param_error(f"check_operator: the reference returns {len(expected)} arrays, not {len(results)}")
        has_numbers = False
        for role, result, wanted in zip(roles, results, expected, strict=True):
            if result is None and wanted is None:
                continue
            result, wanted = to_array(result), to_array(wanted)
            if difference := compare(result, wanted, self.precision, scale=self.scale):
                position = difference.position
                unwritten = position is not None and set(result[position].tobytes()) == {_UNWRITTEN}
                text = f"in {role.name}, {difference.text}" + ("; it was never written" if unwritten else "")
                may_be_chance = difference.may_be_cancellation and result.size <= _FEW_VALUES
                return _Failure("values", text, shape, inputs, position, may_be_chance)
            has_numbers = has_numbers or bool((result == result).any())
        for role, before, after in zip(self.operation.inputs, inputs, passed, strict=True):
            if before is not after and not role.written and to_array(before).tobytes() != to_array(after).tobytes():
                return _Failure("values", f"it changes its input {role.name}", shape, inputs)
        return None if has_numbers else _Failure("vacuous", "its results are empty, or all NaN", shape, inputs)

    def _written(self) -> list[atb_py.TensorRole]:
        return [role for role in self.operation.inputs if role.written]

    def _inputs(self, shape: Shape, draw: int) -> Sequence[Any]:
        generator = np.random.default_rng([self.seed + draw, *shape])

        def random(shape: Shape, dtype: Any = self.dtypes[0]) -> NDArray[Any]:
            return _random(generator, shape, numpy_dtype(dtype))

        return self.make_inputs(shape, random) if self.make_inputs else [random(shape, name) for name in self.dtypes]

    def _call(self, inputs: list[Any]) -> list[Any]:
        """Outputs start as a pattern, so that one left unwritten cannot pass as zero, or as an earlier result."""
        descs = self.operation.infer_shape(inputs)
        out = None
        if descs and all(desc.format == "nd" for desc in descs) and not self._written():
            out = [np.empty(desc.shape, numpy_dtype(desc.dtype)) for desc in descs]
            for array in out:
                array.reshape(-1).view(np.uint8).fill(_UNWRITTEN)
        results = self.operation(*inputs, out=out)
        if not descs:
            return []
        return list(results) if isinstance(results, (tuple, list)) else [results]


_UNWRITTEN = 0x7B  # Huge but finite in every floating-point type.


def _random(generator: np.random.Generator, shape: Shape, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Integers are large and of both signs, since small positive ones also add correctly when read as floats."""
    if dtype.kind == "b":
        return generator.integers(0, 2, shape).astype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return generator.integers(limits.min // 2, limits.max // 2, shape, dtype)
    return generator.standard_normal(shape).astype(dtype)


def _copy(value: Any) -> Any:
    """The reference must see the inputs as they were, whatever the operator writes."""
    if isinstance(value, Tensor):
        return Tensor(value.numpy().copy(), value.format)
    if is_torch_dtype(getattr(value, "dtype", None)):
        return value.clone()
    return value.copy() if isinstance(value, np.ndarray) else value


def _widen(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    return value.copy() if value.dtype.kind in "iubc" else value.astype(np.float64)


def _shrink(trial: _Trial, failure: _Failure) -> _Failure:
    """Flatten, bisect each extent, then drop those of 1, for as long as the failure stays of its kind."""

    def still_fails(shape: Shape) -> bool:
        nonlocal failure
        found = trial.run(shape)
        failure = found if found is not None and found.kind == failure.kind else failure
        return failure is found

    if len(failure.shape) > 1:
        still_fails((math.prod(failure.shape),))
    for axis in range(len(failure.shape)):
        passing = 0
        while passing + 1 < failure.shape[axis]:
            extent = 1 if passing == 0 else (passing + failure.shape[axis]) // 2
            if not still_fails((*failure.shape[:axis], extent, *failure.shape[axis + 1 :])):
                passing = extent
    while len(failure.shape) > 1 and failure.shape[0] == 1 and still_fails(failure.shape[1:]):
        pass
    return failure


def _combinations(operation: Operation, chosen: Iterable[Any] | None) -> list[tuple[str, ...]]:
    """The dtypes of the inputs, for each combination that the operator accepts with ND tensors. A graph lists none."""
    roles = operation.inputs
    columns = zip(*(zip(role.dtypes, role.formats, strict=False) for role in roles), strict=False)
    known = [tuple(dtype for dtype, _ in column) for column in columns if all(form == "nd" for _, form in column)]
    if chosen is None:
        if not known:
            raise param_error(f"check_operator: {operation.name} does not list its dtypes; pass dtypes=[...]")
        return list(dict.fromkeys(known))
    names = [dtype_name(chosen)] if isinstance(chosen, (str, type, np.dtype)) else map(dtype_name, chosen)
    matches = ([column for column in known if column[0] == name] or [(name,) * len(roles)] for name in names)
    return list(dict.fromkeys(column for columns in matches for column in columns))


def check_operator(
    operation: Operation | str,
    reference: Callable[..., Any],
    *,
    shapes: Iterable[Sequence[int]] | None = None,
    dtypes: Iterable[Any] | None = None,
    inputs: MakeInputs | None = None,
    precision: Precision = "float",
    scale: float = 0,
    check: bool = True,
    seed: int = 0,
) -> int:
    """Compare an operator with a reference on random inputs, and return how many cases were compared.

    A case is one shape with one combination of dtypes. One whose results are empty, or all NaN, does not count.

    Args:
        operation: An operation or a graph, or an operator's name.
        reference: Takes the inputs, floating-point ones as float64, and returns an array or a tuple of them. The new
            values of the inputs that are written may follow the outputs; with no outputs, they must.
        shapes: Each must be accepted. The default is those of ``AWKWARD_SHAPES`` that the operator accepts, which
            must be at least 6 for each dtype, and then a failure is narrowed down to shapes between them too.
        dtypes: Of the first input. The default is every combination that the operator lists.
        inputs: Makes the inputs for a shape, as in ``lambda shape, random: [random(shape), random(shape[-1:])]``;
            ``random`` also takes a dtype. By default every input has the shape.
        precision: As for ``assert_close``.
        scale: As for ``assert_close``.
        check: Whether Ascend C kernels run under the checker.
        seed: Chooses the values.

    Raises:
        OperatorMismatch: With the smallest failing shape, and the first wrong element or the checker's finding.
            Also if too few cases ran.

    Example:
        >>> check_operator("AddcustomOperation", lambda x, y: x + y, shapes=[(1,), (7, 13)])
        2
    """
    __tracebackhide__ = True
    require_standard(precision, scale)
    operation = Operation(operation) if isinstance(operation, str) else operation
    if not isinstance(operation, Operation) or not callable(reference):
        raise param_error("check_operator: takes an Operation or an operator's name, and then a reference function")
    ordered = sorted(map(_as_shape, AWKWARD_SHAPES if shapes is None else shapes), key=math.prod)
    trials = [
        _Trial(operation, reference, kinds, inputs, precision, scale, seed)
        for kinds in _combinations(operation, dtypes)
    ]
    if not ordered or not trials:
        raise param_error("check_operator: needs at least one shape and one dtype")

    cases = 0
    with atb_py.checking() if check else nullcontext():
        for shape in ordered:
            for trial in trials:
                failure = trial.run(shape)
                if failure is None:
                    cases += 1
                elif failure.kind == "vacuous" or (failure.kind == "refused" and shapes is None):
                    trial.passed_over.append(failure)
                else:
                    failure = _shrink(trial, failure) if shapes is None else failure
                    raise _mismatch(trial, failure, cases, f"at its smallest on shape {list(failure.shape)}")
    for trial in trials:
        ran = len(ordered) - len(trial.passed_over)
        if ran < (_FEWEST_ACCEPTED if shapes is None else 1):
            first = trial.passed_over[0]
            first.text += ". Pass shapes= or inputs= that suit it"
            where = f"since only {ran} of {len(ordered)} shapes were compared. On shape {list(first.shape)}"
            raise _mismatch(trial, first, cases, where)
    return cases


def _as_shape(shape: Any) -> Shape:
    try:
        return tuple(extent.__index__() for extent in shape)
    except (AttributeError, TypeError):
        raise param_error(f"check_operator: {shape!r} is no shape; pass a list such as [(7,), (3, 5)]") from None


def _mismatch(trial: _Trial, failure: _Failure, cases: int, where: str) -> OperatorMismatch:
    text = f"{trial.operation.name} fails for {trial.dtypes[0]}, {where}: {failure.text}\nCases that passed: {cases}"
    return OperatorMismatch(text, failure.shape, trial.dtypes[0], failure.inputs, failure.index, cases)
