"""Feeding tokens through the network, over a paged key/value cache."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from atb_py import Tensor, TensorDesc
from atb_py.models._checkpoint import Checkpoint
from atb_py.models._config import Config
from atb_py.models._graphs import embedding_graph, head_graph, layer_graph
from atb_py.models._rope import Rotation
from atb_py.models._shard import Shard
from atb_py.models._weights import load_weights

# SelfAttention needs this block size, and a prompt's earlier part to fill whole blocks.
BLOCK_SIZE = 128
# Prompts are fed this many tokens at a time, which bounds the workspace.
CHUNK_SIZE = 4 * BLOCK_SIZE


class Piece(NamedTuple):
    """Tokens that continue one sequence of the batch."""

    sequence: int
    start: int
    ids: Sequence[int]

    @property
    def stop(self) -> int:
        return self.start + len(self.ids)


def chunks_of(prompts: Sequence[Sequence[int]]) -> Iterator[list[Piece]]:
    """Cut long prompts and pack short ones, in order."""
    chunk: list[Piece] = []
    size = 0
    for sequence, ids in enumerate(prompts):
        for start in range(0, len(ids), CHUNK_SIZE):
            piece = Piece(sequence, start, ids[start : start + CHUNK_SIZE])
            if size + len(piece.ids) > CHUNK_SIZE:
                yield chunk
                chunk, size = [], 0
            chunk.append(piece)
            size += len(piece.ids)
    yield chunk


def _indices(values: Sequence[int]) -> Tensor:
    return Tensor(np.array(values, np.int32))


class Network:
    """The weights and graphs. Nothing here changes after loading, so threads may share it."""

    def __init__(self, checkpoint: Checkpoint, config: Config, shard: Shard, dtype: str) -> None:
        self.config, self.shard, self.dtype = config, shard, dtype
        self.rotation = Rotation(config)
        self.weights = load_weights(checkpoint, config, shard, dtype)
        names = list(self.weights.layers[0])
        self.embed = embedding_graph()
        self.prefill_layer = layer_graph(config, shard, names, is_prefill=True)
        self.decode_layer = layer_graph(config, shard, names, is_prefill=False)
        self.head = head_graph(config)


class Decoder:
    """The cache of one batch, in which sequence i may grow to ``capacities[i]`` tokens."""

    def __init__(self, network: Network, capacities: Sequence[int]) -> None:
        self._network = network
        blocks = np.array([-(-capacity // BLOCK_SIZE) for capacity in capacities])
        self._first_blocks = [0, *accumulate(blocks.tolist())]
        tables = np.minimum(np.arange(blocks.max()), blocks[:, None] - 1) + np.array(self._first_blocks[:-1])[:, None]
        self._all_tables = tables.astype(np.int32)
        self._tables_for: tuple[list[int], Tensor] | None = None

        shape = self._first_blocks[-1], BLOCK_SIZE, len(network.shard.kv_heads), network.config.head_size
        cache = TensorDesc(shape, network.dtype)
        self._layers = [(Tensor.zeros(cache), Tensor.zeros(cache), *layer.values()) for layer in network.weights.layers]
        # Rope takes float32 tables only with float16.
        table_dtype = "float32" if network.dtype == "float16" else network.dtype
        self._rope = [Tensor(table, dtype=table_dtype) for table in network.rotation.tables(max(capacities))]

    def _block_tables(self, sequences: list[int]) -> Tensor:
        if self._tables_for is None or self._tables_for[0] != sequences:
            self._tables_for = sequences, Tensor(self._all_tables[sequences])
        return self._tables_for[1]

    def feed(self, pieces: Sequence[Piece], rows: Sequence[int]) -> Tensor | None:
        """Cache the pieces, at most one for each sequence, and return the logits that follow the given rows of them."""
        network, weights = self._network, self._network.weights
        ids = [id for piece in pieces for id in piece.ids]
        positions = [position for piece in pieces for position in range(piece.start, piece.stop)]
        slots = [
            self._first_blocks[piece.sequence] * BLOCK_SIZE + position
            for piece in pieces
            for position in range(piece.start, piece.stop)
        ]
        hidden, cos, sin = network.embed(_indices(ids), _indices(positions), weights.embedding, *self._rope)
        step = (
            hidden,
            cos,
            sin,
            _indices(slots),
            self._block_tables([piece.sequence for piece in pieces]),
            np.array([len(piece.ids) for piece in pieces], np.int32),
            np.array([piece.stop for piece in pieces], np.int32),
        )
        layer = network.decode_layer if len(ids) == len(pieces) else network.prefill_layer
        for tensors in self._layers:
            layer(*step, *tensors)
        if not rows:
            return None
        logits = Tensor.zeros(TensorDesc((len(rows), network.config.vocabulary), "float32"))
        network.head(hidden, _indices(rows), weights.final_norm, weights.head, logits)
        return logits
