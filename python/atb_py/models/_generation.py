"""The loop that extends a batch of prompts."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate

import numpy as np

from atb_py import Operation
from atb_py.models._decoder import Decoder, Network, Piece, chunks_of
from atb_py.models._sampling import Sampler


def generate(
    network: Network,
    prompts: Sequence[Sequence[int]],
    limits: Sequence[int],
    sampler: Sampler,
    stop_ids: Collection[int],
) -> Iterator[tuple[int, int]]:
    """Yield (sequence, new id). A sequence leaves the batch when it ends."""
    capacities = [len(prompt) + limit - 1 for prompt, limit in zip(prompts, limits, strict=True)]
    decoder, shard = Decoder(network, capacities), network.shard
    # Ranks must go on with the same tokens, whatever their seeds and processors.
    agree = Operation("BroadcastOperation", {"rank": shard.rank, "rankSize": shard.ranks}) if shard.ranks > 1 else None

    def choose(pieces: Sequence[Piece]) -> list[Piece]:
        ends = accumulate(len(piece.ids) for piece in pieces)
        last = {
            end - 1: piece
            for end, piece in zip(ends, pieces, strict=True)
            if piece.stop >= len(prompts[piece.sequence])
        }
        logits = decoder.feed(pieces, list(last))
        if logits is None:
            return []
        ids = sampler(logits)
        if agree is not None:
            agree(shared := np.array(ids, np.int32))
            ids = shared.tolist()
        return [Piece(piece.sequence, piece.stop, [id]) for piece, id in zip(last.values(), ids, strict=True)]

    new = [piece for chunk in chunks_of(prompts) for piece in choose(chunk)]
    while new:
        yield from ((piece.sequence, piece.ids[0]) for piece in new)
        unfinished = [
            piece for piece in new if piece.ids[0] not in stop_ids and piece.stop <= capacities[piece.sequence]
        ]
        new = choose(unfinished) if unfinished else []
