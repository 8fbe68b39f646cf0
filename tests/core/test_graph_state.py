"""A graph computes what its function would have computed when it was made, although it is traced again later."""

import argparse
import dataclasses
import functools
import os
import random
import threading
import types
import weakref
from collections import OrderedDict, defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import atb_py
from atb_py import functional as F

GAIN = 1.0


def scaled(x, gain):
    """Reads a shape, so that the graph's function runs again at each call."""
    return F.multiply(x.reshape(x.shape), float(gain))


def assert_gains(graphs, gains):
    for rows in (3, 5, 3):
        x = np.arange(rows * 7, dtype=np.float16).reshape(rows, 7)
        for graph, gain in zip(graphs, gains, strict=True):
            assert_array_equal(graph(x), x * gain)


def test_graphs_made_in_a_loop_keep_their_own_weights():
    layers = []
    for value in (1, 2, 3):
        weight = np.full(16, value, np.float16)

        @atb_py.graph
        def layer(x):
            return F.multiply(F.attention(x, x, x, [x.shape[0]]), weight)  # noqa: B023

        layers.append(layer)

    for tokens in (4, 7):
        assert [layer(np.ones((tokens, 1, 16), np.float16)).mean() for layer in layers] == [1, 2, 3]


@dataclasses.dataclass
class Settings:
    gain: float = 1.0


class Slotted:
    __slots__ = ("gain",)


class Finalized:
    def __del__(self):
        assert self.owner == id(self), "a copy was finalized"

    def __init__(self):
        self.owner = id(self)


class Frozen(NamedTuple):
    settings: Settings


class Base:
    def __call__(self, x):
        return scaled(x, self.factor)

    @property
    def factor(self):
        return GAIN


class Derived(Base):
    def __call__(self, x):
        assert isinstance(self, Base)
        return super().__call__(x)


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = torch.nn.ModuleList([torch.nn.LeakyReLU()])

    @torch.no_grad()
    def forward(self, x):
        return scaled(x, self.inner[0].negative_slope)


def attribute_of(holder):
    return lambda x: scaled(x, holder.gain), functools.partial(setattr, holder, "gain")


def item_of(holder, key):
    return lambda x: scaled(x, holder[key]), functools.partial(holder.__setitem__, key)


def through_global(function):
    return function, lambda gain: globals().update(GAIN=gain)


def through_environment(function):
    return function, lambda gain: os.environ.update(TEST_GAIN=str(gain))


def through_weak_references():
    settings = Settings()
    proxy, reference = weakref.proxy(settings), weakref.ref(settings)
    return lambda x: scaled(x, (proxy.gain + reference().gain) / 2), functools.partial(setattr, settings, "gain")


def through_partial():
    settings = Settings()
    function = functools.partial(lambda frozen, x: scaled(x, frozen.settings.gain), Frozen(settings))
    return function, functools.partial(setattr, settings, "gain")


def through_default():
    gains = [1]
    return lambda x, gains=gains: scaled(x, gains[0]), functools.partial(gains.__setitem__, 0)


def through_getattr():
    holder, index = Settings(), 7
    return lambda x: scaled(x, getattr(holder, f"gain{index}")), functools.partial(setattr, holder, "gain7")


def through_growth():
    parts = []
    return lambda x: scaled(x, len(parts)), parts.append


def through_view():
    gains = {}
    values = gains.values()
    return lambda x: scaled(x, sum(values)), functools.partial(gains.__setitem__, "gain")


def through_set():
    parts = set()
    return lambda x: scaled(x, max(parts)), parts.add


def through_torch_module():
    network = Network()
    return lambda x: network(x), functools.partial(setattr, network.inner[0], "negative_slope")


def through_operation():
    operation = atb_py.Operation("ElewiseOperation", {"elewiseType": "ELEWISE_MULS"})
    return lambda x: operation(x.reshape(x.shape)), lambda gain: operation.update({"mulsParam": {"varAttr": gain}})


def through_param():
    param = atb_py.ElewiseParam(elewiseType="ELEWISE_MULS")
    set_gain = functools.partial(setattr, param.mulsParam, "varAttr")
    return lambda x: atb_py.Operation(param)(x.reshape(x.shape)), set_gain


ROUTES = {
    "dataclass": lambda: attribute_of(Settings()),
    "slots": lambda: attribute_of(Slotted()),
    "finalizer": lambda: attribute_of(Finalized()),
    "namespace": lambda: attribute_of(types.SimpleNamespace()),
    "arguments": lambda: attribute_of(argparse.Namespace()),
    "class": lambda: attribute_of(type("Config", (), {})),
    "module": lambda: attribute_of(types.ModuleType("settings")),
    "dict": lambda: item_of({}, "gain"),
    "ordered dict": lambda: item_of(OrderedDict(), "gain"),
    "defaultdict": lambda: item_of(defaultdict(list), "gain"),
    "list": lambda: item_of([0, 0], 1),
    "deque": lambda: item_of(deque([0, 0], 2), 1),
    "array of objects": lambda: item_of(np.empty((2, 2), object), (1, 0)),
    "dict view": through_view,
    "array": lambda: item_of(np.zeros(3), 1),
    "strided array": lambda: item_of(np.zeros((3, 1 << 18))[::-1, 5], 1),
    "strided tensor": lambda: item_of(torch.zeros(3, 5)[:, 2], 1),
    "environ": lambda: through_environment(lambda x: scaled(x, os.environ["TEST_GAIN"])),
    "getenv": lambda: through_environment(lambda x: scaled(x, os.getenv("TEST_GAIN"))),
    "tensor": lambda: item_of(torch.zeros(3, dtype=torch.bfloat16), 1),
    "global": lambda: through_global(lambda x: scaled(x, GAIN)),
    "global in a method": lambda: through_global(Derived()),
    "weak references": through_weak_references,
    "partial": through_partial,
    "default": through_default,
    "getattr": through_getattr,
    "length": through_growth,
    "set": through_set,
    "torch module": through_torch_module,
    "operation": through_operation,
    "parameter": through_param,
}


@pytest.mark.parametrize("route", ROUTES)
def test_later_changes_do_not_reach_a_graph(route, monkeypatch):
    monkeypatch.setitem(globals(), "GAIN", 1.0)
    monkeypatch.setenv("TEST_GAIN", "1")
    function, set_gain = ROUTES[route]()
    graphs = []
    for gain in (1, 2, 3):
        set_gain(gain)
        graphs.append(atb_py.graph(function, inputs=1))
    set_gain(4)

    assert_gains(graphs, [1, 2, 3])
    assert_gains([function], [4])


def test_none_in_an_earlier_round_stays_none():
    graphs = []
    for gain in (None, 3):
        graphs.append(atb_py.graph(lambda x: scaled(x, 1 if gain is None else gain)))  # noqa: B023

    assert_gains(graphs, [1, 3])


def test_reshape_functions_keep_their_variables():
    graphs, x = [], np.arange(24, dtype=np.float16)
    for width in (2, 3):
        graphs.append(atb_py.graph(lambda x: F.negative(x.reshape(lambda old: (-1, width)))))  # noqa: B023

    @atb_py.graph
    def both(x):
        results = []
        for rows in (4, 6):
            results.append(F.negative(x.reshape(lambda old: (rows, -1))))  # noqa: B023
        return results

    assert [graph(x).shape for graph in graphs] == [(12, 2), (8, 3)]
    assert [result.shape for result in both(x)] == [(4, 6), (6, 4)]


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_changed_arrays_and_their_views_are_still_held(convert):
    weights, x = map(convert, np.zeros((2, 2, 7), np.float16))
    graph = atb_py.graph(lambda x: F.add(F.add(x.reshape(x.shape), weights[1, :]), weights))

    for value in (1, 2):
        weights[0], weights[1] = value, 10 * value
        assert_array_equal(graph(x), [[11 * value] * 7, [20 * value] * 7])


def test_a_function_that_uses_up_its_state_starts_again():
    gains, calls = [2, 3], 0

    @atb_py.graph
    def step(x):
        nonlocal calls
        calls += 1
        return scaled(x, gains.pop() * calls)

    assert_gains([step], [3])


@pytest.mark.parametrize(
    ("make", "draw"),
    [
        (np.random.default_rng, lambda source: source.integers(1, 50)),
        (random.Random, lambda source: source.randrange(1, 50)),
        (torch.Generator().manual_seed, lambda source: torch.randint(1, 50, (), generator=source).item()),
    ],
)
def test_random_constants_are_the_same_at_every_shape(make, draw):
    wanted, source = draw(make(5)), make(5)

    assert_gains([atb_py.graph(lambda x: scaled(x, draw(source)))], [wanted])


@pytest.mark.parametrize(
    ("seed", "draw"),
    [
        (np.random.seed, lambda: np.random.randint(1, 50)),
        (random.seed, lambda: random.randrange(1, 50)),
        (torch.manual_seed, lambda: torch.randint(1, 50, ()).item()),
    ],
)
def test_global_generators_are_set_back_for_the_function_alone(seed, draw):
    seed(5)
    wanted = draw()
    seed(6)
    following = [draw(), draw()]

    seed(5)
    graph = atb_py.graph(lambda x: scaled(x.reshape(x.shape), draw()))
    seed(6)

    assert_gains([graph], [wanted])
    assert [draw(), draw()] == following


def test_what_is_set_beside_a_flag_is_kept_with_it():
    state = types.SimpleNamespace(is_ready=False, gain=1, table=np.zeros(2))

    def step(x):
        x = x.reshape(x.shape)
        if not state.is_ready:
            state.is_ready, state.gain, state.table[1] = True, 2, 3
        return scaled(x, state.gain * state.table[1])

    assert_gains([atb_py.graph(step)], [6])


@pytest.mark.parametrize("convert", [float, np.array])
def test_a_table_and_its_length_grow_together(convert):
    table, length = [], 0

    @atb_py.graph
    def step(x):
        nonlocal length
        while length < x.shape[0]:
            length += 1
            table.append(convert(length))
        return scaled(x, table[x.shape[0] - 1])

    assert [step(np.ones(rows, np.float16))[0] for rows in (2, 4, 3)] == [2, 4, 3]
    assert table == list(range(1, length + 1))


def test_a_default_does_not_replace_what_the_user_has_set_since():
    settings = Settings(None)

    @atb_py.graph
    def step(x):
        x = x.reshape(x.shape)
        if settings.gain is None:
            settings.gain = 2
        return scaled(x, settings.gain)

    settings.gain = 5

    assert_gains([step], [2])
    assert settings.gain == 5


def test_what_a_function_builds_on_first_use_is_built_once(add):
    state, seen = types.SimpleNamespace(total=None, step=1), []

    @atb_py.graph
    def accumulate(x):
        seen.append(x.shape)
        if state.total is None:
            state.total = np.zeros(6, np.int32)
        add(state.total, x.reshape(6 * state.step), out=state.total)

    state.step = 2
    for shape in [(6,), (2, 3), (3, 2)]:
        accumulate(np.ones(shape, np.int32))

    assert state.total.tolist() == [3] * 6
    assert (seen, state.step) == ([(6,), (2, 3), (3, 2)], 2)


def test_a_flag_may_be_set_before_the_work_that_it_stands_for():
    state = types.SimpleNamespace(is_ready=False, gain=1)

    @atb_py.graph
    def step(x):
        if not state.is_ready:
            state.is_ready = True
            state.gain = x.shape[1]
        return scaled(x, state.gain)

    assert_gains([step], [7])


def test_a_function_may_call_its_own_graph_and_later_helpers(add):
    @atb_py.graph
    def total(x):
        return x if x.shape[0] == 1 else total(fold(x))

    def fold(x):
        return add(*x.chunk(2))

    x = np.arange(24, dtype=np.int32).reshape(8, 3)

    assert_array_equal(total(x), x.sum(0, keepdims=True))


def test_other_threads_never_see_the_earlier_state():
    settings, meeting, x = Settings(2), threading.Barrier(2, timeout=60), np.ones(4, np.float16)

    @atb_py.graph
    def step(x):
        result = scaled(x, settings.gain)
        meeting.wait()
        meeting.wait()
        return result

    settings.gain = 3
    with ThreadPoolExecutor() as pool:
        result = pool.submit(step, x)
        meeting.wait()
        seen = settings.gain
        meeting.wait()

    assert (seen, result.result().tolist()) == (3, [2] * 4)


def test_what_cannot_be_brought_back_is_refused():
    class Resource(Exception):  # Partly native.
        gain = 1

    gains, resource, settings = iter([1, 2]), Resource(), Settings()
    graph = atb_py.graph(lambda x: scaled(x, resource.gain))
    early = atb_py.graph(lambda x: scaled(x.reshape(x.shape), settings.offset))
    resource.gain = settings.offset = 2
    x = np.ones(4, np.float16)

    with pytest.raises(atb_py.InvalidGraphError, match=r"gain has changed since the graph was made.*Resource"):
        graph(x)
    with pytest.raises(atb_py.InvalidGraphError, match=r"offset.*as they were when the graph was made"):
        early(x)
    with pytest.raises(atb_py.InvalidGraphError, match="the iterator gains"):
        atb_py.graph(lambda x: scaled(x, next(gains)))
