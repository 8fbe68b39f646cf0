"""The attention functions, called directly and traced."""

import numpy as np
import pytest

import atb_py
from atb_py import functional
from support import bf16, f16, raises_status
from support.attention import Pages, assert_matches, attend, causal, normal, split


@pytest.mark.parametrize("dtype", [f16, bf16])
@pytest.mark.parametrize("option", ["none", "causal", "window", "bias"])
def test_attention(rng, dtype, option):
    lengths, bias = [450, 9], normal(rng, (4, 450, 450), dtype)
    q, k, v = (normal(rng, (459, heads, 16), dtype) for heads in (4, 2, 2))
    options = {"none": {}, "causal": {"causal": True}, "window": {"window": 400}, "bias": {"bias": bias}}[option]
    bias = {"none": bias * 0, "causal": causal(450, 450), "window": causal(450, 450, window=400), "bias": bias}[option]

    output = functional.attention(q, k, v, lengths, **options)

    sequences = zip(lengths, *(split(x, lengths) for x in (q, k, v)), strict=True)
    assert_matches(output, (attend(*tensors, 0.25, bias[..., :n, :n].astype(float)) for n, *tensors in sequences))


def test_a_graph_gives_prefill_chunks_and_decoding_the_same_answer(rng):
    q, k, v = (normal(rng, (140, heads, 32), bf16) for heads in (4, 2, 2))
    pages, expected = Pages(rng, [140], 128), attend(q, k, v, 32**-0.5, causal(140, 140))
    paged = pages.store(k), pages.store(v), pages.tables

    @atb_py.graph
    def three_ways(whole, chunk, last, lengths):
        return (
            functional.attention(whole, k, v, lengths, causal=True),
            functional.prefix_attention(chunk, *paged, [12], lengths),
            functional.paged_attention(last, *paged, lengths),
        )

    for output in three_ways(q, q[128:], q[139:], np.int32([140])):
        assert_matches(output, [expected[-len(output) :]])


@pytest.mark.parametrize(
    ("status", "shape", "options", "message"),
    [
        ("DIM", (3, 16), {}, r"attention: query has shape \[3, 16\]; it needs 3 dimensions"),
        ("PARAM", (3, 1, 16), {"window": 0}, "window is 0"),
        ("PARAM", (3, 1, 16), {"causal": True, "bias": np.zeros((1, 3, 3), f16)}, "bias excludes causal"),
    ],
)
def test_refusals(status, shape, options, message):
    x = np.zeros(shape, f16)
    with raises_status(status, message):
        functional.attention(x, x, x, [3], **options)
