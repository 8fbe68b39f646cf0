"""After installing the wheel: atb-py run --check -m pytest tests"""

import ascend_ops  # noqa: F401
import pytest
import torch
import torch_npu  # noqa: F401


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int32])
@pytest.mark.parametrize("shape", [(0,), (1,), (10, 32), (3, 67, 19), (700_001,)])
def test_add(shape, dtype):
    x, y = (100 * torch.randn(2, *shape)).to(dtype)

    z = torch.ops.ascend_ops.add(x.npu(), y.npu())

    assert torch.equal(z.cpu(), x + y)


def test_strided_inputs():
    x = torch.randn(6, 12)

    z = torch.ops.ascend_ops.add(x.npu()[:, ::2], x.npu()[:, :6].T)

    assert torch.equal(z.cpu(), x[:, ::2] + x[:, :6].T)
