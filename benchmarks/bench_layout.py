"""The operators that move, index and rotate, each against the same work in PyTorch.

Both sides write into a buffer that exists, where PyTorch has a way to.
"""

from typing import Any

import harness
from torch_cases import compare, halves, int32, pytorch


@harness.benchmark("Split [2048,6144] in three", goal=1)
def split() -> harness.Comparison:
    x, sizes = halves(2048, 6144), [4096, 1024, 1024]
    param = {"splitDim": 1, "splitNum": 3, "splitSizes": sizes}
    return compare("Split", param, [x], lambda out: pytorch().split_with_sizes_copy(x, sizes, 1, out=out))


@harness.benchmark("Concat [2048,16,128] and [2048,16,64]", goal=1)
def concat() -> harness.Comparison:
    parts = [halves(2048, 16, 128), halves(2048, 16, 64)]
    return compare("Concat", {"concatDim": -1}, parts, lambda out: pytorch().cat(parts, -1, out=out))


@harness.benchmark("Slice [2048,32,64] of [2048,32,192]", goal=1)
def box() -> harness.Comparison:
    x, param = halves(2048, 32, 192), {"offsets": [0, 0, 128], "size": [-1, -1, 64]}
    return compare("Slice", param, [x], lambda out: out.copy_(x[..., 128:]))


@harness.benchmark("Transpose [2048,4096]", goal=1)
def transpose() -> harness.Comparison:
    x = halves(2048, 4096)
    return compare("Transpose", {"perm": [1, 0]}, [x], lambda out: out.copy_(x.T))


@harness.benchmark("Transpose [2048,32,128] to heads first", goal=1)
def heads_first() -> harness.Comparison:
    x = halves(2048, 32, 128)
    return compare("Transpose", {"perm": [1, 0, 2]}, [x], lambda out: out.copy_(x.transpose(0, 1)))


@harness.benchmark("AsStrided [2048,1024], every other element", goal=1)
def as_strided() -> harness.Comparison:
    x, param = halves(2048, 4096), {"size": [2048, 1024], "stride": [4096, 2], "offset": [1]}
    return compare("AsStrided", param, [x], lambda out: out.copy_(x[:, 1:2048:2]))


@harness.benchmark("Repeat [2048,8,1,128] four times", goal=1)
def repeat() -> harness.Comparison:
    x = halves(2048, 8, 1, 128)
    return compare("Repeat", {"multiples": [1, 1, 4, 1]}, [x], lambda out: out.copy_(x))


@harness.benchmark("SetValue [32,512,128] in [32,2048,128]", goal=1)
def set_value() -> harness.Comparison:
    target, source = halves(32, 2048, 128), halves(32, 512, 128)
    param = {"starts": [0, 100, 0], "ends": [32, 612, 128], "strides": [1, 1, 1]}
    return compare("SetValue", param, [target, source], lambda _: target[:, 100:612].copy_(source))


@harness.benchmark("Gather 2048 rows of [49152,576]", goal=1)
def gather() -> harness.Comparison:
    table, rows = halves(49152, 576), pytorch().randint(49152, (2048,))
    return compare("Gather", {}, [table, rows], lambda out: pytorch().index_select(table, 0, rows, out=out))


@harness.benchmark("Gather 1024 columns of [2048,4096]", goal=1)
def gather_columns() -> harness.Comparison:
    x, columns = halves(2048, 4096), pytorch().randint(4096, (1024,))
    return compare("Gather", {"axis": 1}, [x, columns], lambda out: pytorch().index_select(x, 1, columns, out=out))


@harness.benchmark("IndexAdd 2048 rows into [512,4096]", goal=1)
def index_add() -> harness.Comparison:
    var, rows, updates = halves(512, 4096), pytorch().randint(512, (2048,)), halves(2048, 4096)
    inputs = [var, rows.int(), updates, halves(1).fill_(2**-10)]
    return compare("IndexAdd", {"indexType": 1}, inputs, lambda _: var.index_add_(0, rows, updates, alpha=2**-10))


@harness.benchmark("ScatterElementsV2 [256,2048] into [256,8192]", goal=1)
def scatter() -> list[harness.Result]:
    x, at, updates = halves(256, 8192), pytorch().randint(8192, (256, 2048)), halves(256, 2048) / 1000
    adding = compare(
        "ScatterElementsV2",
        {"reduction": 1},
        [x, at, updates],
        lambda _: x.scatter_add_(1, at, updates),
        "ScatterElementsV2, adding",
    )
    return [compare("ScatterElementsV2", {}, [x, at, updates], lambda _: x.scatter_(1, at, updates)), adding]


@harness.benchmark("Onehot [8192] of depth 256", goal=1)
def onehot() -> harness.Comparison:
    x, one = pytorch().randint(256, (8192,)), pytorch().tensor([1])
    return compare(
        "Onehot", {"axis": -1, "depth": 256}, [x, one, one - 1], lambda y: y.zero_().scatter_(1, x[:, None], 1)
    )


@harness.benchmark("Nonzero [512,2048], half of them", goal=1)
def nonzero() -> harness.Comparison:
    x = pytorch().randint(2, (512, 2048))
    return compare("Nonzero", {}, [x], lambda _: pytorch().nonzero_static(x, size=x.numel(), fill_value=0))


@harness.benchmark("Pad and Unpad, 64 sequences of up to 512", goal=1)
def pad_and_unpad() -> list[harness.Result]:
    torch = pytorch()
    lengths, ids = torch.randint(1, 513, (64, 1), dtype=torch.int32), torch.randint(49152, (64, 512))
    x, gaps = halves(int(lengths.sum()), 1024), (512 - lengths).cumsum(0).int()

    def unpad(out: Any) -> None:
        valid = torch.arange(512) < lengths
        out[1][0], out[1][1:] = 0, gaps[:-1]
        out[0].zero_()[0, : len(x)] = ids[valid]
        out[2].zero_()[0, : len(x)] = out[1].expand(64, 512)[valid]

    inputs = [x, torch.zeros(1, len(x), dtype=torch.int32), lengths, ids]
    return [
        compare(
            "Pad",
            {},
            inputs,
            lambda out: torch.index_select(x, 0, lengths.view(-1).cumsum(0) - 1, out=out),
            "Pad, 64 sequences of width 1024",
        ),
        compare("Unpad", {}, [ids, gaps, torch.tensor([[len(x)]]), lengths], unpad, "Unpad [64,512]"),
    ]


LENGTHS = [512, 100, 333, 47, 256, 480, 1, 319]


@harness.benchmark("PadWithHiddenState [2048,2048] to [8,512,2048]", goal=1)
def pad_hidden() -> harness.Comparison:
    x = halves(2048, 2048)

    def peer(out: Any) -> None:
        for padded, rows in zip(out, x.split(LENGTHS), strict=True):
            padded[: len(rows)], padded[len(rows) :] = rows, 0

    return compare("PadWithHiddenState", {"qSeqLen": LENGTHS, "maxSeqLen": 512}, [x], peer)


@harness.benchmark("UnpadWithHiddenState [8,512,2048] to [2048,2048]", goal=1)
def unpad_hidden() -> harness.Comparison:
    x = halves(8, 512, 2048)

    def peer(out: Any) -> None:
        pytorch().cat([rows[:length] for rows, length in zip(x, LENGTHS, strict=True)], out=out)

    return compare("UnpadWithHiddenState", {"qSeqLen": LENGTHS, "maxSeqLen": 512}, [x], peer)


@harness.benchmark("GenAttentionMask [8,1,512,512] for 8 heads", goal=1)
def attention_mask() -> harness.Comparison:
    masks = halves(8, 1, 512, 512)

    def peer(out: Any) -> None:
        for part, mask, n in zip(out.split([8 * n * n for n in LENGTHS]), masks, LENGTHS, strict=True):
            part.view(8, n, n).copy_(mask[:, :n, :n])

    return compare("GenAttentionMask", {"headNum": 8, "seqLen": LENGTHS}, [masks], peer)


def rotate(x: Any, cos: Any, sin: Any) -> Any:
    heads = x.view(len(x), -1, cos.shape[1])
    first, second = heads.chunk(2, -1)
    return heads * cos[:, None] + pytorch().cat([-second, first], -1) * sin[:, None]


@harness.benchmark("Rope, 2048 tokens of 32 + 8 heads of 128", goal=1)
def rope() -> list[harness.Result]:
    def one(dtype: Any, label: str | None = None) -> harness.Comparison:
        query, key, cos, sin = (halves(2048, width).to(dtype) for width in (4096, 1024, 128, 128))
        inputs = [query, key, cos, sin, int32([2048])]
        return compare("Rope", {"rotaryCoeff": 2}, inputs, lambda _: [rotate(x, cos, sin) for x in (query, key)], label)

    return [one(pytorch().float16), one(pytorch().bfloat16, "Rope, in bfloat16")]


@harness.benchmark("RopeQConcat [512,32,64] and [512,32,512]", goal=1)
def rope_q_concat() -> harness.Comparison:
    q, cos, sin, rest = halves(512, 2048), halves(512, 64), halves(512, 64), halves(512, 32, 512)
    return compare(
        "RopeQConcat", {}, [q, cos, sin, rest], lambda y: pytorch().cat([rotate(q, cos, sin), rest], -1, out=y)
    )


@harness.benchmark("RopeGrad [2048,2048]", goal=1)
def rope_grad() -> harness.Comparison:
    torch = pytorch()
    *gradients, cos, sin = halves(2048, 2048), halves(2048, 2048), halves(512, 128), halves(512, 128)
    positions = torch.cat([torch.arange(length) for length in LENGTHS])

    def peer(out: Any) -> None:
        factor = (cos + torch.cat([sin[:, 64:], -sin[:, :64]], 1))[positions, None]
        for gradient, result in zip(gradients, out, strict=True):
            torch.mul(gradient.view(2048, -1, 128), factor, out=result.view(2048, -1, 128))

    return compare("RopeGrad", {"qSeqLen": LENGTHS}, [*gradients, cos, sin], peer)


@harness.benchmark("DynamicNTK [8192,128]", goal=1)
def dynamic_ntk() -> harness.Comparison:
    positions, frequencies = int32(range(8192)), 10000 ** -pytorch().rand(4, 64)

    def peer(out: Any) -> None:
        angles = positions.view(4, -1, 1, 1) * frequencies.view(4, 1, 1, -1)
        out[0].view(4, -1, 2, 64).copy_(angles.sin())
        out[1].view(4, -1, 2, 64).copy_(angles.cos())

    return compare("DynamicNTK", {"outDataType": "float16"}, [positions, frequencies, int32([2048] * 4)], peer)


if __name__ == "__main__":
    harness.main()
