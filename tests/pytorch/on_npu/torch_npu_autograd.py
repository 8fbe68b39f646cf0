"""The vendor's packages have no gradients. Their calls run with autograd on, and none is dropped in silence."""

import pytest
import torch
import torch_atb
import torch_npu
from torch.autograd import forward_ad

from support.npu import NZ
from support.torch_calls import assert_results, half, lengths

LINEAR = torch_atb.Operation(torch_atb.LinearParam(has_bias=False))


def accumulated(x):
    total = torch.zeros(2, 16, 16, device="npu")
    torch_npu._npu_matmul_add_fp32(x, x, total[1])
    return total.sum(0)


@pytest.mark.parametrize(
    ("call", "reference"),
    [
        (lambda x: LINEAR.forward([x, x])[0], lambda x: x @ x.T),
        (lambda x: LINEAR.forward([x.detach(), torch_npu.npu_format_cast(x, NZ)])[0], lambda x: x @ x.T),
        (accumulated, lambda x: x.T @ x),
        (torch.compile(accumulated, backend="aot_eager", fullgraph=True), lambda x: x.T @ x),
        (
            lambda x: torch_npu.atb.npu_fused_add_topk_div(x, x.new_zeros(16), is_norm=False)[0],
            lambda x: x.sigmoid().amax(1, keepdim=True),
        ),
    ],
)
def test_a_backward_pass_raises(call, reference):
    x = half(16, 16).npu().requires_grad_()

    y = call(x)

    assert_results(y, [reference(x.cpu().double())])
    with pytest.raises(NotImplementedError, match=r"has no gradient.*torch\.ops\.atb_py"):
        (y + x).sum().backward()


@pytest.mark.parametrize("call", [accumulated, lambda x: LINEAR.forward([x, x])])
def test_a_tangent_is_refused(call):
    x = half(16, 16).npu()

    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        call(forward_ad.make_dual(x, x))


@pytest.mark.parametrize(("shape", "format"), [((1, 16, 2, 16), 2), ((1, 2, 16, 16), NZ)])
def test_a_write_to_a_saved_tensor_is_noticed(shape, format):
    key, caches = half(1, 2, 16).npu(), [torch_npu.npu_format_cast(half(*shape).npu(), format) for _ in range(2)]
    loss = (torch.ones_like(caches[0], requires_grad=True) * caches[0]).sum()

    torch_npu._npu_reshape_and_cache(key, key, *caches, lengths(3).npu())

    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
