"""Memory over a long life, running out of it, interruptions, and leaving with work undone."""

import os
import textwrap

import pytest

from support import run_python

# A sanitizer holds freed memory back, and reserves more addresses than a limit could allow.
measures_memory = pytest.mark.skipif("san" in os.environ.get("LD_PRELOAD", ""), reason="runs under a sanitizer")

PRELUDE = """
import os, resource, signal, threading, time
import numpy as np
import atb_py
from atb_py import functional as F

add = atb_py.Operation("AddcustomOperation")

def memory(field):
    return int(open("/proc/self/statm").read().split()[field]) * resource.getpagesize()

def is_interrupted(wait):
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        wait()
    except KeyboardInterrupt:
        return True
"""


def run(*parts, **environment):
    return run_python(PRELUDE + "".join(map(textwrap.dedent, parts)), timeout=600, **environment)


CHANGING_CALLS = """
    ints, halves = np.ones(1 << 12, np.int32), np.ones(1 << 12, np.float16)
    chain = atb_py.graph(lambda x: add(add(x, x), x))
    by_shape = atb_py.graph(lambda x: add(x, x).reshape(x.shape[::-1]))
    stream = atb_py.Stream()
    context = atb_py.Context(stream)

    def rarer_calls(i, x, h):
        F.softmax(h), F.rms_norm(np.resize(h, (len(h), 16)), halves[:16], eps=1e-6 * (1 + i))
        F.attention(*[halves[: 16 * len(h)].reshape(-1, 1, 16)] * 3, [len(h)], scale=1 / (1 + i))
        by_shape(x)
        pack = atb_py.VariantPack([x], [atb_py.Tensor(x)])
        chain.execute(pack, atb_py.Workspace(chain.setup(pack, context)), context)
        atb_py.Context(atb_py.Stream()), atb_py.Event()
        try:
            add(x, h)
        except atb_py.AtbError:
            pass

    def call(first, last):
        for i in range(first // 2, last // 2):
            shape = 1 + i % 13, 1 + i // 13 % 17, 1 + i // 221 % 18
            x = ints[: shape[0] * shape[1] * shape[2]].reshape(shape + (1,) * (i // 3978 % 5))
            add(x, x), chain(x)
            if i % 20 == 0:
                rarer_calls(i, x, halves[: x.size].reshape(shape))
        stream.synchronize()

    call(0, 30_000)
    before = memory(1)
    call(30_000, 30_000 + int(os.environ["CALLS"]))
    print(memory(1) - before)
"""


@measures_memory
@pytest.mark.slow
def test_a_million_calls_with_changing_shapes_leave_memory_flat():
    # The allocator's own swings reach 4 MiB. Its smallest block, lost on each call, would make 32 MB.
    assert int(run(CHANGING_CALLS, CALLS="1000000")) < 8 << 20


@measures_memory
@pytest.mark.parametrize("opaque", ["0", "1"])
def test_running_out_of_memory_raises_and_recovers(opaque):
    code = """
        x, small = np.ones(1 << 24, np.int32), np.arange(9, dtype=np.int32)
        chain = atb_py.graph(lambda x: add(add(add(x, x), x), x))
        attempts = [
            lambda: add(x, x),
            lambda: add(x[::-1], x, out=x),
            lambda: chain(x, out=x),
            lambda: atb_py.Tensor(x),
            lambda: atb_py.Workspace(x.nbytes),
            lambda: F.tile(x[:4096].view(np.float16), [1 << 20]),
        ]
        chain(small)
        limits = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (memory(0) + (32 << 20), limits[1]))
        for number, attempt in enumerate(attempts):
            try:
                attempt()
            except MemoryError:
                assert (chain(small) == 4 * small).all() and x.min() == x.max() == 1
            else:
                raise AssertionError(f"attempt {number} found memory")
        resource.setrlimit(resource.RLIMIT_AS, limits)
        print(chain(x).min())
    """

    assert run(code, ATB_OPAQUE_DEVICE=opaque, MALLOC_ARENA_MAX="1") == "4\n"


@measures_memory
def test_every_operator_survives_a_process_with_no_room_for_threads_or_scratch():
    printed = run("""
        from atb_py import _samples

        labels = [label for label in _samples.labels() if "Deq" not in label and "MlaPre" not in label]
        samples = [(_samples.operator_of(label), _samples.make_sample(label)) for label in labels]
        calls = [(atb_py.Operation(name, sample.param), sample.inputs) for name, sample in samples]
        limits = resource.getrlimit(resource.RLIMIT_AS)
        refused = 0
        resource.setrlimit(resource.RLIMIT_AS, (memory(0), limits[1]))
        for operation, inputs in calls:
            try:
                operation(*inputs)
            except MemoryError:
                refused += 1
        resource.setrlimit(resource.RLIMIT_AS, limits)
        for operation, inputs in calls:
            operation(*inputs)
        print(refused)
    """)

    assert int(printed) > 0


def test_a_full_device_raises_and_has_room_once_a_tensor_is_dropped():
    printed = run("""
        gigabyte, tensors = atb_py.TensorDesc([1 << 30], "int8"), []
        try:
            while len(tensors) < 1000:
                tensors.append(atb_py.Tensor.empty(gigabyte))
        except atb_py.OutOfMemoryError as error:
            print(error.status.name)
        tensors.pop()
        atb_py.Tensor.empty(gigabyte)
    """)

    assert printed == "ERROR_OUT_OF_DEVICE_MEMORY\n"


@pytest.mark.parametrize("wait", ["stream.synchronize", "context.synchronize", "reached.synchronize", "stream.destroy"])
def test_ctrl_c_ends_a_wait_and_the_work_can_still_finish(wait):
    printed = run(f"""
        stream, gate, reached, z = atb_py.Stream(), atb_py.Event(), atb_py.Event(), atb_py.Tensor(np.int32([0]))
        context, pack = atb_py.Context(stream), atb_py.VariantPack([np.int32([2])] * 2, [z])
        stream.wait_event(gate)
        add.execute(pack, atb_py.Workspace(add.setup(pack, context)), context)
        reached.record(stream)
        assert is_interrupted({wait})
        gate.record(atb_py.Stream())
        stream.synchronize()
        print(z.numpy())
    """)

    assert printed == "[4]\n"


@pytest.mark.parametrize("ending", ["", "raise SystemExit(0)", "del stream, context, pack, x"])
def test_the_interpreter_exits_cleanly_while_work_is_running(ending):
    printed = run(f"""
        os.dup2(1, 2)
        x, stream = np.ones(1 << 18, np.int32), atb_py.Stream()
        context, pack = atb_py.Context(stream), atb_py.VariantPack([x, x], [x.copy()])
        workspace = atb_py.Workspace(add.setup(pack, context))

        def call_for_ever(y=x.copy()):
            while True:
                add(y, y)

        threading.Thread(target=call_for_ever, daemon=True).start()
        for _ in range(200):
            add.execute(pack, workspace, context)
        {ending}
    """)

    assert printed == ""
