"""A function refuses input that its operator would pass over, whether it is called or traced."""

import numpy as np
import pytest

import atb_py
from atb_py import functional as F
from support import f16, f32, i32, raises_status

pytestmark = pytest.mark.host_only  # The checks are in our operators, and the vendor's have none.


def ones(*shape):
    return np.ones(shape, f16)


X, CACHE, TABLES = ones(6, 1, 16), ones(4, 128, 1, 16), i32([[0, 1], [2, 3]])
LATENT = ones(2, 8, 512), ones(2, 8, 64), ones(4, 128, 1, 512), ones(4, 128, 1, 64)
COUNTS, CHOICES = np.arange(1, 129, dtype=i32), np.arange(256, dtype=i32) % 128


def causal_attention(*inputs):
    return F.attention(*inputs, causal=True)


CASES = {
    "tokens beyond the lengths": ("PARAM", "4 tokens in all, but query .* holds 6", F.attention, X, X, X, i32([3, 1])),
    "keys beyond the lengths": ("PARAM", "2 tokens in all, but key .* holds 6", F.attention, X[:2], X, X, i32([2])),
    "keys that no query sees": ("PARAM", "2 queries and 6 keys", causal_attention, X[:2], X, X, i32([[2], [6]])),
    "queries without keys": ("PARAM", "2 queries and 0 keys", F.attention, X, X, X, i32([[2, 4], [0, 6]])),
    "rows of a bias": (
        "DIM",
        r"reaches only \[4, 4\]",
        lambda x, bias, lengths: F.attention(x, x, x, lengths, bias=bias),
        *(X, ones(1, 6, 6), i32([2, 4])),
    ),
    "query rows": ("DIM", "query has 6 rows, but .* 2", F.paged_attention, X, CACHE, CACHE, TABLES, i32([3, 5])),
    "table rows": ("DIM", "blockTables has 2 rows, but .* 1", F.paged_attention, X[:1], CACHE, CACHE, TABLES, i32([3])),
    "an empty context": (
        "PARAM",
        r"contextLens\[0\] is 0",
        F.paged_attention,
        X[:2],
        CACHE,
        CACHE,
        TABLES,
        i32([0, 5]),
    ),
    "an empty latent context": (
        "PARAM",
        r"contextLens\[1\] is 0",
        lambda *inputs: F.latent_attention(*inputs, scale=0.1),
        *(*LATENT, TABLES, i32([5, 0])),
    ),
    "a chunk's tokens": ("PARAM", "holds 6", F.prefix_attention, X, CACHE, CACHE, TABLES, i32([2, 3]), i32([2, 3])),
    "rows of cos": ("DIM", "have 7 rows, but query has 6", F.rope, *ones(2, 6, 16), *ones(2, 7, 16), i32([6])),
    "a head size": ("DIM", "head size from cos", F.rope, *ones(2, 1, 6, 1, 32), *ones(2, 6, 16), i32([6])),
    "a slot's first token": (
        "PARAM",
        r"slotMapping\[1\] and \[4\] are both 300",
        F.reshape_and_cache,
        *(X, X, *ones(2, 4, 128, 1, 16), i32([-1, 300, -1, 7, 300, 9])),
    ),
    "choices, up": (
        "PARAM",
        "ends at 128, but there are 256",
        lambda *inputs: F.experts_up(*inputs, 2),
        *(ones(128, 32), ones(128, 32, 32), COUNTS, CHOICES),
    ),
    "choices, down": (
        "PARAM",
        "ends at 128, but there are 256",
        lambda *inputs: F.experts_down(*inputs, 2),
        *(ones(256, 32), ones(128, 32, 32), COUNTS, CHOICES),
    ),
    "a scale": (
        "PARAM",
        "scale is 2.5",
        lambda *inputs: F.choose_experts(*inputs, 2, normalize=False, scale=2.5),
        *(np.ones((1, 4), f32), np.ones(4, f32)),
    ),
    "all experts": ("PARAM", "expert_count is 0", lambda x: F.sort_by_expert(x, x, 1, 0), i32([0, 1])),
    "an infinity": ("PARAM", "value is -inf", lambda x, mask: F.masked_fill(x, mask, -np.inf), i32([0]), np.int8([1])),
}


@pytest.mark.parametrize("is_traced", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_unused_input_is_refused(case, is_traced):
    status, message, function, *inputs = CASES[case]
    with raises_status(status, message):
        (atb_py.graph(function, inputs=len(inputs)) if is_traced else function)(*inputs)


def test_an_inner_graph_checks_the_lengths_of_each_call():
    inner = atb_py.graph(causal_attention, inputs=4)
    outer = atb_py.graph(lambda x, lengths: inner(x, x, x, lengths))

    assert (outer(X, i32([2, 4])) == 1).all()
    with raises_status("PARAM", "5 tokens in all"):
        outer(X, i32([2, 3]))


def test_a_refused_slot_leaves_the_caches_and_the_next_call_alone():
    caches = np.zeros((2, 1, 16, 1, 16), f16)
    with raises_status("PARAM", "are both 3"):
        F.reshape_and_cache(X[:3], X[:3], *caches, i32([3, 5, 3]))
    assert not caches.any()

    F.reshape_and_cache(X[:4], X[:4], *caches, i32([3, -1, 5, -1]))
    assert np.flatnonzero(caches[0, 0, :, 0, 0]).tolist() == [3, 5]
