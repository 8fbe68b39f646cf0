"""The grouped and strided products, MlaPreprocess and Transdata, against the same maths composed in PyTorch.

PyTorch's float16 products are slow on most CPUs, so the cases use bfloat16 where they can. Its int8 weights are ND.
"""

import itertools
from functools import partial
from typing import Any

import harness
import numpy as np
from operands import bf16, random_tensor

import atb_py
from atb_py import functional


def nz(weight: Any) -> atb_py.Tensor:
    return functional.to_nz(weight).reshape(weight.shape)


def spans(ends: Any) -> list[slice]:
    return [slice(*span) for span in itertools.pairwise([0, *ends.tolist()])]


def routing(up: bool, dtype: Any) -> harness.Result:
    torch = harness.import_torch()
    experts, tokens, top_k = 128, 256, 8
    k, m = (5120, 256) if up else (256, 5120)
    choices = torch.rand(tokens, experts, generator=torch.Generator().manual_seed(0)).topk(top_k).indices.flatten()
    index, counts = (choices.argsort(stable=True) // top_k).int(), choices.bincount(minlength=experts).cumsum(0).int()
    x, weights = random_tensor((tokens if up else tokens * top_k, k), dtype), random_tensor((experts, m, k), dtype)
    quantised, groups = dtype == np.int8, spans(counts)
    scales = [torch.ones(experts, m), torch.ones(len(x))] * quantised
    param = {"topK": top_k, "groupedMatmulType": int(not up)} | ({"outDataType": "bfloat16"} if quantised else {})

    def product(expert: int, rows: Any) -> Any:
        if quantised:
            return torch._int_mm(x[rows], weights[expert].T) * scales[0][expert] * scales[1][rows, None]
        return torch.nn.functional.linear(x[rows], weights[expert])

    def peer() -> Any:
        if up:
            return torch.cat([product(expert, index[rows]) for expert, rows in enumerate(groups)]).bfloat16()
        totals = torch.zeros(tokens, m)
        for expert, rows in enumerate(groups):
            totals.index_add_(0, index[rows], product(expert, rows).float())
        return totals.bfloat16()

    operation = atb_py.Operation("GroupedMatmulWithRoutingOperation", param)
    return harness.Comparison(partial(operation, x, weights, counts, index, *scales), peer, work=weights.nbytes / 1e9)


for direction, each in itertools.product(["UP", "DOWN"], [bf16, np.int8]):
    title = f"GroupedMatmulWithRouting {direction}, 256 tokens, 8 of 128 experts, {np.dtype(each).name}"
    harness.benchmark(title, goal=1.5)(partial(routing, direction == "UP", each))


@harness.benchmark("GroupedMatmulInplaceAdd, 8 groups, M=N=1024, K=2048")
def inplace_add() -> list[harness.Result]:
    torch = harness.import_torch()
    x, weight, totals = random_tensor((2048, 1024), bf16), random_tensor((2048, 1024), bf16), torch.zeros(8, 1024, 1024)
    ends = torch.tensor([100, 450, 700, 900, 1300, 1500, 1850, 2048])

    def in_float32() -> None:
        for total, rows in zip(totals, spans(ends), strict=True):
            total.addmm_(x[rows].T.float(), weight[rows].float())

    def rounding_each_product() -> None:
        for total, rows in zip(totals, spans(ends), strict=True):
            total += x[rows].T @ weight[rows]

    operation = atb_py.Operation("GroupedMatmulInplaceAddOperation", {"transposeA": True})
    ours = partial(operation, x, weight, ends, totals.view(-1, 1024))
    return [
        harness.Comparison(ours, in_float32, work=2 * 2048 * 1024 * 1024 / 1e9, limit="bfloat16", goal=1.5),
        harness.Comparison(ours, rounding_each_product, name="The same, if PyTorch may round each product to bfloat16"),
    ]


def quantise(x: Any) -> tuple[Any, Any]:
    scale = x.abs().amax(-1, keepdim=True).float() / 127
    return (x / scale).round().char(), scale


def feed_forward(groups: int, rows: int) -> harness.Result:
    torch = harness.import_torch()
    x, token_scales = random_tensor((rows, 7168), np.int8), torch.full((rows,), 0.01)
    up, down = random_tensor((groups, 7168, 4096), np.int8), random_tensor((groups, 7168, 2048), np.int8)
    up_scales, down_scales = torch.full((groups, 4096), 1e-4), torch.full((groups, 7168), 1e-4)
    ends = torch.arange(1, groups + 1) * (rows // groups)

    def expert(group: int, rows: slice) -> Any:
        u = torch._int_mm(x[rows], up[group]) * up_scales[group] * token_scales[rows, None]
        gates, values = u.half().float().view(len(u), -1, 2, 128).unbind(2)
        y, scale = quantise((torch.nn.functional.silu(gates) * values).flatten(1))
        return (torch._int_mm(y, down[group].T) * down_scales[group] * scale).half()

    if groups == 1:
        inputs = [x, nz(up[0]), up_scales[0], token_scales, nz(down[0]), down_scales[0]]
    else:
        inputs = [x, nz(up), up_scales, token_scales, ends, nz(down), down_scales]
    name = "MmDeqSwigluQuantMmDeqOperation" if groups == 1 else "GmmDeqSwigluQuantGmmDeqOperation"
    return harness.Comparison(
        partial(atb_py.Operation(name), *inputs),
        lambda: torch.cat([expert(*each) for each in enumerate(spans(ends))]),
        work=2 * rows * 7168 * 6144 / 1e9,
        limit="int8",
    )


harness.benchmark("GmmDeqSwigluQuantGmmDeq, 4 groups of 32 rows", goal=1.5)(partial(feed_forward, 4, 128))
harness.benchmark("MmDeqSwigluQuantMmDeq, 128 rows", goal=1)(partial(feed_forward, 1, 128))


@harness.benchmark("StridedBatchMatmul, scores of 4 sequences, H=16, D=64", goal=1)
def strided() -> harness.Result:
    torch = harness.import_torch()
    lengths, heads, size = [100, 256, 177, 384], 16, 64
    q = random_tensor((sum(lengths), heads, size), np.float16)
    param = {"transposeB": True, "batch": 4, "headNum": heads, "strideC": [n * n for n in lengths]}
    param |= dict.fromkeys(["m", "n", "ldc"], lengths) | {name: [size] * 4 for name in ("k", "strideA", "strideB")}
    param |= {name: [heads * size] * 4 for name in ("lda", "ldb")}
    sequences = [each.transpose(0, 1) for each in q.split(lengths)]
    return harness.Comparison(
        partial(atb_py.Operation("StridedBatchMatmulOperation", param), q, q),
        lambda: torch.cat([(each.float() @ each.float().mT).half().flatten() for each in sequences]),
        "PyTorch, through float32",
        work=2 * heads * size * sum(n * n for n in lengths) / 1e9,
        limit="float32",
    )


def mla_preprocess(tokens: int) -> harness.Result:
    torch = harness.import_torch()
    heads = 32
    x, cos, wuk = (
        random_tensor((tokens, 7168), bf16),
        random_tensor((tokens, 64), bf16),
        random_tensor((heads, 128, 512), bf16),
    )
    down, up = random_tensor((2112, 7168), np.int8), random_tensor((heads * 192, 1536), np.int8)
    gammas, scales = (
        {n: random_tensor((n,), bf16) for n in (7168, 1536, 512)},
        {n: torch.ones(n) for n in (2112, heads * 192)},
    )
    caches, slots = [random_tensor((4, 128, 1, width), bf16) for width in (512, 64)], torch.arange(tokens).int()

    def normalise(x: Any) -> Any:
        return torch.nn.functional.rms_norm(x, x.shape[-1:], gammas[x.shape[-1]], 1e-6)

    def project(x: Any, weight: Any) -> Any:
        x8, scale = quantise(normalise(x) + gammas[x.shape[-1]])
        return (torch._int_mm(x8, weight.T) * scales[len(weight)] * scale).bfloat16()

    def rotate(x: Any) -> Any:
        return x * cos[:, None] + torch.cat([-x[..., 32:], x[..., :32]], -1) * cos[:, None]

    def peer() -> Any:
        latent, key, query = project(x, down).split([512, 64, 1536], -1)
        caches[0].view(-1, 512)[slots], caches[1].view(-1, 1, 64)[slots] = normalise(latent), rotate(key[:, None])
        query = project(query, up).view(tokens, heads, 192)
        return (query[..., :128].transpose(0, 1) @ wuk).transpose(0, 1).contiguous(), rotate(query[..., 128:])

    inputs = [x]
    for weight in (down, up):
        inputs += [*[gammas[weight.shape[1]]] * 2, None, None, nz(weight), scales[len(weight)], None]
    inputs += [gammas[512], cos, cos, wuk, *caches, slots, None, None]
    param = {"cacheMode": "KROPE_CTKV", "quantMode": "PER_TOKEN_QUANT_SYMM"}
    return harness.Comparison(partial(atb_py.Operation("MlaPreprocessOperation", param), *inputs), peer)


for count in (4, 256):
    harness.benchmark(f"MlaPreprocess, {count} tokens, 32 heads", goal=1)(partial(mla_preprocess, count))


@harness.benchmark("Transdata, float16 [4096,4096]", goal=1)
def transdata() -> list[harness.Result]:
    nd = random_tensor((1, 4096, 4096), np.float16)
    tensor, back, work = functional.to_nz(nd), nd.clone(), 2 * nd.nbytes / 1e9
    to_nz = partial(functional.to_nz, nd, out=tensor)
    from_nz = partial(functional.from_nz, tensor, 4096, 4096, out=back)
    rows, strips = (4096, 256, 16), (256, 4096, 16)
    peer_to, peer_from = (
        partial(back.view(target).copy_, nd.view(source).transpose(0, 1))
        for source, target in [(rows, strips), (strips, rows)]
    )
    return [
        harness.Comparison(to_nz, peer_to, work=work, name="Transdata to NZ, float16 [4096,4096]"),
        harness.Comparison(from_nz, peer_from, work=work, name="Transdata from NZ"),
    ]


if __name__ == "__main__":
    harness.main()
