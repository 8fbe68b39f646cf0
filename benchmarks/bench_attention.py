"""Attention: causal prefill, decoding from cold caches, and the latent, sparse and training operators."""

import itertools
import math
import resource
import subprocess
import sys
from functools import partial
from typing import Any

import harness

import atb_py

BLOCK = 128
COLD_BYTES = 256 << 20  # Far beyond any cache.


def random(*shape: int, dtype: str = "bfloat16") -> Any:
    """Repeat a short random run, since drawing hundreds of megabytes takes longer than the benchmark."""
    torch = harness.import_torch()
    run, count = torch.randn(65537).to(getattr(torch, dtype)), math.prod(shape)
    return run.repeat(count // len(run) + 1)[:count].view(shape)


def integers(*values: Any) -> Any:
    torch = harness.import_torch()
    return torch.tensor(values, dtype=torch.int32)


def fused(query: Any, key: Any, value: Any, **options: Any) -> Any:
    """PyTorch's own attention, on [batch, heads, tokens, size] in memory of that order."""
    attend = harness.import_torch().nn.functional.scaled_dot_product_attention
    return partial(attend, query.contiguous(), key.contiguous(), value.contiguous(), enable_gqa=True, **options)


def causal_operation(heads: int, kv_heads: int, size: int) -> atb_py.Operation:
    param = {"calcType": "PA_ENCODER", "maskType": "MASK_TYPE_NORM_COMPRESS", "isTriuMask": 1}
    return atb_py.Operation(
        "SelfAttentionOperation", param | {"headNum": heads, "kvHeadNum": kv_heads, "qkScale": size**-0.5}
    )


def causal(tokens: int, heads: int, kv_heads: int, size: int, dtype: str) -> harness.Result:
    q, k, v = (random(tokens, count, size, dtype=dtype) for count in (heads, kv_heads, kv_heads))
    mask = q.new_ones(128, 128).triu(1) * (1 if dtype == "bfloat16" else -10000)
    ours = partial(causal_operation(heads, kv_heads, size), q, k, v, mask, integers(tokens))
    peer = fused(*(x.transpose(0, 1)[None] for x in (q, k, v)), is_causal=True)
    return harness.Comparison(ours, peer, "PyTorch", 2 * tokens**2 * heads * size / 1e9, "Gop")


for *sizes, goal in [
    (1024, 16, 16, 64, "bfloat16", 1.5),
    (1024, 16, 16, 64, "float16", 1),
    (512, 9, 3, 64, "bfloat16", 1),
    (2048, 8, 2, 128, "bfloat16", 1),
]:
    harness.benchmark("Causal attention S={}, H={}/{}, D={}, {}".format(*sizes), goal)(partial(causal, *sizes))


@harness.benchmark("Causal attention's memory at S=10240, H=16, D=64")
def memory() -> harness.Result:
    command = [sys.executable, __file__, "--extra-memory"]
    extra = [float(subprocess.check_output([*command, str(tokens)])) for tokens in (1024, 10240)]
    ours = f"{extra[1]:.1f} MB beyond its tensors ({extra[0]:.1f} MB at S=1024)"
    return harness.Figure(ours, "linear in S", extra[1] <= 10 * max(extra[0], 1), peer="3355 MB for the scores")


def print_extra_memory(tokens: int) -> None:
    """Run in a new process, whose peak so far is its present size."""
    import ml_dtypes
    import numpy as np

    q, k, v, out = (np.full((tokens, 16, 64), 0.5, ml_dtypes.bfloat16) for _ in range(4))
    operation, before = causal_operation(16, 16, 64), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    operation(q, k, v, np.triu(np.ones((128, 128), q.dtype), 1), [tokens], out=out)
    print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / 1e6)


def in_turn(calls: list[Any]) -> Any:
    cycle = itertools.cycle(calls)
    return lambda: next(cycle)()


def decode(batch: int, depth: int, heads: int, kv_heads: int, size: int) -> harness.Result:
    """Each call takes the next layer's cache, which has left the processor's caches since its last turn."""
    blocks, step_bytes = batch * depth // BLOCK, 4 * batch * depth * kv_heads * size
    caches = random(COLD_BYTES // step_bytes, 2, blocks, BLOCK, kv_heads, size)
    query, tables, lengths = (
        random(batch, heads, size),
        integers(*range(blocks)).view(batch, -1),
        integers(*[depth] * batch),
    )
    operation = atb_py.Operation(
        "PagedAttentionOperation", {"headNum": heads, "kvHeadNum": kv_heads, "qkScale": size**-0.5}
    )
    out = query.clone()
    ours = [partial(operation, query, k, v, tables, lengths, out=out) for k, v in caches]
    peer = [fused(query[:, :, None], *layer.view(2, batch, kv_heads, depth, size)) for layer in caches]
    return harness.Comparison(in_turn(ours), in_turn(peer), "PyTorch, unpaged", step_bytes / 1e9)


for shape in [(1, 512, 9, 3, 64), (4, 1024, 32, 8, 128), (1, 2048, 16, 16, 128)]:
    harness.benchmark("PagedAttention B={}, L={}, H={}/{}, D={}, cold".format(*shape), 1)(partial(decode, *shape))


def latent_decode(batch: int, depth: int, heads: int) -> harness.Result:
    blocks = batch * depth // BLOCK
    query, query_rope = random(batch, heads, 512), random(batch, heads, 64)
    cache, cache_rope = random(blocks, BLOCK, 1, 512), random(blocks, BLOCK, 1, 64)
    tables = integers(*reversed(range(blocks))).view(batch, -1)
    param = {"headNum": heads, "kvHeadNum": 1, "qkScale": 0.04, "cacheMode": "KROPE_CTKV"}
    operation = atb_py.Operation("MultiLatentAttentionOperation", param)

    def composed() -> Any:
        latent, rope = (x.index_select(0, tables.view(-1)).view(batch, depth, -1) for x in (cache, cache_rope))
        return (query @ latent.mT).baddbmm_(query_rope, rope.mT, beta=0.04, alpha=0.04).softmax(-1) @ latent

    ours = partial(operation, query, query_rope, cache, cache_rope, tables, integers(*[depth] * batch))
    return harness.Comparison(ours, composed, "PyTorch", 2 * batch * depth * heads * 1088 / 1e9, "Gop")


for latent in [(4, 2048, 16), (4, 2048, 128), (1, 1024, 32)]:
    harness.benchmark("MLA decode B={}, L={}, H={}".format(*latent), 1.5)(partial(latent_decode, *latent))

if __name__ == "__main__":
    if sys.argv[1:2] == ["--extra-memory"]:
        print_extra_memory(int(sys.argv[2]))
    else:
        harness.main()
