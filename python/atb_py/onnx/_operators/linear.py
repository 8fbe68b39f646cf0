"""Matrix products, and the NZ layout."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from atb_py.onnx._errors import ExportError
from atb_py.onnx._guards import require_any_equal, require_at_most, require_equal
from atb_py.onnx._operators.checks import require_indices, require_shape
from atb_py.onnx._operators.packing import (
    as_nd,
    from_nz,
    groups_of,
    nz_block,
    strided,
    to_nz,
    unpacked_scale,
    zero_unless,
)
from atb_py.onnx._sizes import broadcast, same
from atb_py.onnx._values import Value, arange, concat, constant


def multiply(a: Value, b: Value) -> Value:
    require_equal(a.shape[-1:], b.shape[-2:-1], f"the factors {list(a.shape)} and {list(b.shape)} must be of one depth")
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
    is_einsum, may_be_shared = p.matmulType == "MATMUL_EIN_SUM", weight.ndim == 4
    x, weight = x.swap(0, 1) if is_einsum else x, as_nd(weight)
    weight = weight.swap() if p.transposeB else weight
    if weight.ndim == 3:
        batches = [x.shape[0] if x.ndim == 3 else 1] + [1] * may_be_shared
        rule = f"weight has {weight.shape[0]} matrices, and must have {batches[0]}"
        require_any_equal([(weight.shape[:1], [batch]) for batch in batches], rule)
    if is_einsum:
        return multiply(x, weight).swap(0, 1)
    for name, terms in (("bias", bias), ("deq_scale", deq_scale)):
        if terms is not None:
            rows = weight.shape[0] if weight.ndim == 3 else 1
            require_shape([rows, weight.shape[-1]][-terms.ndim :], **{name: terms})
    if weight.ndim == 3 and (x.ndim == 2 or same(weight.shape[0], 1)):
        weight = weight.reshape(*weight.shape[1:])

    def by_column(terms: Value) -> Value:
        return terms[:, None] if terms.ndim == 2 and x.ndim == 3 else terms

    result = multiply(x.swap() if p.transposeA else x, weight)
    require_shape(result.shape, accum=accum)
    require_shape([result.shape[-2]], per_token_scale=per_token_scale)
    if bias is not None:
        result = (result.to(x.dtype) if bias.dtype == x.dtype else result) + by_column(bias)
    if deq_scale is not None:
        result = result.to("float32") * by_column(unpacked_scale(deq_scale))
    if per_token_scale is not None:
        result = result * per_token_scale[:, None]
    return result if accum is None else result + accum


def _transdata(p: Any, x: Value) -> Value:
    if p.transdataType != "ND_TO_FRACTAL_NZ":
        require_shape([None, None, None, nz_block(x)], x=x)
        for crop, size in zip(p.outCrops, from_nz(x).shape[1:], strict=True):
            require_at_most(
                size, (crop + 15) // 16 * 16, f"outCrops, {p.outCrops}, must take off only the padding of x"
            )
        return from_nz(x)[:, : p.outCrops[0], : p.outCrops[1]]
    (rows, columns), block = x.shape[-2:], nz_block(x)
    x = x[None] if x.ndim == 2 else x
    return to_nz(x.pad(1, (rows + 15) // 16 * 16).pad(2, (columns + block - 1) // block * block), block)


def _routed(
    p: Any,
    input: Value,
    weight: Value,
    expert_count: Value,
    expert_index: Value,
    weight_scale: Value | None = None,
    input_scale: Value | None = None,
) -> Value:
    count, is_up = expert_index.shape[0], p.groupedMatmulType == "GROUPED_MATMUL_UP"
    require_shape([count // p.topK * p.topK], expert_index=expert_index)
    require_shape([count // p.topK if is_up else count, None], input=input)
    require_shape(weight.shape[:1], expert_count=expert_count)
    require_shape([weight.shape[0], weight.shape[1 if p.transposeB else 2]], weight_scale=weight_scale)
    require_shape(input.shape[:1], input_scale=input_scale)
    groups = groups_of(expert_count, "expertCount")
    if p.refuseUnusedInput:
        groups.require_total(count)
    tokens = zero_unless(arange(count) < groups.ends[-1], expert_index)
    require_indices(count // p.topK, expert_index=tokens)
    rows = groups.spread(tokens if is_up else arange(count))
    weight = as_nd(weight)
    products = multiply(input.take(rows), weight.swap() if p.transposeB else weight)
    if weight_scale is not None and input_scale is not None:
        products = products.to("float32") * weight_scale[:, None] * input_scale.take(rows)[..., None]
    products = groups.collect(products, count)
    if is_up:
        return products
    return constant(0, "float32").expand(count // p.topK, products.shape[1]).add_at(tokens, products)


def _grouped_add(p: Any, x: Value, weight: Value, group_list: Value, acc: Value) -> Value:
    groups, x = groups_of(group_list, "groupList"), x if p.transposeA else x.swap()
    require_shape([x.shape[0], None], weight=weight)
    count, rows, columns = group_list.shape[0], x.shape[1], weight.shape[1]
    shapes = [count * rows, columns], [rows, count * columns]
    require_any_equal([(acc.shape, shape) for shape in shapes], f"acc must have shape {shapes[0]} or {shapes[1]}")
    groups.require_within(x.shape[0])
    x, weight = (zero_unless(groups.present(), groups.spread(y)) for y in (x, weight))
    return acc + (x.swap() @ weight).reshape(*acc.shape)


def _in_stored_order(products: Value, pitch: int, stride: int) -> Value:
    heads, rows, columns = products.example.shape

    def has(row_step: int, head_step: int) -> bool:
        return (rows == 1 or pitch == row_step) and (heads == 1 or stride == head_step)

    if has(columns, rows * columns):
        return products
    if has(heads * columns, columns):
        return products.swap(0, 1)
    raise ExportError(
        f"StridedBatchMatmulOperation: with ldc {pitch} and strideC {stride} the products would overlap or leave gaps; "
        f"use {columns} and {rows * columns}, or {heads * columns} and {columns}"
    )


def _strided_batch(p: Any, a: Value, b: Value) -> Value:
    def matrices(x: Value, rows: int, columns: int, is_transposed: bool, stride: int, pitch: int, start: int) -> Value:
        if min(stride, pitch) < 0:
            raise ExportError("StridedBatchMatmulOperation: a stride or a pitch is negative; use 0 or more")
        steps = (1, pitch) if is_transposed else (pitch, 1)
        return strided(x, (p.headNum, rows, columns), (stride, *steps), [start])

    products, a_start, b_start = [], 0, 0
    for i, (m, n, k) in enumerate(zip(p.m, p.n, p.k, strict=True)):
        left = matrices(a, m, k, p.transposeA, p.strideA[i], p.lda[i], a_start)
        product = left @ matrices(b, k, n, p.transposeB, p.strideB[i], p.ldb[i], b_start)
        products.append(_in_stored_order(product, p.ldc[i], p.strideC[i]).reshape(-1))
        a_start, b_start = a_start + p.headNum * m * k, b_start + p.headNum * k * n
    return concat(products)


TRANSLATIONS: dict[str, Callable[..., Any]] = {
    "Linear": _linear,
    "Transdata": _transdata,
    "GroupedMatmulWithRouting": _routed,
    "GroupedMatmulInplaceAdd": _grouped_add,
    "StridedBatchMatmul": _strided_batch,
}
