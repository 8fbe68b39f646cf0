"""A rank's weights on the device, with the projections that share an input joined."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from atb_py import Tensor
from atb_py.models._checkpoint import Checkpoint
from atb_py.models._config import Config
from atb_py.models._settings import CheckpointError
from atb_py.models._shard import Shard

if TYPE_CHECKING:
    from numpy.typing import NDArray

_EMBEDDING, _HEAD = "model.embed_tokens.weight", "lm_head.weight"
_COMPARED_ROWS = 1024  # At a time, so that comparing two large weights takes little memory.


class Weights(NamedTuple):
    embedding: Tensor
    head: Tensor
    final_norm: Tensor
    layers: list[dict[str, Tensor]]  # All with the same keys.


class _Split(NamedTuple):
    """A dimension, and this rank's part of it."""

    size: int
    part: slice


def _split(count: int, part: range, width: int = 1) -> _Split:
    return _Split(count * width, slice(part.start * width, part.stop * width))


class _Loader:
    def __init__(self, checkpoint: Checkpoint, config: Config, shard: Shard, dtype: str) -> None:
        self.checkpoint, self.config, self.shard, self.dtype = checkpoint, config, shard, dtype

    def read(self, name: str, shape: tuple[int, ...], *part: slice) -> NDArray[Any]:
        try:
            with np.errstate(over="raise"):
                return self.checkpoint.read(name, shape, *part).astype(self.dtype, copy=False)
        except FloatingPointError:
            raise CheckpointError(f"{name} has values too large for {self.dtype}; use bfloat16") from None

    def whole(self, name: str, *shape: int) -> Tensor:
        return Tensor(self.read(name, shape))

    def ends(self) -> tuple[Tensor, Tensor]:
        """The embedding and the head. Tied ones stand in for each other, but two that differ are both used."""
        shape = self.config.vocabulary, self.config.hidden_size
        stored = [name for name in (_EMBEDDING, _HEAD) if name in self.checkpoint.files]
        if self.config.tied_embeddings and (len(stored) == 1 or self._ends_are_equal(shape)):
            shared = self.whole(stored[0], *shape)
            return shared, shared
        return self.whole(_EMBEDDING, *shape), self.whole(_HEAD, *shape)

    def _ends_are_equal(self, shape: tuple[int, int]) -> bool:
        parts = (slice(row, min(row + _COMPARED_ROWS, shape[0])) for row in range(0, shape[0], _COMPARED_ROWS))
        return all(
            self.read(_EMBEDDING, shape, part).tobytes() == self.read(_HEAD, shape, part).tobytes() for part in parts
        )

    def expanding(self, key: str, rows: dict[str, _Split], has_bias: bool) -> dict[str, Tensor]:
        """Projections from the hidden state, of whose outputs each rank computes some."""
        kinds = {key: ("weight", (self.config.hidden_size,))} | ({f"{key}_bias": ("bias", ())} if has_bias else {})
        return {
            key: Tensor(
                np.concatenate(
                    [self.read(f"{name}.{kind}", (size, *rest), part) for name, (size, part) in rows.items()]
                )
            )
            for key, (kind, rest) in kinds.items()
        }

    def contracting(self, key: str, name: str, columns: _Split, has_bias: bool) -> dict[str, Tensor]:
        """A projection back to the hidden state. The ranks' results are summed, so only one adds the bias."""
        hidden = self.config.hidden_size
        weights = {key: Tensor(self.read(f"{name}.weight", (hidden, columns.size), slice(None), columns.part))}
        if has_bias and self.shard.rank == 0:
            weights[f"{key}_bias"] = self.whole(f"{name}.bias", hidden)
        return weights

    def layer(self, index: int) -> dict[str, Tensor]:
        config, shard, layer = self.config, self.shard, f"model.layers.{index}"
        attention, mlp = f"{layer}.self_attn", f"{layer}.mlp"
        query = _split(config.heads, shard.heads, config.head_size)
        kv = _split(config.kv_heads, shard.kv_heads, config.head_size)
        inner = _split(config.mlp_size, shard.mlp)
        qkv = {f"{attention}.q_proj": query, f"{attention}.k_proj": kv, f"{attention}.v_proj": kv}
        head_norms = ("q_norm", "k_norm") if config.head_norms else ()
        return {
            "attention_norm": self.whole(f"{layer}.input_layernorm.weight", config.hidden_size),
            **self.expanding("qkv", qkv, config.qkv_bias),
            **{name: self.whole(f"{attention}.{name}.weight", config.head_size) for name in head_norms},
            **self.contracting("output", f"{attention}.o_proj", query, config.output_bias),
            "mlp_norm": self.whole(f"{layer}.post_attention_layernorm.weight", config.hidden_size),
            **self.expanding("gate_up", {f"{mlp}.gate_proj": inner, f"{mlp}.up_proj": inner}, config.mlp_bias),
            **self.contracting("down", f"{mlp}.down_proj", inner, config.mlp_bias),
        }


def load_weights(checkpoint: Checkpoint, config: Config, shard: Shard, dtype: str) -> Weights:
    loader = _Loader(checkpoint, config, shard, dtype)
    # The largest weights come first, so that their passing copies do not add to the peak.
    embedding, head = loader.ends()
    final_norm = loader.whole("model.norm.weight", config.hidden_size)
    return Weights(embedding, head, final_norm, [loader.layer(index) for index in range(config.layers)])
