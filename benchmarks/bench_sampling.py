"""The operators that reduce, rank and sample, each against the same work in PyTorch."""

from typing import Any

import harness
from torch_cases import compare, halves, int32, pytorch

VOCABULARY = 49152


@harness.benchmark("Sort, top 1 of [1,49152] in bfloat16", goal=1)
def greedy() -> harness.Comparison:
    logits = pytorch().randn(1, VOCABULARY).bfloat16()
    return compare("Sort", {"num": [1]}, [logits], lambda _: logits.argmax(-1))


@harness.benchmark("Sort, top k", goal=1)
def top_k() -> list[harness.Result]:
    def one(rows: int, length: int, k: int) -> harness.Comparison:
        x = pytorch().randn(rows, length).half()
        return compare("Sort", {"num": [k]}, [x], lambda _: x.topk(k), f"Sort, top {k} of [{rows},{length}]")

    return [one(1, VOCABULARY, 50), one(1, VOCABULARY, VOCABULARY), one(4096, 256, 8), one(4096, 8, 2)]


@harness.benchmark("TopkToppSampling", goal=1)
def sampling() -> list[harness.Result]:
    torch = pytorch()

    def one(rows: int, k: int) -> harness.Comparison:
        probs, draws = (4 * torch.randn(rows, VOCABULARY)).softmax(-1).bfloat16(), torch.rand(rows, 1)
        topp = torch.full((rows, 1), 0.9).bfloat16()

        def peer(_: Any) -> Any:
            values, indices = probs.topk(k)
            sums = values.cumsum(-1)
            kept = (sums < topp).sum(-1, keepdim=True).clamp(min=1)
            position = (sums <= draws * sums.gather(1, kept - 1)).sum(-1, keepdim=True)
            return indices.gather(1, position), values.gather(1, position)

        inputs, label = [probs, int32([[k - 1]] * rows), topp, draws], f"TopkToppSampling [{rows},49152], k={k}, p=0.9"
        return compare("TopkToppSampling", {"topkToppSamplingType": 3, "logProbsSize": 1}, inputs, peer, label)

    return [one(1, 50), one(32, 50), one(1, VOCABULARY)]


@harness.benchmark("Multinomial, 4 from [32,49152]", goal=1)
def multinomial() -> harness.Comparison:
    probs, draws = pytorch().randn(32, VOCABULARY).softmax(-1).half(), pytorch().rand(32, 4).half()
    return compare("Multinomial", {"numSamples": 4}, [probs], lambda _: pytorch().searchsorted(probs.cumsum(1), draws))


@harness.benchmark("Reduce", goal=1)
def reduce() -> list[harness.Result]:
    torch = pytorch()
    x = halves(2048, 4096)

    def one(kind: str, values: Any, axis: int) -> harness.Comparison:
        peer, label = {"SUM": torch.sum, "MAX": torch.amax}[kind], f"Reduce {kind} {list(values.shape)}, axis {axis}"
        param = {"reduceType": f"REDUCE_{kind}", "axis": [axis]}
        return compare("Reduce", param, [values], lambda out: peer(values, axis, out=out), f"{label}, {values.dtype}")

    cases = [("SUM", x, 1), ("SUM", x, 0), ("SUM", x.view(256, 8, 4096), 1), ("MAX", x.bfloat16(), 1)]
    return [one(*case) for case in [*cases, ("MAX", x.int(), 0)]]


@harness.benchmark("Cumsum", goal=1)
def cumsum() -> list[harness.Result]:
    x = halves(512, 4096)

    def one(axis: int) -> harness.Comparison:
        label = f"Cumsum [512,4096], axis {axis}"
        return compare("Cumsum", {"axes": [axis]}, [x], lambda out: pytorch().cumsum(x, axis, out=out), label)

    return [one(1), one(0)]


if __name__ == "__main__":
    harness.main()
