"""The network as ATB graphs. One layer graph serves every layer, since a graph takes at most 256 inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import atb_py
from atb_py import Graph, Operation, TracedTensor
from atb_py.models._config import Config
from atb_py.models._shard import Shard

STEP_INPUTS = ("hidden", "cos", "sin", "slots", "block_tables", "new_lengths", "lengths")
CACHE_INPUTS = ("key_cache", "value_cache")

Named = Mapping[str, TracedTensor]


def _call(operator: str, *inputs: TracedTensor, out: TracedTensor | None = None, **param: Any) -> Any:
    return Operation(f"{operator}Operation", param)(*inputs, out=out)


def _norm(x: TracedTensor, gamma: TracedTensor, config: Config) -> Any:
    return _call("RmsNorm", x, gamma, layerType="RMS_NORM_NORM", normParam={"epsilon": config.norm_epsilon})


def _project(x: TracedTensor, given: Named, name: str) -> Any:
    bias = [given[f"{name}_bias"]] if f"{name}_bias" in given else []
    return _call("Linear", x, given[name], *bias, hasBias=bool(bias))


def _attention(x: TracedTensor, given: Named, config: Config, shard: Shard, is_prefill: bool) -> Any:
    heads, kv_heads, size = len(shard.heads), len(shard.kv_heads), config.head_size
    widths = [heads * size, kv_heads * size, kv_heads * size]
    q, k, v = _call("Split", _project(x, given, "qkv"), splitDim=1, splitNum=3, splitSizes=widths)
    if config.head_norms:
        q = _norm(q.reshape(-1, size), given["q_norm"], config).reshape(-1, heads * size)
        k = _norm(k.reshape(-1, size), given["k_norm"], config).reshape(-1, kv_heads * size)
    # Rope does not read its last input when cos and sin have a row for each token.
    q, k = _call("Rope", q, k, given["cos"], given["sin"], given["slots"], rotaryCoeff=2)
    new = k.reshape(-1, kv_heads, size), v.reshape(-1, kv_heads, size)
    caches = _call("ReshapeAndCache", *new, given["key_cache"], given["value_cache"], given["slots"])

    paged = q.reshape(-1, heads, size), *caches, given["block_tables"]
    param: dict[str, Any] = {"headNum": heads, "kvHeadNum": kv_heads, "qkScale": size**-0.5}
    if is_prefill:
        param |= {"calcType": "PREFIX_ENCODER", "kernelType": "KERNELTYPE_HIGH_PRECISION"}
        param |= {"maskType": "MASK_TYPE_CAUSAL_MASK", "isTriuMask": 1}
        mixed = _call("SelfAttention", *paged, given["new_lengths"], given["lengths"], **param)
    else:
        mixed = _call("PagedAttention", *paged, given["lengths"], **param)
    return _project(mixed.reshape(-1, heads * size), given, "output")


def _mlp(x: TracedTensor, given: Named) -> Any:
    gated = _call("Activation", _project(x, given, "gate_up"), activationType="ACTIVATION_SWIGLU_FORWARD")
    return _project(gated, given, "down")


def layer_graph(config: Config, shard: Shard, weight_names: Sequence[str], is_prefill: bool) -> Graph:
    """Return a decoder layer, which updates the hidden state and the caches in place."""
    names = [*STEP_INPUTS, *CACHE_INPUTS, *weight_names]

    def add_to(hidden: TracedTensor, part: TracedTensor) -> None:
        if shard.ranks > 1:
            part = _call("AllReduce", part, rank=shard.rank, rankSize=shard.ranks)
        _call("Elewise", hidden, part, out=hidden, elewiseType="ELEWISE_ADD")

    def layer(*inputs: TracedTensor) -> None:
        given = dict(zip(names, inputs, strict=True))
        hidden = given["hidden"]
        add_to(hidden, _attention(_norm(hidden, given["attention_norm"], config), given, config, shard, is_prefill))
        add_to(hidden, _mlp(_norm(hidden, given["mlp_norm"], config), given))

    return atb_py.graph(layer, name="PrefillLayer" if is_prefill else "DecodeLayer", inputs=names)


def embedding_graph() -> Graph:
    """Return the graph that looks up each token's embedding and each position's cos and sin."""

    def embed(*inputs: TracedTensor) -> Any:
        ids, positions, embedding, cos, sin = inputs
        return _call("Gather", embedding, ids), _call("Gather", cos, positions), _call("Gather", sin, positions)

    return atb_py.graph(embed, name="Embedding", inputs=["ids", "positions", "embedding", "cos", "sin"])


def head_graph(config: Config) -> Graph:
    """Return the graph that adds some rows' logits to ``logits``. Only so does Linear give float32 results."""

    def head(*inputs: TracedTensor) -> None:
        hidden, rows, gamma, weight, logits = inputs
        normed = _norm(_call("Gather", hidden, rows), gamma, config)
        _call("Linear", normed, weight, logits, out=logits, hasBias=False, enAccum=True)

    return atb_py.graph(head, name="Head", inputs=["hidden", "rows", "gamma", "weight", "logits"])
