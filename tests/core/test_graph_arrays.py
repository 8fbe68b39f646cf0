"""A graph holds the arrays that its nodes use, and never computes in Python from contents that came later."""

import types

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import atb_py
from atb_py import functional as F

ROWS, COLUMNS = 1031, 523  # Over 1 MiB even in float16.
KINDS = {
    "numpy": np.asarray,
    "reversed": lambda array: array[::-1],
    "torch": torch.from_numpy,
    "parameter": lambda array: torch.nn.Parameter(torch.from_numpy(array), requires_grad=False),
}


def large(kind="numpy"):
    return KINDS[kind](np.random.default_rng(0).integers(1, 5, (ROWS, COLUMNS)).astype(np.float16))


def ones(rows):
    return np.ones((rows, COLUMNS), np.float16)


def swap_rows(weight):
    weight[[3, 900]] = weight[[900, 3]]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("change", [lambda weight: weight.__setitem__((517, 3), 9), swap_rows])
@pytest.mark.parametrize("compute", [lambda weight: (weight * 2)[7], lambda weight: float(weight[7, 1])])
def test_computing_from_a_large_array_is_refused_once_it_has_changed(kind, change, compute):
    weight = large(kind)
    graph = atb_py.graph(lambda x: F.multiply(x.reshape(x.shape), compute(weight)))
    assert_array_equal(graph(ones(2)), ones(2) * np.asarray(compute(weight)))

    change(weight)

    with pytest.raises(atb_py.InvalidGraphError, match=r"values of weight.*outside the function"):
        graph(ones(3))


def test_a_refused_trace_leaves_nothing_behind():
    weight, memo = large(), {}
    graph = atb_py.graph(lambda x: F.add(x.reshape(x.shape), memo.setdefault("row", weight[0].copy())))
    weight += 1

    with pytest.raises(atb_py.InvalidGraphError, match="values of weight"):
        graph(ones(2))
    assert memo == {}


@pytest.mark.parametrize("kind", KINDS)
def test_a_large_cache_may_change_between_traces(kind):
    class Layer:
        def __init__(self):
            self.cache, self.weight, self.halves, self.inner = large(kind), large(kind), None, None

        def __del__(self):
            pass

        def __call__(self, x):
            x = x.reshape(x.shape[0], self.cache.shape[1])
            if self.halves is None:
                self.halves = [self.cache[0], self.cache[1]]
                self.inner = atb_py.graph(lambda x: F.add(x.reshape(x.shape), self.cache[2]))
            F.add(self.halves[1], self.weight[0] * 2, out=self.halves[1])
            return self.inner(F.add(x.reshape(lambda old: (-1, self.cache.shape[1])), self.cache[1]))

    layer = Layer()
    graph = atb_py.graph(layer, inputs=1)

    for rows in (2, 3, 4):
        layer.cache[1], layer.cache[2] = rows, 10 * rows
        written = rows + np.asarray(layer.weight[0]) * 2
        assert_array_equal(graph(ones(rows)), ones(rows) + written + 10 * rows)
        assert_array_equal(layer.cache[1], written)
        assert_array_equal(layer.halves[1], written)


def test_a_cache_may_change_behind_an_object_that_cannot_be_copied():
    class Engine(Exception):  # Partly native.
        pass

    engine = Engine()
    engine.cache = large()
    graph = atb_py.graph(lambda x: F.add(x.reshape(x.shape), engine.cache[5]))
    engine.cache[5] = 7

    assert_array_equal(graph(ones(2)), ones(2) + 7)


def test_a_detached_view_of_a_trained_parameter_stays_detached():
    weight = torch.nn.Parameter(large("torch"))
    graph = atb_py.graph(lambda x: F.add(x.reshape(x.shape), weight.detach()[5]))
    weight.data[5] = 7

    assert_array_equal(graph(ones(2)), ones(2) + 7)


def test_a_captured_tensor_can_still_be_resized():
    state = types.SimpleNamespace(step=torch.ones(COLUMNS, dtype=torch.float16))
    graph = atb_py.graph(lambda x: F.add(x.reshape(x.shape), state.step[:COLUMNS]))
    graph(ones(2))

    state.step.resize_(2 * COLUMNS).fill_(3)

    assert_array_equal(graph(ones(3)), ones(3) + 3)


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy, atb_py.Tensor])
def test_refilling_an_outer_array_between_two_uses_is_refused(add, convert):
    step = convert(np.ones(40_001, np.int32))

    def set_one_element(value):
        values = np.ones(40_001, np.int32)
        values[1234] = value
        if isinstance(step, atb_py.Tensor):
            step.copy_from(values)
        else:
            step[:] = convert(values)

    def refills(x):
        x = add(x, step)
        set_one_element(2)
        x = add(x, step)
        set_one_element(1)
        return x

    with pytest.raises(atb_py.InvalidGraphError, match="changes it after an operation has used it"):
        atb_py.graph(refills)


@pytest.mark.host_only
def test_queued_work_may_write_an_array_during_a_trace(add):
    total, x = np.zeros(5, np.int32), np.ones(5, np.int32)
    resident = atb_py.Tensor(total)
    with atb_py.Stream() as stream:
        context, gate, done = atb_py.Context(stream), atb_py.Event(), atb_py.Event()
        pack = atb_py.VariantPack([resident, x], [total])
        workspace = atb_py.Workspace(add.setup(pack, context))
        stream.wait_event(gate)
        add.execute(pack, workspace, context)
        done.record(stream)

        @atb_py.graph
        def step(x):
            x = add(x, total)
            with atb_py.Stream() as other:
                gate.record(other)
            done.synchronize()
            return x

    assert_array_equal(step(x), 2 * x)
