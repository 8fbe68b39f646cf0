"""Against an imitation of the few parts of torch_npu that the Ascend build uses."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import atb_py
from support.matrices import nz_order

ADD = ("ElewiseOperation", {"elewiseType": "ELEWISE_ADD"})
X = np.arange(512, dtype=np.float16).reshape(16, 32) % 7


@pytest.fixture
def npu(current_release, monkeypatch):
    """Work in ``task_queue`` reaches the stream only when its handle is asked for."""
    torch = pytest.importorskip("torch")

    class Tensor(torch.Tensor):
        is_cpu, device = False, SimpleNamespace(type="npu", index=0)

        def data_ptr(self):
            return self.memory.data_ptr()

        def detach(self):
            return self

        def new_empty(self, *shape, dtype):
            return make(np.zeros(shape, str(dtype).removeprefix("torch.")))

    def make(array, format=2):
        tensor = torch.from_numpy(np.zeros_like(array)).as_subclass(Tensor)
        tensor.memory, tensor.format = atb_py.Tensor(array), format
        return tensor

    class Stream:
        @property
        def npu_stream(self):
            while npu.task_queue:
                npu.task_queue.pop(0)()
            return npu.stream.handle

    npu = SimpleNamespace(tensor=make, task_queue=[], stream=atb_py.Stream(), current_stream=lambda device: Stream())
    monkeypatch.setattr(torch, "npu", npu, raising=False)
    monkeypatch.setitem(sys.modules, "torch_npu", SimpleNamespace(get_npu_format=lambda tensor: tensor.format))
    return npu


def double_late(npu, tensor):
    """Have torch double the tensor, behind enough work that a call on another stream would overtake it."""
    add, context = atb_py.Operation(*ADD), atb_py.Context(npu.stream)
    large = atb_py.Tensor.zeros(atb_py.TensorDesc([1 << 22], "float32"))

    def queue():
        for memory in [large] * 8 + [tensor.memory]:
            pack = atb_py.VariantPack([memory, memory], [memory])
            add.setup(pack, context)
            add.execute(pack, None, context)

    npu.task_queue.append(queue)


@pytest.mark.parametrize("streams", [1, 2])
def test_a_call_follows_the_work_of_torchs_current_stream(npu, streams):
    def twice(x):
        with atb_py.on_stream(streams - 1):
            return atb_py.Operation(*ADD)(x, x)

    graph, x = atb_py.graph(twice), npu.tensor(X)
    graph(x)
    double_late(npu, x)

    np.testing.assert_array_equal(graph(x).memory.numpy(), 4 * X)


def test_queued_work_follows_it_too(npu):
    add, x, z, stream = atb_py.Operation(*ADD), npu.tensor(X), npu.tensor(0 * X), atb_py.Stream()
    context, pack = atb_py.Context(stream), atb_py.VariantPack([x, x], [z])
    add.setup(pack, context)
    double_late(npu, x)

    add.execute(pack, None, context)
    stream.synchronize()

    np.testing.assert_array_equal(z.memory.numpy(), 4 * X)


def test_torch_npus_formats_are_honoured(npu):
    linear = atb_py.Operation("LinearOperation", {"hasBias": False})

    y = linear(npu.tensor(X, format=0), npu.tensor(nz_order(X).reshape(X.shape), format=29))

    np.testing.assert_array_equal(y.memory.numpy(), X @ X.T)
    with pytest.raises(atb_py.InvalidDtypeError, match=r"format nc1hwc0.*npu_format_cast"):
        linear(npu.tensor(X), npu.tensor(X, format=3))
