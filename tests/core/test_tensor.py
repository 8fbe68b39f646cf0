"""Tensors on the device, and other libraries' arrays."""

import pickle

import numpy as np
import pytest

import atb_py
from atb_py import Tensor
from support import bf16, desc, raises_status


def test_results_stay_on_the_device(add, ints):
    x, y = ints(5, 7), ints(5, 7)

    z = add(Tensor(x), y)
    add(z, z, out=z)

    assert (type(z), z.desc, z.nbytes, len(z)) == (Tensor, desc((5, 7), "int32"), 140, 5)
    np.testing.assert_array_equal(z.numpy(), 2 * (x + y))
    np.testing.assert_array_equal(add(x, Tensor(y)), x + y, strict=True)


def test_a_tensor_is_a_copy_and_its_reshape_is_not(ints):
    x = ints(4, 6)
    wanted = x.T.copy()
    tensor = Tensor(x.T)
    x[...] = 0

    np.testing.assert_array_equal(tensor, wanted)
    tensor.reshape(-1).copy_from(np.arange(24, dtype=">i4"))
    np.testing.assert_array_equal(tensor, np.arange(24).reshape(6, 4))


def test_dtype_and_format_survive_pickling():
    tensor = pickle.loads(pickle.dumps(Tensor(np.full((1, 2, 16, 16), 1.5), "fractal_nz", dtype="bf16")))

    assert repr(tensor) == "Tensor(bfloat16[1, 2, 16, 16] fractal_nz, device=0)"
    np.testing.assert_array_equal(tensor.numpy(), np.full(tensor.shape, 1.5, bf16), strict=True)


@pytest.mark.parametrize(
    ("status", "make"),
    [
        ("DIM", lambda: Tensor(np.float32(1))),
        ("SIZE", lambda: Tensor(np.ones((0, 3)))),
        ("SIZE", lambda: Tensor.empty(desc((2**40, 2**40)))),
        ("ERROR_OUT_OF_DEVICE_MEMORY", lambda: Tensor.empty(desc((2**45,)))),
        ("DTYPE", lambda: Tensor(["text"])),
        ("DIM", lambda: Tensor([[1], [2, 3]])),
        ("FORMAT", lambda: Tensor([1], "zigzag")),
        ("DIM", lambda: Tensor.zeros(desc((2,))).copy_from(np.ones(3, np.float16))),
        ("DTYPE", lambda: Tensor.zeros(desc((2,))).copy_from(np.ones(2))),
        ("ERROR_GRAPH_NODE_RESHAPE_FUNC_FAIL", lambda: Tensor.zeros(desc((6,))).reshape(4, -1)),
    ],
)
def test_bad_tensors(status, make):
    with raises_status(status):
        make()


def test_a_tensor_of_another_device_is_refused(add, ints):
    x = Tensor(ints(3))
    atb_py.set_device(3)
    try:
        with raises_status("ADDR", "input x is on device 0, but the operation runs on device 3"):
            add(x, x)
        assert add(Tensor(x), Tensor(x)).device == 3
    finally:
        atb_py.set_device(0)
    with raises_status("PARAM", "no device 8; use 0 to 7"):
        atb_py.set_device(8)


class Foreign:
    """An array that speaks only DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_dlpack_arrays_in_lists_and_in_functions():
    cache = np.ones((1, 1, 16), np.float16)
    param = {"headNum": 1, "calcType": "DECODER", "kvcacheCfg": "K_BYPASS_V_BYPASS"}
    caches = [[Foreign(cache[0])]]

    assert (
        atb_py.Operation("SelfAttentionOperation", param)(cache[0], caches, caches, [1], [1], np.int32([0])) == 1
    ).all()
    assert (atb_py.functional.attention(*[Foreign(cache)] * 3, [1], causal=True) == 1).all()


def test_dlpack_inputs_and_outputs(add, ints):
    x, y, memory = ints(4, 3), ints(4, 3), np.zeros((4, 6), np.int32)
    out = Foreign(memory[:, ::2])

    assert add(Foreign(x), Foreign(y), out=out) is out

    np.testing.assert_array_equal(memory[:, ::2], x + y)
    assert not memory[:, 1::2].any()
    np.testing.assert_array_equal(add(Foreign(x), y), x + y)
    np.testing.assert_array_equal(atb_py.graph(lambda a: add(a, Foreign(y)))(Foreign(x)), x + y)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def test_torch_results_are_of_the_first_inputs_kind(torch, add, ints):
    x, y = ints(4, 3), ints(4, 3)

    assert torch.equal(add(torch.from_numpy(x), y), torch.from_numpy(x + y))
    assert type(add(x, torch.from_numpy(y))) is np.ndarray


@pytest.mark.parametrize("step", [1, 2])
def test_torch_learns_of_a_write(torch, add, step):
    x = torch.arange(12, dtype=torch.int32).reshape(3, 4)
    out = torch.zeros(4, 3 * step, dtype=torch.int32)[:, ::step]

    assert add(x.T, torch._neg_view(x[0, :3]).expand(4, 3), out=out) is out

    assert torch.equal(out, x.T - x[0, :3])
    assert out._version > 0


def test_torch_bfloat16_passes_through_a_graph_and_a_tensor(torch):
    x = torch.randn(3, 5).bfloat16()

    assert torch.equal(atb_py.graph(lambda a: a)(x), x)
    for source in (x, Foreign(x)):
        np.testing.assert_array_equal(Tensor(source).numpy().astype(np.float32), x.float().numpy())


def test_torch_tensors_that_will_not_do(torch, add):
    x = torch.ones(2, 2, dtype=torch.int32)

    for bad, text in [(x.to_sparse(), "sparse_coo"), (x.to("meta"), "on meta")]:
        with raises_status("ADDR", f"input y is .*{text}"):
            add(x, bad)
    with raises_status("ADDR", "expanded"):
        add(x, x, out=x[:1].clone().expand(2, 2))
    with raises_status("ADDR", "requires grad"):
        atb_py.graph(lambda a: a)(x.float(), out=x.float().requires_grad_())
