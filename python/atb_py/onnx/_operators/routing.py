"""Choosing experts, and sorting tokens by them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from atb_py.onnx._operators.activation import sigmoid
from atb_py.onnx._operators.checks import require, require_indices, require_shape
from atb_py.onnx._operators.packing import zero_unless
from atb_py.onnx._values import Value, arange, constant, where


def _keep_groups(scores: Value, groups: int, kept: int, summed: int) -> Value:
    """Set to 0 all but the groups whose ``summed`` largest scores weigh most."""
    grouped = scores.wide().reshape(scores.shape[0], groups, -1)
    best = grouped.take_along(grouped.top(summed)).sum().top(kept)
    return zero_unless(arange(groups)[:, None].equals(best[:, None]).sum() > 0, grouped).reshape(*scores.shape)


def _group_topk(p: Any, token: Value, idx_arr: Value) -> Value:
    experts = token.shape[1]
    require(idx_arr[:experts].equals(arange(experts).to(idx_arr.dtype)), "idxArr must hold 0 to 1023 in order")
    return _keep_groups(token, p.groupNum, p.k, p.n if p.groupMultiFlag == "SUM_MULTI_MAX" else 1)


def _fused_add_topk_div(
    p: Any, x: Value, add_num: Value, mapping_num: Value | None = None, mapping_table: Value | None = None
) -> tuple[Value, Value]:
    require_shape(x.shape[1:], add_num=add_num, mapping_num=mapping_num)
    require_shape([x.shape[1], None], mapping_table=mapping_table)
    gates = sigmoid(x)
    experts = _keep_groups(gates + add_num, p.groupNum, p.groupTopk, p.n).top(p.k)
    weights = gates.take_along(experts)
    if mapping_num is not None and mapping_table is not None:
        require(mapping_num <= mapping_table.shape[1], "mappingNum must be at most the columns of mappingTable")
        replica = arange(x.shape[0])[:, None] % mapping_num.take(experts).at_least(1)
        experts = mapping_table.reshape(-1).take(experts * mapping_table.shape[1] + replica)
    return weights / weights.sum(keep=True) * p.scale if p.isNorm else weights, experts


def _gating(p: Any, topk: Value, idx_arr: Value) -> list[Value]:
    experts, count = topk.to("int64"), topk.shape[0]
    require_shape([count // p.topkExpertNum * p.topkExpertNum], topk=topk, idx_arr=idx_arr)
    if p.cumSumNum == 0:
        return [idx_arr * 0, constant([0]), idx_arr.take((-experts).top(count))]
    require_indices(p.cumSumNum, topk=experts)
    matches = constant(sorted(p.deviceExpert) or list(range(p.cumSumNum)))[:, None].equals(experts)
    totals = matches.sum().cumsum()
    order = (-where(matches.sum(0) > 0, experts, p.cumSumNum)).top(count)
    positions = zero_unless(arange(count) < totals[-1], idx_arr.take(order))
    return [positions // p.topkExpertNum, totals, positions, totals[-1][None]]


TRANSLATIONS: dict[str, Callable[..., Any]] = {
    "GroupTopk": _group_topk,
    "FusedAddTopkDiv": _fused_add_topk_div,
    "Gating": _gating,
}
