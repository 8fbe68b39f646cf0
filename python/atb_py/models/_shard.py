"""The part of each layer that one rank computes."""

from __future__ import annotations

from typing import NamedTuple

from atb_py.models._config import Config

_MLP_GRANULE = 16


class Shard(NamedTuple):
    rank: int
    ranks: int
    heads: range
    kv_heads: range
    mlp: range


def _share(count: int, part: int, parts: int) -> range:
    return range(count * part // parts, count * (part + 1) // parts)


def shard_of(config: Config, rank: int, ranks: int) -> Shard:
    """Ranks take whole key/value heads. Where there are too few, several ranks hold one and divide its query heads."""
    granules = -(-config.mlp_size // _MLP_GRANULE)
    if ranks > min(config.heads, granules):
        raise ValueError(f"this model divides among at most {min(config.heads, granules)} ranks, but there are {ranks}")
    group = config.heads // config.kv_heads
    if ranks <= config.kv_heads:
        kv_heads = _share(config.kv_heads, rank, ranks)
        heads = range(kv_heads.start * group, kv_heads.stop * group)
    else:
        holders = [_share(ranks, head, config.kv_heads) for head in range(config.kv_heads)]
        head = next(head for head, peers in enumerate(holders) if rank in peers)
        within = _share(group, holders[head].index(rank), len(holders[head]))
        kv_heads, heads = range(head, head + 1), range(head * group + within.start, head * group + within.stop)
    mlp = _share(granules, rank, ranks)
    return Shard(
        rank, ranks, heads, kv_heads, range(mlp.start * _MLP_GRANULE, min(mlp.stop * _MLP_GRANULE, config.mlp_size))
    )
