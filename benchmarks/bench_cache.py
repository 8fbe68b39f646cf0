"""The operators on key and value caches, each against the same work in PyTorch, and a decode step's small kernels."""

from typing import Any

import harness
import numpy as np
from torch_cases import compare, halves, int32, pytorch

import atb_py
from atb_py import functional as F

TOKENS, HEADS, SIZE, BLOCKS, BLOCK_SIZE = 2048, 8, 128, 64, 128


def paged_caches(heads: int = HEADS) -> list[Any]:
    return [halves(BLOCKS * HEADS // heads, BLOCK_SIZE, heads, SIZE) for _ in range(2)]


def nz_caches() -> tuple[list[Any], list[Any]]:
    """Return the same caches for us and for PyTorch."""
    caches = [halves(BLOCKS, HEADS * SIZE // 16, BLOCK_SIZE, 16) for _ in range(2)]
    return [atb_py.Tensor(cache, "fractal_nz") for cache in caches], caches


def scattered_blocks() -> Any:
    return pytorch().randperm(BLOCKS)[: TOKENS // BLOCK_SIZE]


@harness.benchmark("ReshapeAndCache, 2048 tokens of 8 heads of 128", goal=1)
def reshape_and_cache() -> list[harness.Result]:
    fused, caches = halves(TOKENS, 2, HEADS, SIZE), paged_caches()
    views = list(fused.unbind(1))
    packed = [view.contiguous() for view in views]
    slots = (scattered_blocks()[:, None] * BLOCK_SIZE + pytorch().arange(BLOCK_SIZE)).view(-1)
    our_nz, peer_nz = nz_caches()

    def store(sources: list[Any]) -> None:
        for cache, source in zip(caches, sources, strict=True):
            cache.view(-1, HEADS, SIZE).index_copy_(0, slots, source)

    def store_nz(_: Any) -> None:
        for cache, source in zip(peer_nz, packed, strict=True):
            cache[slots // BLOCK_SIZE, :, slots % BLOCK_SIZE] = source.view(TOKENS, -1, 16)

    strides, offset = np.array(views[0].stride()), np.array([0])
    strided = [*views, *caches, slots.int(), strides, strides, offset, offset]
    return [
        compare("ReshapeAndCache", {}, [*packed, *caches, slots.int()], lambda _: store(packed)),
        compare("ReshapeAndCache", {"kvCacheCfg": 2}, [*packed, *our_nz, slots.int()], store_nz, "ReshapeAndCache, NZ"),
        compare("ReshapeAndCacheWithStride", {}, strided, lambda _: store(views), "ReshapeAndCacheWithStride"),
    ]


@harness.benchmark("ReshapeAndCacheOmni, 2048 tokens less 512", goal=1)
def omni() -> harness.Comparison:
    sources, caches = [halves(TOKENS, HEADS, SIZE) for _ in range(2)], paged_caches(1)

    def peer(_: Any) -> None:
        for cache, source in zip(caches, sources, strict=True):
            runs, heads = cache.view(HEADS, -1, SIZE), source.transpose(0, 1)
            runs[:, :128], runs[:, 128 : TOKENS - 512] = heads[:, :128], heads[:, 640:]

    slots = int32(range(HEADS)) * BLOCKS * BLOCK_SIZE
    inputs = [*sources, *caches, slots, int32([512] * HEADS), int32([TOKENS]), int32([128] * HEADS)]
    return compare("ReshapeAndCacheOmni", {}, inputs, peer)


@harness.benchmark("KvCache, 8 sequences of 256 tokens of 1024", goal=1)
def kv_cache() -> harness.Comparison:
    tokens, past, ends = halves(2048, 1024), halves(2, 8, 1024, 1024), list(range(256, 1024, 96))

    def peer(_: Any) -> None:
        for sequence, (rows, end) in enumerate(zip(tokens.split(256), ends, strict=True)):
            past[1, sequence, end - 256 : end] = rows

    return compare("KvCache", {}, [tokens, int32([1]), past, int32(ends), int32([256] * 8)], peer)


@harness.benchmark("BlockCopy, 16 blocks of [128,8,128]", goal=1)
def block_copy() -> harness.Comparison:
    caches, sources, targets = paged_caches(), list(range(16)), list(range(63, 31, -2))

    def peer(_: Any) -> None:
        for cache in caches:
            for source, target in zip(sources, targets, strict=True):
                cache[target] = cache[source]

    return compare("BlockCopy", {}, [*caches, int32(sources), int32(targets), int32(range(1, 17))], peer)


@harness.benchmark("PagedCacheLoad, 2048 tokens of 8 heads of 128", goal=1)
def paged_cache_load() -> list[harness.Result]:
    caches, (our_nz, peer_nz), blocks = paged_caches(), nz_caches(), scattered_blocks()
    packed, table = [halves(TOKENS, HEADS, SIZE) for _ in range(2)], [blocks.int().view(4, -1), int32([512] * 4)]

    def load(_: Any) -> None:
        for cache, rows in zip(caches, packed, strict=True):
            pytorch().index_select(cache, 0, blocks, out=rows.view(-1, BLOCK_SIZE, HEADS, SIZE))

    def load_nz(_: Any) -> None:
        for cache, rows in zip(peer_nz, packed, strict=True):
            rows.view(len(blocks), BLOCK_SIZE, -1, 16).copy_(cache.index_select(0, blocks).transpose(1, 2))

    flat = [rows.view(TOKENS, -1) for rows in packed]
    return [
        compare("PagedCacheLoad", {"kvCacheCfg": 1}, [*caches, *table, *packed, int32([0] * 4)], load),
        compare("PagedCacheLoad", {}, [*our_nz, *table, *flat], load_nz, "PagedCacheLoad, NZ"),
    ]


@harness.benchmark("One token")
def one_token() -> list[harness.Result]:
    """Time SmolLM2-135M's shapes as nodes of a graph, which leaves Python out."""
    table, row, one = halves(64, 576).bfloat16(), halves(1, 64).bfloat16(), int32([1])
    query, key, fused = table[:1], halves(1, 192).bfloat16(), halves(1, 960).bfloat16()
    caches = [halves(4, 128, 3, 64).bfloat16() for _ in range(2)]

    def store(*tensors: Any) -> None:
        F.reshape_and_cache(*tensors)  # Returning the caches would make the graph copy them.

    steps: dict[str, tuple[Any, list[Any]]] = {
        "Gather": (F.take, [table, one]),
        "Split": (lambda x: F.split(x, [576, 192, 192], 1), [fused]),
        "Rope": (F.rope, [query, key, row, row, one]),
        "ReshapeAndCache": (store, [key.view(1, 3, 64), key.view(1, 3, 64), *caches, one]),
    }

    def measure(name: str, step: Any, inputs: list[Any]) -> harness.Figure:
        def repeated(count: int) -> Any:
            graph = atb_py.graph(lambda *tensors: [step(*tensors) for _ in range(count)][-1], inputs=len(inputs))
            return lambda: graph(*inputs)

        few, many = harness.interleave(repeated(1), repeated(41))
        seconds = (many - few) / 40
        return harness.Figure(harness.format_seconds(seconds), "under 1 µs", seconds < 1e-6, f"{name}, one token")

    return [measure(name, *step) for name, step in steps.items()]


if __name__ == "__main__":
    harness.main()
