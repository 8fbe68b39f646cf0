"""Every write lands in the caller's memory, or is refused."""

import weakref

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import atb_py
from atb_py import functional as F
from support import raises_status
from support.ranks import on_threads

ONES = np.ones((3, 16), np.float16)


@pytest.fixture(params=["numpy", "torch"])
def wrap(request):
    """Give a NumPy array's memory as an array of each library."""
    return (lambda array: array) if request.param == "numpy" else pytest.importorskip("torch").from_numpy


def increment_both(a, b):
    F.add(a, ONES, out=a)
    F.add(b, ONES, out=b)


@pytest.mark.parametrize(
    "second",
    [
        lambda memory: memory[:, 8:24],
        lambda memory: memory[:, :16],
        lambda memory: memory.reshape(-1)[:48].reshape(3, 16),
        lambda memory: memory[:, ::2],
    ],
    ids=["shifted", "same", "contiguous", "stepped"],
)
def test_outputs_that_overlap_are_refused(wrap, second):
    memory = np.zeros((3, 32), np.float16)

    with raises_status("PARAM", "overlaps"):
        F.add_rms_norm(ONES, ONES, ONES[0], out=(wrap(memory[:, :16]), wrap(second(memory))))

    assert not memory.any()


@pytest.mark.parametrize("parts", [(np.s_[:, :16], np.s_[:, 16:]), (np.s_[:, ::2], np.s_[:, 1::2])])
def test_outputs_may_interleave(wrap, parts):
    memory = np.zeros((3, 32), np.float16)

    F.add_rms_norm(ONES, 2 * ONES, ONES[0], out=[wrap(memory[part]) for part in parts])

    np.testing.assert_array_equal(memory[parts[0]], ONES)
    np.testing.assert_array_equal(memory[parts[1]], 3 * ONES)


def test_a_graph_updates_one_strided_view_under_two_names(wrap):
    memory = np.zeros((3, 32), np.float16)

    atb_py.graph(increment_both)(memory[:, :16], wrap(memory[:, :16]))

    np.testing.assert_array_equal(memory, np.hstack([2 * ONES, 0 * ONES]))


def test_a_graph_reads_what_it_wrote_under_another_name(wrap):
    memory = np.zeros((3, 32), np.float16)
    graph = atb_py.graph(lambda a, b: (F.add(a, ONES, out=a), F.add(b, ONES))[1])

    np.testing.assert_array_equal(graph(wrap(memory[:, ::2]), wrap(memory[:, ::2])), 2 * ONES)
    with raises_status("PARAM", "input a is written and overlaps input b"):
        graph(wrap(memory[:, ::2]), wrap(memory[:, :16]))


def test_a_byte_swapped_view_is_not_the_array_that_it_views():
    memory = np.zeros((3, 16), np.float16)

    with raises_status("PARAM", "overlaps"):
        atb_py.graph(increment_both)(memory, memory.view(memory.dtype.newbyteorder()))


def test_an_operator_reads_a_staged_input_as_it_was(wrap, add, ints):
    x = ints(5, 5)
    wanted = x + x.T

    add(wrap(x), wrap(x.T), out=wrap(x))

    np.testing.assert_array_equal(x, wanted)


@pytest.mark.parametrize("strides", [(0, 4), (4, 4), (12, 8)])
def test_an_output_that_overlaps_itself_is_refused(wrap, add, ints, strides):
    memory = np.zeros(40, np.int32)

    with raises_status("ADDR", "its elements overlap each other"):
        add(ints(3, 4), ints(3, 4), out=wrap(as_strided(memory, (3, 4), strides)))

    assert not memory.any()


def test_an_output_whose_axes_interleave_is_written(wrap, add, ints):
    x, out = ints(3, 4), as_strided(np.zeros(40, np.int32), (3, 4), (16, 12))

    add(x, x, out=wrap(out))

    np.testing.assert_array_equal(out, 2 * x)


class Copying:
    """A DLPack producer that prefers to export a copy."""

    def __init__(self, when_forbidden):
        self.values, self._when_forbidden = np.zeros((3, 16), np.float16), when_forbidden

    def __dlpack__(self, *, copy=None, **options):
        if copy is False and self._when_forbidden == "raises":
            raise BufferError("only as a copy")
        shares = copy is False and self._when_forbidden == "complies"
        return (self.values if shares else self.values.copy()).__dlpack__(**options)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()


@pytest.mark.parametrize("when_forbidden", ["raises", "copies"])
def test_a_dlpack_copy_is_read_but_not_written(when_forbidden):
    array = Copying(when_forbidden)

    np.testing.assert_array_equal(F.add(ONES, array), ONES)
    with raises_status("ADDR", "cannot be written through DLPack"):
        F.add(ONES, ONES, out=array)
    with raises_status("ADDR", "cannot be written through DLPack"):
        atb_py.VariantPack([ONES, ONES], [array])


def test_a_dlpack_output_is_asked_for_its_own_memory():
    np.testing.assert_array_equal(F.add(ONES, ONES, out=Copying("complies")).values, 2 * ONES)


def test_a_mask_is_not_dropped(add, ints):
    x = ints(3, 5)
    masked, unmasked = np.ma.masked_greater(x, x.min()), np.ma.array(np.zeros_like(x))

    for call in (lambda: add(x, masked), lambda: add(x, x, out=masked), lambda: atb_py.Tensor(masked)):
        with raises_status("ADDR", "has masked elements"):
            call()

    np.testing.assert_array_equal(add(x, x, out=unmasked), 2 * x)


def test_torch_views_that_negate_or_come_from_inference_mode_are_written(add, ints):
    torch = pytest.importorskip("torch")
    x, memory = ints(3, 5), torch.zeros(3, 5, dtype=torch.int32)
    with torch.inference_mode():
        transposed = torch.zeros(5, 3, dtype=torch.int32).T

    add(x, x, out=torch._neg_view(memory))
    add(x, x, out=transposed)

    np.testing.assert_array_equal(memory, -2 * x)
    np.testing.assert_array_equal(transposed, 2 * x)


def test_an_output_may_not_be_an_item_of_a_list():
    query, cache = np.ones((2, 1, 16), np.float16)
    param = {"headNum": 1, "calcType": "DECODER", "kvcacheCfg": "K_BYPASS_V_BYPASS"}
    attend = atb_py.Operation("SelfAttentionOperation", param)

    with raises_status("PARAM", "overlaps an item of input cacheK"):
        attend(query, [[cache]], [[cache.copy()]], [1], [1], np.int32([0]), out=cache)


def test_streams_may_share_an_array_only_to_read_it():
    def on_two_streams(a, b):
        F.add(a, ONES, out=a)
        with atb_py.on_stream(1):
            return F.add(b, ONES)

    x = np.zeros((3, 16), np.float16)
    graph = atb_py.graph(on_two_streams)

    with raises_status("PARAM", "input a is written and overlaps input b, but the graph's streams"):
        graph(x, x)

    np.testing.assert_array_equal(graph(x, ONES), 2 * ONES)
    np.testing.assert_array_equal(x, ONES)


@pytest.mark.host_only
def test_a_node_is_held_to_the_rules_of_a_direct_call():
    x = np.arange(64, dtype=np.float16).reshape(8, 8)
    before = x.copy()
    inner = atb_py.graph(lambda a: F.add(F.add(a, a), a))
    two_outputs = atb_py.graph(lambda a: (F.add(a, a), F.multiply(a, a)))

    for function, arrays in [
        (lambda a, b: F.transpose(a, (1, 0), out=b), (x, x)),
        (lambda a, b: F.add(a, a, out=b), (x[:4], x[2:6])),
        (lambda a, b: F.add(before[:2], a.chunk(2)[0], out=b), (x[:2], x[:2])),
        (lambda a, b: two_outputs(a, out=(b, None))[1], (x, x)),
    ]:
        with raises_status("PARAM", "overlaps|same memory"):
            atb_py.graph(function)(*arrays)
        np.testing.assert_array_equal(x, before)

    atb_py.graph(lambda a, b: inner(a, out=b))(x, x)
    np.testing.assert_array_equal(x, 3 * before)


@pytest.mark.host_only
def test_an_input_that_is_written_may_not_overlap_another():
    x = np.arange(24, dtype=np.float16).reshape(6, 4)
    set_value = atb_py.Operation("SetValueOperation", {"starts": [0, 1], "ends": [6, 3], "strides": [1, 1]})

    for call in (set_value, atb_py.graph(lambda a, b: set_value(a, b))):
        with raises_status("PARAM", "overlaps"):
            call(x, x[:3].reshape(6, 2))


def test_execute_refuses_another_dtype_than_setup_had():
    add = atb_py.Operation("ElewiseOperation", {"elewiseType": "ELEWISE_ADD"})
    floats, integers, context = np.ones(9, np.float32), np.ones(9, np.int32), atb_py.Context(atb_py.Stream())
    workspace = atb_py.Workspace(add.setup(atb_py.VariantPack([floats, floats], [floats]), context))

    with raises_status("DTYPE", "another dtype or format than in setup"):
        add.execute(atb_py.VariantPack([integers, integers], [integers]), workspace, context)


def test_a_launch_refuses_other_tensors_than_its_prelaunch_had(add, ints):
    x, first, second, context = ints(9), ints(9), ints(9), atb_py.Context(atb_py.Stream())
    pack = atb_py.VariantPack([x, x], [first])
    workspace = atb_py.Workspace(add.setup(pack, context))
    try:
        context.set_execute_type("EXECUTE_PRELAUNCH")
        add.execute(pack, workspace, context)
        context.set_execute_type("EXECUTE_LAUNCH")
        with raises_status("PARAM", "give both the same pack"):
            add.execute(atb_py.VariantPack([x, x], [second]), workspace, context)
        add.execute(atb_py.VariantPack([x, x[:]], [first]), workspace, context)
    finally:
        context.set_execute_type("EXECUTE_NORMAL")
    context.synchronize()

    np.testing.assert_array_equal(first, 2 * x)


@pytest.mark.host_only
def test_graph_launch_mode_keeps_the_workspace_that_it_recorded(add, ints):
    x, z, context = ints(9), ints(9), atb_py.Context(atb_py.Stream())
    context.set_launch_mode("GRAPH_LAUNCH_MODE")
    triple, pack = atb_py.graph(lambda x: add(add(x, x), x)), atb_py.VariantPack([x], [z])
    workspace = atb_py.Workspace(triple.setup(pack, context))
    watched = weakref.ref(workspace)

    for _ in range(3):
        triple.execute(pack, workspace, context)
        context.synchronize()
        workspace = None

    assert watched() is not None
    np.testing.assert_array_equal(z, 3 * x)


@pytest.mark.host_only
def test_a_collective_refuses_counts_that_have_changed_since_setup():
    def body(rank):
        gather, context = rank.op("AllGatherV"), atb_py.Context(atb_py.Stream())
        x, starts = np.ones((3, 2), np.float16), np.int64([0, 6])
        pack = atb_py.VariantPack([x, [6], [6, 6], starts, np.zeros(6, np.float16)], [np.zeros((6, 2), np.float16)])

        for operation in (gather, atb_py.graph(lambda x, a, b, c, d: gather(x, a, b, c, d))):
            starts[1] = 6
            workspace = atb_py.Workspace(operation.setup(pack, context))
            starts[1] = 4
            with raises_status("PARAM", "has changed since Setup"):
                operation.execute(pack, workspace, context)

    on_threads(2, body)
