"""Views and copies of NZ tensors reach ATB with the right values, or are refused."""

import copy
import io

import pytest
import torch
import torch_atb
import torch_npu

from support.npu import NZ
from support.torch_calls import assert_results, half, lengths, ops

LINEAR = torch_atb.Operation(torch_atb.LinearParam(has_bias=False))
PRODUCTS = pytest.mark.parametrize(
    "product", [lambda x, weight: LINEAR.forward([x, weight])[0], ops.linear], ids=["torch_atb", "atb_py"]
)


def cast(tensor):
    return torch_npu.npu_format_cast(tensor.npu(), NZ)


def blocks(weight):
    return weight.unflatten(-1, (-1, 16)).transpose(-2, -3).contiguous()


def reloaded(tensor):
    file = io.BytesIO()
    torch.save(tensor, file)
    return torch.load(io.BytesIO(file.getvalue()))


def check(product, weight, plain):
    x = half(*plain.shape[:-2], 5, plain.shape[-1]).to(plain.dtype) / 4
    assert_results(product(x.npu(), weight), [x.double() @ plain.double().mT])


@PRODUCTS
def test_a_view_may_relabel_the_blocks(product):
    weights = half(3, 32, 48)

    check(product, cast(weights[0]).reshape(1, 3, 32, 16), weights[0])
    check(product, cast(weights).view(3, 3, 32, 16), weights)
    check(product, cast(weights)[2].view(1, 3, 32, 16), weights[2])
    check(product, cast(weights).view(3, 3, 32, 16)[1:], weights[1:])
    check(product, cast(weights).view(3, 3, 32, 16)[1:].clone(), weights[1:])
    check(product, cast(weights).view(3, 3, 32, 16).bfloat16(), weights.bfloat16())
    check(product, copy.deepcopy(cast(weights).view(3, 3, 32, 16)), weights)
    check(product, cast(blocks(weights)), weights)
    check(product, cast(blocks(weights))[1:2], weights[1])
    check(lambda x, weight: LINEAR.forward([x, weight])[0], cast(blocks(weights))[1].view(32, 48), weights[1])


@PRODUCTS
@pytest.mark.parametrize(
    "change",
    [
        lambda w: w[16:],
        lambda w: w[:, 16:],
        lambda w: w.T,
        lambda w: w.view(96, 16),
        lambda w: w.view(2, 16, 48),
        lambda w: w[None],
        lambda w: w.mul_(2),
        lambda w: w.copy_(w.flip(0)),
        lambda w: w.bfloat16(),
        torch.clone,
        copy.deepcopy,
        reloaded,
    ],
)
def test_other_views_and_copies_keep_their_values(product, change):
    weight = half(32, 48)

    check(product, change(cast(weight)), change(weight))


@PRODUCTS
@pytest.mark.parametrize(
    ("shape", "view", "text"),
    [
        ((32, 48), lambda w: w[16:].view(1, 3, 16, 16), "whole matrices"),
        ((32, 48), lambda w: w.view(1, 3, 32, 16)[:, :, 16:], "whole matrices"),
        ((16, 64), lambda w: w.view(1, 4, 16, 16)[:, 1:], "whole matrices"),
        ((8, 96), lambda w: w.view(1, 3, 16, 16), "padding"),
    ],
)
def test_views_that_cut_across_the_blocks_are_refused(product, shape, view, text):
    with pytest.raises(Exception, match=f"cast to NZ with shape .*{text}.*its final shape"):
        product(half(5, 48).npu(), view(cast(half(*shape))))


def test_a_cache_that_is_viewed_as_its_blocks():
    tokens, slots, expected = half(2, 3, 2, 24), lengths(40, 2, 17), half(2, 3, 16, 48)
    caches = [cast(cache) for cache in expected]
    views = [cache.view(3, 3, 16, 16) for cache in caches]

    torch_npu._npu_reshape_and_cache(*tokens.npu(), *views, slots.npu())

    expected.flatten(1, 2)[:, slots] = tokens.flatten(2)
    assert torch.equal(torch.stack(caches).cpu(), expected)
    loaded = torch_npu.atb.npu_paged_cache_load(*views, lengths(2)[None].npu(), lengths(9).npu())
    assert torch.equal(torch.stack(loaded).cpu(), expected[:, 2, :9])


@pytest.mark.parametrize("record", [lambda store: store, lambda store: torch.compile(store, backend="aot_eager")])
def test_a_cache_whose_blocks_have_the_shape_of_an_nd_one(record):
    key, caches = half(1, 16, 16), [cast(torch.zeros(2, 16, 16, 16).half()) for _ in range(2)]
    store = record(lambda *tensors: torch_npu._npu_reshape_and_cache(*tensors))

    store(key.npu(), key.npu(), *caches, lengths(19).npu())

    assert torch.equal(caches[0][1, :, 3].cpu(), key[0])


def test_operators_that_would_read_nz_as_nd_refuse_it():
    query, cache, table = half(1, 2, 32).npu(), cast(half(1, 16, 2, 32)), lengths(0)[None].npu()
    builder = torch_atb.Builder("Decode")
    attend = torch_atb.Operation(torch_atb.PagedAttentionParam(head_num=2, kv_head_num=2))
    builder.mark_output(builder.add_node([builder.add_input(name) for name in "qkvtn"], attend).get_output(0))

    with pytest.raises(RuntimeError, match="PagedAttentionOperation would read in ND order"):
        torch_npu._npu_paged_attention(query, cache, cache, 2, 2, 1.0, table, lengths(5), torch.empty_like(query))
    with pytest.raises(RuntimeError, match="PagedAttentionOperation would read in ND order"):
        builder.build().forward([query, cache, cache, table, lengths(5)])
