"""Matrix products, and the NZ layout."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from atb_py.onnx._operators.packing import Packed, as_nd, from_nz, nz_block, strided, to_nz, unpacked_scale, zero_unless
from atb_py.onnx._sizes import broadcast, same
from atb_py.onnx._values import Value, arange, concat, constant, where


def multiply(a: Value, b: Value) -> Value:
    if a.dtype != "int8":
        return a @ b
    # Runtimes let products with a signed factor saturate on some CPUs, so both are shifted to uint8.
    shape = *broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]
    a, b, zero = (a + 128).to("uint8"), (b + 128).to("uint8"), constant(128, "uint8")
    return a.then("MatMulInteger", b, zero, zero, dtype="int32", shape=shape)


def _linear(
    p: Any,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    accum: Value | None = None,
    deq_scale: Value | None = None,
    per_token_scale: Value | None = None,
) -> Value:
    weight = as_nd(weight)
    weight = weight.swap() if p.transposeB else weight
    if p.matmulType == "MATMUL_EIN_SUM":
        return (x.swap(0, 1) @ weight).swap(0, 1)
    if weight.ndim == 3 and (x.ndim == 2 or same(weight.shape[0], 1)):
        weight = weight.reshape(*weight.shape[1:])

    def by_column(terms: Value) -> Value:
        return terms[:, None] if terms.ndim == 2 and x.ndim == 3 else terms

    result = multiply(x.swap() if p.transposeA else x, weight)
    if bias is not None:
        result = (result.to(x.dtype) if bias.dtype == x.dtype else result) + by_column(bias)
    if deq_scale is not None:
        result = result.to("float32") * by_column(unpacked_scale(deq_scale))
    if per_token_scale is not None:
        result = result * per_token_scale[:, None]
    return result if accum is None else result + accum


def _transdata(p: Any, x: Value) -> Value:
    if p.transdataType != "ND_TO_FRACTAL_NZ":
        return from_nz(x)[:, : p.outCrops[0], : p.outCrops[1]]
    (rows, columns), block = x.shape[-2:], nz_block(x)
    x = x[None] if x.ndim == 2 else x
    return to_nz(x.pad(1, (rows + 15) // 16 * 16).pad(2, (columns + block - 1) // block * block), block)


def groups_of(ends: Value) -> Packed:
    ends = ends.to("int64")
    return Packed(ends - where(arange(ends.shape[0]) > 0, ends.take(arange(ends.shape[0]) - 1), 0))


def _routed(
    p: Any,
    input: Value,
    weight: Value,
    expert_count: Value,
    expert_index: Value,
    weight_scale: Value | None = None,
    input_scale: Value | None = None,
) -> Value:
    groups, count, is_up = groups_of(expert_count), expert_index.shape[0], p.groupedMatmulType == "GROUPED_MATMUL_UP"
    tokens = zero_unless(arange(count) < groups.ends[-1], expert_index)
    rows = groups.spread(tokens if is_up else arange(count))
    weight = as_nd(weight)
    products = multiply(input.take(rows), weight.swap() if p.transposeB else weight)
    if weight_scale is not None and input_scale is not None:
        products = products.to("float32") * weight_scale[:, None] * input_scale.take(rows)[..., None]
    products = groups.collect(products, count)
    if is_up:
        return products
    return constant(0, "float32").expand(count // p.topK, products.shape[1]).put(tokens, products, reduction="add")


def _grouped_add(p: Any, x: Value, weight: Value, group_list: Value, acc: Value) -> Value:
    groups = groups_of(group_list)
    x, weight = (zero_unless(groups.present(), groups.spread(y)) for y in (x if p.transposeA else x.swap(), weight))
    return acc + (x.swap() @ weight).reshape(*acc.shape)


def _strided_batch(p: Any, a: Value, b: Value) -> Value:
    def matrices(x: Value, rows: int, columns: int, is_transposed: bool, stride: int, pitch: int, start: int) -> Value:
        steps = (1, pitch) if is_transposed else (pitch, 1)
        return strided(x, (p.headNum, rows, columns), (stride, *steps), [start])

    products, a_start, b_start = [], 0, 0
    for i, (m, n, k) in enumerate(zip(p.m, p.n, p.k, strict=True)):
        left = matrices(a, m, k, p.transposeA, p.strideA[i], p.lda[i], a_start)
        product = left @ matrices(b, k, n, p.transposeB, p.strideB[i], p.ldb[i], b_start)
        products.append((product.swap(0, 1) if p.strideC[i] < p.ldc[i] else product).reshape(-1))
        a_start, b_start = a_start + p.headNum * m * k, b_start + p.headNum * k * n
    return concat(products)


TRANSLATIONS: dict[str, Callable[..., Any]] = {
    "Linear": _linear,
    "Transdata": _transdata,
    "GroupedMatmulWithRouting": _routed,
    "GroupedMatmulInplaceAdd": _grouped_add,
    "StridedBatchMatmul": _strided_batch,
}
