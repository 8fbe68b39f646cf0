"""However a program looks at queued work, or fails to, a fault in it is seen."""

import subprocess
import sys
import textwrap

import numpy as np
import pytest

import atb_py
from atb_py import Context, Event, Stream, Tensor, VariantPack, Workspace
from support import raises_status

pytestmark = pytest.mark.host_only

TABLE = np.arange(12, dtype=np.float32).reshape(3, 4)


def queue(operation, inputs, outputs, stream):
    pack, context = VariantPack(inputs, outputs), Context(stream)
    operation.execute(pack, Workspace(operation.setup(pack, context)), context)


def gather(stream, rows):
    out = Tensor(np.zeros((len(rows), 4), np.float32))
    queue(atb_py.Operation("GatherOperation"), [TABLE, np.int32(rows)], [out], stream)
    return out


def raises_the_fault():
    return raises_status("PARAM", r"GatherOperation: indices\[1\] is 7")


def poll(waitable):
    while not waitable.query():
        pass


def test_a_query_collects_the_fault():
    stream = Stream()
    gather(stream, [0, 7])

    with raises_the_fault():
        poll(stream)

    out = gather(stream, [2, 0])
    poll(stream)
    np.testing.assert_array_equal(out, TABLE[[2, 0]])


@pytest.mark.parametrize("wait", [poll, Event.synchronize])
def test_an_event_shows_the_fault_until_it_is_collected(wait):
    stream, before, after = Stream(), Event(), Event()
    before.record(stream)
    gather(stream, [0, 7])
    after.record(stream)

    wait(before)
    with raises_the_fault():
        wait(after)
    with raises_the_fault():
        stream.synchronize()
    wait(after)


def test_a_stream_that_waited_for_failed_work_fails():
    first, second, event = Stream(), Stream(), Event()
    gather(first, [0, 7])
    event.record(first)
    second.wait_event(event)

    with raises_the_fault():
        second.synchronize()

    second.synchronize()
    with raises_the_fault():
        first.synchronize()


def test_a_context_collects_the_faults_of_all_its_streams():
    context, streams = Context(), [Stream(), Stream()]
    context.set_execute_streams(streams)
    gather(streams[0], [0, 7])
    gather(streams[1], [9])

    with raises_status("PARAM", r"(?s)indices\[1\] is 7.*indices\[0\] is 9"):
        context.synchronize()

    context.synchronize()


@pytest.mark.parametrize("finished", [False, True])
def test_reading_a_tensor_raises_the_fault_that_left_it_unwritten(finished):
    stream = Stream()
    good, bad, skipped = (gather(stream, rows) for rows in ([1], [0, 7], [2]))
    if finished:
        good.numpy()
        with raises_the_fault():
            skipped.numpy()
        Stream().synchronize()

    np.testing.assert_array_equal(good, TABLE[[1]])
    for read in (bad.numpy, skipped.reshape(-1).numpy, lambda: good.copy_from(skipped)):
        with raises_the_fault():
            read()
    with raises_the_fault():
        stream.synchronize()


def test_a_tensor_waits_for_the_work_that_uses_it(add, ints):
    x = ints(300, 301)
    step, total = Tensor(x), Tensor(x)

    with Stream() as stream:
        for _ in range(20):
            queue(add, [total, step], [total], stream)
        np.testing.assert_array_equal(total, 21 * x)
        for _ in range(20):
            queue(add, [total, step], [total], stream)
        step.copy_from(0 * x)

    np.testing.assert_array_equal(total, 41 * x)


PROGRAM = """
import multiprocessing, os, sys, numpy as np, atb_py

def fail():
    gather, stream = atb_py.Operation("GatherOperation"), atb_py.Stream()
    pack = atb_py.VariantPack([np.ones((3, 4), np.float32), np.int32([0, 7])], [np.zeros((2, 4), np.float32)])
    context = atb_py.Context(stream)
    gather.execute(pack, atb_py.Workspace(gather.setup(pack, context)), context)
    return stream
"""
ENDINGS = {
    "kept": ("stream = fail()", 1, 1),
    "dropped": ("fail()", 1, 1),
    "own status": ("fail(); sys.exit(3)", 3, 1),
    "handled at an event": (
        """
        stream, event = fail(), atb_py.Event()
        event.record(stream)
        try:
            event.synchronize()
        except atb_py.AtbError:
            pass
        """,
        0,
        0,
    ),
    "in a child": (
        """
        child = multiprocessing.get_context("fork").Process(target=fail)
        child.start()
        child.join()
        sys.exit(10 + child.exitcode)
        """,
        11,
        1,
    ),
}


@pytest.mark.parametrize(("ending", "status", "messages"), ENDINGS.values(), ids=ENDINGS)
def test_a_fault_that_nobody_has_seen_fails_the_process(ending, status, messages):
    code = PROGRAM + "print('output', end='')\n" + textwrap.dedent(ending)

    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)

    assert (result.returncode, result.stderr.count("indices[1] is 7")) == (status, messages), result.stderr
    assert result.stdout == "output"
