"""Runs one call in guarded memory, and checks what it did there."""

import contextlib
import math

import atb_py
from atb_py import TensorDesc
from support.fuzz.guarded import Guarded
from support.fuzz.mutations import EXTENTS, EXTREMES

MAX_OUTPUT_ELEMENTS = 1 << 22
MAX_WORKSPACE_BYTES = 1 << 26


class TooLargeError(Exception):
    """The call may be valid, but is not worth the time."""


def infer_with_extreme_extents(rng, operation, call):
    """No memory could hold these, so only their descriptors are tried."""
    shapes = {name: operand.array.shape for name, operand in call.inputs.items() if operand}
    extents = [extent for shape in shapes.values() for extent in shape] or [1]
    swaps = {rng.choice(extents): rng.choice([x for x in EXTREMES if abs(x) < 2**63]) for _ in range(2)}
    descs = [
        operand and operand.desc._replace(shape=tuple(swaps.get(extent, extent) for extent in shapes[name]))
        for name, operand in call.inputs.items()
    ]
    with contextlib.suppress(atb_py.AtbError):
        operation.infer_shape(descs)


class Trial:
    """``note`` is told of each unusual choice, for the report of a failure."""

    def __init__(self, rng, operation, call, note):
        self._rng, self._operation, self._note = rng, operation, note
        self._watched = []  # Each tensor's name, its memory, and whether the operation may write it.
        self._at_end = rng.random() < 0.8
        descs = operation.infer_shape([operand and operand.desc for operand in call.inputs.values()])
        self._inputs = [self._input(role, call.inputs[role.name]) for role in operation.inputs]
        self._outputs = [self._output(role, desc, call) for role, desc in zip(operation.outputs, descs, strict=True)]

    def _place(self, name, desc, contents, written):
        memory = Guarded(desc, contents, at_end=self._at_end)
        self._watched.append((name, memory, written))
        return memory.value

    def _input(self, role, operand):
        if operand is None:
            return None
        if operand.as_list and operand.array.ndim > 1 and len(operand.array) <= 64:
            row = operand.desc._replace(shape=operand.array.shape[1:])
            return [self._place(role.name, row, values, role.written) for values in operand.array]
        return self._place(role.name, operand.desc, operand.array, role.written)

    def _output(self, role, desc, call):
        rng = self._rng
        if role.in_place_of is not None and rng.random() < 0.95:
            return self._inputs[role.in_place_of]
        if not desc.shape:
            return None
        if rng.random() < 0.03:
            shape = list(desc.shape)
            shape[rng.randrange(len(shape))] = rng.choice(EXTENTS)
            desc = desc._replace(shape=tuple(shape))
            self._note(f"output {role.name} is {desc}")
        elif rng.random() < 0.03:
            for index, (name, operand) in enumerate(call.inputs.items()):
                if operand and operand.desc == desc and not operand.as_list:
                    self._note(f"output {role.name} is input {name}")
                    self._watched = [(n, memory, written or n == name) for n, memory, written in self._watched]
                    return self._inputs[index]
        assert min(desc.shape) >= 0, f"InferShape gives {role.name} as {desc}"
        if math.prod(max(1, extent) for extent in desc.shape) > MAX_OUTPUT_ELEMENTS:
            raise TooLargeError
        return self._place(role.name, desc, None, True)

    def run(self, context):
        """Raises AtbError if the call is refused, and AssertionError if it has done harm."""
        try:
            self._launch(context)
        except atb_py.AtbError as error:
            # A collective that loses a rank cannot take back what has arrived.
            self._check(f"is refused ({error})", may_write=error.status == atb_py.Status.ERROR_HCCL_FAIL)
            raise
        self._check("succeeds", may_write=True)

    def _launch(self, context):
        operation, pack = self._operation, atb_py.VariantPack(self._inputs, self._outputs)
        size = operation.setup(pack, context)
        if size > MAX_WORKSPACE_BYTES:
            raise TooLargeError
        if self._rng.random() < 0.3:
            operation(*self._inputs, out=self._outputs or None)
            return
        workspace = atb_py.Workspace(size)
        if size:
            memory = Guarded(TensorDesc([-(-size // 64) * 64], "uint8"), at_end=self._at_end)
            self._watched.append(("the workspace", memory, None))
            workspace._buffer = memory.on_device()._buffer
        operation.execute(pack, workspace, context)
        context.synchronize()

    def _check(self, outcome, may_write):
        for name, memory, written in self._watched:
            assert memory.margin_is_intact(), f"the call {outcome}, and has written outside {name}"
            if written is not None and not (written and may_write):
                assert memory.is_unchanged(), f"the call {outcome}, and has changed {name}"
