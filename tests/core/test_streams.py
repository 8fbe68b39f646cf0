"""Setup and execute on streams; threads, fork and exit."""

import gc
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import atb_py
from atb_py import Context, Event, Stream, VariantPack, Workspace
from support import raises_status, run_python


def queue(operation, inputs, outputs, context):
    pack = VariantPack(inputs, outputs)
    operation.execute(pack, Workspace(operation.setup(pack, context)), context)


@pytest.fixture
def add3(add):
    return atb_py.graph(lambda x, y: add(add(x, y), y), name="add3")


def test_queued_calls_run_in_order(add, ints):
    x, y = ints(33, 9), ints(33, 9)
    z = x.copy()

    with Stream() as stream:
        for _ in range(50):
            queue(add, [z, y], [z], Context(stream))

    np.testing.assert_array_equal(z, x + 50 * y)


@pytest.mark.host_only
def test_dropped_arrays_live_until_their_work_is_done(add3, ints):
    x, y, z = ints(300, 300), ints(300, 300), np.zeros((300, 300), np.int32)
    wanted, watched = x + 2 * y, weakref.ref(x)
    stream, other, gate = Stream(), Stream(), Event()
    stream.wait_event(gate)
    queue(add3, [x, y], [z], Context(stream))

    del x, y
    gc.collect()
    assert watched() is not None
    assert not stream.query()
    assert not z.any()

    gate.record(other)
    stream.synchronize()
    np.testing.assert_array_equal(z, wanted)
    del stream
    gc.collect()
    assert watched() is None


@pytest.mark.host_only
def test_calls_in_the_wrong_order(add3, ints):
    x, z, stream = ints(64), np.zeros(64, np.int32), Stream()
    pack, context = VariantPack([x, x], [z]), Context(stream)

    with pytest.raises(atb_py.AtbError, match=r"add3.*[sS]etup"):
        add3.execute(pack, Workspace(1 << 20), context)
    size = add3.setup(pack, context)
    for short in (None, Workspace(size - 1)):
        with pytest.raises(atb_py.InvalidParamError, match=r"add3.*workspace"):
            add3.execute(pack, short, context)
    with pytest.raises(atb_py.AtbError, match="add3"):
        add3.execute(VariantPack([x[:8], x[:8]], [z[:8]]), Workspace(size), context)
    streamless = Context()
    add3.setup(pack, streamless)
    with raises_status("PARAM", "set_execute_stream"):
        add3.execute(pack, Workspace(size), streamless)
    stream.destroy()
    with raises_status("ERROR_INVALID_STREAM", "add3: the stream was destroyed"):
        add3.execute(pack, Workspace(size), context)

    assert not z.any()


@pytest.mark.parametrize("size", [-1, 1.5, "8", 1 << 63])
def test_bad_workspace_size(size):
    with raises_status("PARAM", "Workspace: the size is"):
        Workspace(size)


def test_two_phases(add3, ints):
    x, z, stream = ints(64), np.zeros(64, np.int32), Stream()
    pack, context = VariantPack([x, x], [z]), Context(stream)
    workspace = Workspace(add3.setup(pack, context))
    try:
        context.set_execute_type("EXECUTE_PRELAUNCH")
        add3.execute(pack, workspace, context)
        stream.synchronize()
        assert not z.any()
        np.testing.assert_array_equal(add3(x, x), 3 * x)
        context.set_execute_type("EXECUTE_LAUNCH")
        add3.execute(pack, workspace, context)
    finally:
        context.set_execute_type("EXECUTE_NORMAL")
    stream.synchronize()

    np.testing.assert_array_equal(z, 3 * x)


def test_graph_launch_mode_sees_new_values(add3, ints):
    x, z, context = ints(64), np.zeros(64, np.int32), Context(Stream())
    context.set_launch_mode("GRAPH_LAUNCH_MODE")
    pack = VariantPack([x, x], [z])
    workspace = Workspace(add3.setup(pack, context))

    for _ in range(3):
        x += 1
        add3.execute(pack, workspace, context)
        context.synchronize()
        np.testing.assert_array_equal(z, 3 * x)


@pytest.mark.host_only
def test_event_operations_order_two_streams(add, ints):
    x, y, z = ints(64), np.zeros(64, np.int32), np.zeros(64, np.int32)
    first, second, event = Context(Stream()), Context(Stream()), Event()

    queue(atb_py.EventOperation(event, "wait"), [], [], second)
    queue(add, [y, x], [z], second)
    queue(add, [x, x], [y], first)
    queue(atb_py.EventOperation(event, "record"), [], [], first)
    second.synchronize()

    np.testing.assert_array_equal(z, 3 * x)


@pytest.mark.parametrize("shared", ["add", "add3"])
def test_threads_share_an_operation(request, shared):
    operation, times = request.getfixturevalue(shared), 2 if shared == "add" else 3

    def work(seed):
        rng, context = np.random.default_rng(seed), Context(Stream())
        for size in rng.integers(1, 40_000, 60):
            x = rng.integers(-99, 99, size, np.int32)
            z = np.zeros_like(x)
            queue(operation, [x, x], [z], context)
            np.testing.assert_array_equal(operation(x, x), times * x)
            context.synchronize()
            np.testing.assert_array_equal(z, times * x)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))


def test_a_waiting_call_lets_other_threads_run():
    event = Event()
    waiter = threading.Thread(target=atb_py.EventOperation(event, "wait"), daemon=True)
    waiter.start()
    time.sleep(0.05)
    assert waiter.is_alive()

    atb_py.EventOperation(event, "record")()

    waiter.join(30)
    assert not waiter.is_alive()


def test_fork_while_another_thread_calls():
    run_python("""
        import os, threading, numpy as np, atb_py

        add = atb_py.Operation("AddcustomOperation")
        x, context, stop = np.arange(300_000, dtype=np.int32), atb_py.Context(atb_py.Stream()), threading.Event()

        def is_right():
            pack = atb_py.VariantPack([x, x], [np.zeros_like(x)])
            add.execute(pack, atb_py.Workspace(add.setup(pack, context)), context)
            context.synchronize()
            return (pack.outputs[0] == 2 * x).all() and (add(x, x) == 2 * x).all()

        def keep_busy():
            while not stop.is_set():
                add(x, x)

        threading.Thread(target=keep_busy, daemon=True).start()
        for _ in range(10):
            assert is_right()
            if os.fork() == 0:
                os._exit(0 if is_right() else 1)
            assert os.wait()[1] == 0
        """)


@pytest.mark.host_only
def test_interrupt_and_exit_with_work_that_never_ends():
    printed = run_python("""
        import signal, numpy as np, atb_py

        add, stream = atb_py.Operation("AddcustomOperation"), atb_py.Stream()
        context, pack = atb_py.Context(stream), atb_py.VariantPack([np.ones(9, np.int32)] * 2, [np.ones(9, np.int32)])
        stream.wait_event(atb_py.Event())
        add.execute(pack, atb_py.Workspace(add.setup(pack, context)), context)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        try:
            stream.synchronize()
        except KeyboardInterrupt:
            print("interrupted")
        """)

    assert printed == "interrupted\n"


def test_a_context_gives_back_its_streams():
    context, (first, second, third) = atb_py.Context(), (atb_py.Stream() for _ in range(3))
    assert context.get_execute_stream() is None

    context.set_execute_streams([first, second])
    context.set_execute_stream(third)

    assert (context.get_execute_stream(), context.get_execute_streams()) == (third, [third, second])
