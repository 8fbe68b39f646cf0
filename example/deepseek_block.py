"""One decoding step of a DeepSeek-style block as a single ATB graph, checked against PyTorch on random weights.

The block is latent attention (MLA) over a paged cache, with int8 projections, and then a mixture of routed experts
beside a shared one. The reference attends in the textbook way, with each head's keys and values spelt out.
"""

import time
from types import SimpleNamespace
from typing import Any

import torch
from torch.nn.functional import linear, rms_norm, silu

import atb_py
from atb_py import functional as F
from atb_py.params import MlaPreprocessParam, MultiLatentAttentionParam

BATCH, HIDDEN, HEADS, BLOCK = 128, 2048, 8, 128  # Each sequence owns one block of the cache.
LATENT, QUERY_RANK, NOPE, ROPE, VALUE = 512, 1536, 128, 64, 128  # ATB fixes all but the last.
EXPERTS, GROUPS, KEPT_GROUPS, TOP_K, INNER, ROUTED_SCALE = 128, 8, 4, 4, 64, 2.5
EPSILON, ATTENTION_SCALE = 1e-6, (NOPE + ROPE) ** -0.5


def matrix(*shape: int) -> torch.Tensor:
    return (torch.randn(shape) / shape[-1] ** 0.5).half()


def gamma(size: int) -> torch.Tensor:
    return (torch.rand(size) + 0.5).half()


def int8_projection(columns: int, depth: int) -> SimpleNamespace:
    """A norm, quantisation in steps of ``step``, and an int8 weight whose sums are multiplied by ``scale``."""
    weight = torch.randint(-127, 128, (columns, depth), dtype=torch.int8)
    step = torch.tensor([1 / 32]).half()
    scale = (torch.rand(columns) + 0.5) * step / (73 * depth**0.5)
    return SimpleNamespace(gamma=gamma(depth), step=step, weight=weight, scale=scale)


def random_weights() -> SimpleNamespace:
    return SimpleNamespace(
        down=int8_projection(LATENT + ROPE + QUERY_RANK, HIDDEN),
        query=int8_projection(HEADS * (NOPE + ROPE), QUERY_RANK),
        latent_gamma=gamma(LATENT),
        key=matrix(HEADS, NOPE, LATENT),
        value=matrix(HEADS, VALUE, LATENT),
        output=matrix(HIDDEN, HEADS * VALUE),
        experts_gamma=gamma(HIDDEN),
        router=matrix(EXPERTS, HIDDEN),
        router_bias=(torch.rand(EXPERTS) / 10).half(),
        experts_up=matrix(EXPERTS, 2 * INNER, HIDDEN),
        experts_down=matrix(EXPERTS, HIDDEN, INNER),
        shared_up=matrix(2 * INNER, HIDDEN),
        shared_down=matrix(HIDDEN, INNER),
    )


def build_block(w: SimpleNamespace) -> atb_py.Graph:
    """Trace the block. The weights become the graph's constants."""
    preprocess = atb_py.Operation(MlaPreprocessParam(cacheMode="KROPE_CTKV", epsilon=EPSILON))
    attend = atb_py.Operation(
        MultiLatentAttentionParam(headNum=HEADS, kvHeadNum=1, qkScale=ATTENTION_SCALE, cacheMode="KROPE_CTKV")
    )

    def projection_inputs(p: SimpleNamespace) -> list[Any]:
        beta, offset = torch.zeros_like(p.gamma), torch.zeros(1, dtype=torch.int8)
        scale_bits, bias = p.scale.view(torch.int32).long(), torch.zeros(len(p.scale), dtype=torch.int32)
        return [p.gamma, beta, p.step, offset, F.to_nz(p.weight), scale_bits, bias]

    projections = projection_inputs(w.down) + projection_inputs(w.query)
    choices = torch.arange(BATCH * TOP_K, dtype=torch.int32)

    @atb_py.graph
    def deepseek_block(
        x: Any, cos: Any, sin: Any, latents: Any, rope_keys: Any, slots: Any, blocks: Any, lengths: Any
    ) -> tuple[Any, Any]:
        # The keys' weight is applied to the query, and the values' to the result, so attention reads only the cache.
        query, latents, rope_query, rope_keys = preprocess(
            x, *projections, w.latent_gamma, cos, sin, w.key, latents, rope_keys, slots, None, None
        )
        values = F.linear_per_head(attend(query, rope_query, latents, rope_keys, blocks, lengths), w.value)
        attention = F.linear(values.reshape(BATCH, HEADS * VALUE), w.output)
        hidden, x = F.add_rms_norm(attention, x, w.experts_gamma, EPSILON)

        shares, experts = F.choose_experts(
            F.linear(hidden, w.router),
            w.router_bias,
            TOP_K,
            groups=GROUPS,
            kept_groups=KEPT_GROUPS,
            summed_per_group=2,
            scale=ROUTED_SCALE,
        )
        tokens, counts, order = F.sort_by_expert(experts.reshape(-1), choices, TOP_K, EXPERTS)
        inner = F.swiglu(F.experts_up(hidden, w.experts_up, counts, tokens, TOP_K))
        inner = F.multiply(inner, F.take(F.cast(shares, "float16").reshape(-1, 1), order))
        routed = F.experts_down(inner, w.experts_down, counts, tokens, TOP_K)
        shared = F.linear(F.swiglu(F.linear(hidden, w.shared_up)), w.shared_down)
        return F.add(x, F.add(routed, shared)), experts

    return deepseek_block


def normalise(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return rms_norm(x, weight.shape, weight.float(), EPSILON)


def reference_attention(w: SimpleNamespace, step: SimpleNamespace) -> torch.Tensor:
    def project(x: torch.Tensor, p: SimpleNamespace) -> torch.Tensor:
        quantised = (normalise(x, p.gamma) / p.step.float()).round().clamp(-128, 127)
        return (linear(quantised, p.weight.float()) * p.scale).half().float()

    def rotate(x: torch.Tensor) -> torch.Tensor:
        first, second = x.chunk(2, -1)
        return x * step.cos[:, None] + torch.cat([-second, first], -1) * step.sin[:, None]

    latent, rope_key, query = project(step.x.float(), w.down).split([LATENT, ROPE, QUERY_RANK], -1)
    latent, rope_key = normalise(latent, w.latent_gamma), rotate(rope_key[:, None])
    query = project(query, w.query).view(BATCH, HEADS, NOPE + ROPE)
    query = torch.cat([query[..., :NOPE], rotate(query[..., NOPE:])], -1)
    key_weight, value_weight, results = w.key.float(), w.value.float(), []
    for i, length in enumerate(step.lengths.tolist()):
        latents = torch.cat([step.latents[i, : length - 1, 0].float(), latent[i, None]])
        rope_keys = torch.cat([step.rope_keys[i, : length - 1, 0].float(), rope_key[i]])
        keys = torch.cat([latents @ key_weight.mT, rope_keys.expand(HEADS, -1, -1)], -1)
        results.append((query[i, :, None] @ keys.mT * ATTENTION_SCALE).softmax(-1) @ (latents @ value_weight.mT))
    return linear(torch.stack(results).flatten(1), w.output.float())


def reference_block(w: SimpleNamespace, step: SimpleNamespace) -> tuple[torch.Tensor, torch.Tensor]:
    def feed_forward(x: torch.Tensor, up: torch.Tensor, down: torch.Tensor) -> torch.Tensor:
        gate, value = linear(x, up.float()).chunk(2, -1)
        return linear(silu(gate) * value, down.float())

    x = step.x + reference_attention(w, step)
    hidden = normalise(x, w.experts_gamma)
    affinities = linear(hidden, w.router.float()).sigmoid()
    scores = (affinities + w.router_bias).view(BATCH, GROUPS, -1)
    best_groups = scores.topk(2).values.sum(-1).topk(KEPT_GROUPS).indices
    kept = torch.zeros(BATCH, GROUPS).scatter(1, best_groups, 1)
    experts = (scores * kept[..., None]).flatten(1).topk(TOP_K).indices
    shares = affinities.gather(1, experts)
    shares *= ROUTED_SCALE / shares.sum(-1, keepdim=True)
    y = x + feed_forward(hidden, w.shared_up, w.shared_down)
    for expert in experts.unique():
        tokens, ranks = torch.where(experts == expert)
        result = feed_forward(hidden[tokens], w.experts_up[expert], w.experts_down[expert])
        y[tokens] += shares[tokens, ranks, None] * result
    return y, experts


def random_step() -> SimpleNamespace:
    """The newest token of each sequence, and a cache that holds those before it. The fields are the graph's inputs."""
    lengths = torch.randint(1, 41, (BATCH,), dtype=torch.int32)
    angles = ((lengths[:, None] - 1) * 10000 ** -(torch.arange(0, ROPE, 2) / ROPE)).repeat(1, 2)
    blocks = torch.arange(BATCH, dtype=torch.int32)
    return SimpleNamespace(
        x=torch.randn(BATCH, HIDDEN).half(),
        cos=angles.cos().half(),
        sin=angles.sin().half(),
        latents=torch.randn(BATCH, BLOCK, 1, LATENT).half(),
        rope_keys=torch.randn(BATCH, BLOCK, 1, ROPE).half(),
        slots=blocks * BLOCK + lengths - 1,
        blocks=blocks[:, None],
        lengths=lengths,
    )


def main() -> None:
    torch.manual_seed(0)
    weights, step = random_weights(), random_step()
    expected, expected_experts = reference_block(weights, step)
    block = build_block(weights)
    y, experts = block(*vars(step).values())

    # Where two experts score almost alike, float16 may prefer the other one.
    agrees = (experts.sort().values == expected_experts.sort().values).all(-1)
    error = (y - expected)[agrees].abs().max() / expected.std()
    print(f"{block!r}\n{agrees.sum()} of {BATCH} tokens went to the same experts as in PyTorch's float32.")
    print(f"Their largest error is {error:.2%} of the output's deviation.")
    assert agrees.sum() > 0.9 * BATCH
    assert error < 0.03

    start = time.perf_counter()
    block(*vars(step).values())
    print(f"A step of {BATCH} sequences takes {(time.perf_counter() - start) * 1e3:.1f} ms.")


if __name__ == "__main__":
    main()
