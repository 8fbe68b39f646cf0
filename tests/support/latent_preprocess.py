"""Inputs for MlaPreprocess, and its formulas in NumPy."""

from functools import cache

import numpy as np

import atb_py
from support import f16, f32, f64, i8, i32, i64
from support.matrices import nz_order, nz_tensor, packed_scales, random_matrix

NAME = "MlaPreprocessOperation"
HEADS, BLOCKS, BLOCK_SIZE = 3, 2, 128
PER_TENSOR, PER_TOKEN = "PER_TENSOR_QUANT_ASYMM", "PER_TOKEN_QUANT_SYMM"


@cache
def weight_of(rows, columns, dtype):
    values = random_matrix(np.random.default_rng(rows), (rows, columns), dtype)
    values = values if dtype == i8 else (values.astype(f32) / 20).astype(dtype)
    return values.astype(f32), nz_tensor(values)


def rms(x, epsilon):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon)


def int8(values):
    return np.clip(np.rint(values), -128, 127)


class Case:
    """Random inputs, and what they should give."""

    def __init__(self, dtype=f16, cache_mode="KROPE_CTKV", quant_mode=PER_TENSOR, tokens=5, hidden=7168, weights=i8):
        rng = np.random.default_rng(0)
        self.dtype, self.cache_mode, self.per_token = dtype, cache_mode, quant_mode == PER_TOKEN
        self.param = {"cacheMode": cache_mode, "quantMode": quant_mode, "epsilon": 0.5}
        self.epsilon = 1e-6 if (hidden, weights) == (7168, i8) else 0.5
        self.inputs, self.weights = {"input": random_matrix(rng, (tokens, hidden), dtype)}, []
        self.scales = [rng.uniform(1e-5, 2e-5, n).astype(f32) * (1 + 29 * self.per_token) for n in (2112, HEADS * 192)]
        for i, (name, k) in enumerate([("wdqkv", hidden), ("wuq", 1536)]):
            values, tensor = weight_of(len(self.scales[i]), k, weights)
            self.weights.append(values)
            static = not self.per_token
            self.inputs |= {
                f"gamma{i}": rng.uniform(0.5, 1.5, k).astype(dtype),
                f"beta{i}": rng.uniform(-0.2, 0.2, k).astype(dtype),
                f"quantScale{i}": np.array([0.03 + i / 200], dtype) if static else None,
                f"quantOffset{i}": np.array([3 - 8 * i], i8) if static else None,
                name: tensor,
                f"deScale{i}": packed_scales(self.scales[i], i64) if static and dtype == f16 else self.scales[i],
                f"bias{i}": rng.integers(-50_000, 50_000, len(values), i32) if static else None,
            }
        angles, quantises = rng.uniform(0, 6, (tokens, 64)), cache_mode == "INT8_NZCACHE"
        self.wuk = (rng.standard_normal((HEADS, 128, 512)) / 11).astype(dtype)
        widths = [576] if cache_mode == "KVCACHE" else [512, 64]
        self.before = [
            random_matrix(rng, (BLOCKS, BLOCK_SIZE, width), i8 if quantises and width == 512 else dtype)
            for width in widths
        ]
        caches = [nz_tensor(c) if "NZ" in cache_mode else c[:, :, None].copy() for c in self.before]
        slots = rng.permutation(BLOCKS * BLOCK_SIZE)[:tokens].astype(i32)
        slots[1:2] = -1
        scale_dtype = f16 if self.per_token else dtype
        self.inputs |= {
            "gamma2": rng.uniform(0.5, 1.5, 512).astype(dtype),
            "cos": np.cos(angles).astype(dtype),
            "sin": np.sin(angles).astype(dtype),
            "wuk": self.wuk,
            "kvCache": caches[0],
            "kvCacheRope": caches[1] if len(caches) > 1 else None,
            "slotmapping": slots,
            "ctkvScale": np.array([0.025], scale_dtype) if quantises else None,
            "qNopeScale": rng.uniform(15, 25, HEADS).astype(scale_dtype) if quantises else None,
        }

    def run(self, **changes):
        return atb_py.Operation(NAME, self.param)(*(self.inputs | changes).values())

    def value(self, name):
        return self.inputs[name].astype(f64)

    def rounded(self, x):
        return x.astype(self.dtype).astype(f64)

    def project(self, x, i):
        u, weight = rms(x, self.epsilon) * self.value(f"gamma{i}") + self.value(f"beta{i}"), self.weights[i].T
        if self.inputs["wuq"].dtype != "int8":
            return self.rounded(self.rounded(u).astype(f32) @ weight)
        if self.per_token:
            step = np.abs(self.rounded(u)).max(-1, keepdims=True) / 127
            return self.rounded((int8(self.rounded(u) / step).astype(f32) @ weight) * self.scales[i] * step)
        x8 = int8(u / self.value(f"quantScale{i}") + self.value(f"quantOffset{i}"))
        return self.rounded((x8.astype(f32) @ weight + self.value(f"bias{i}")) * self.scales[i])

    def rotate(self, x):
        turned = np.concatenate([-x[..., 32:], x[..., :32]], -1)
        return x * self.value("cos")[:, None] + turned * self.value("sin")[:, None]

    def expected(self):
        """Return the parts of the queries, and those of the cache entries."""
        down = self.project(self.value("input"), 0)
        latent, key = rms(down[:, :512], self.epsilon) * self.value("gamma2"), self.rotate(down[:, None, 512:576])[:, 0]
        heads = self.project(down[:, 576:], 1).reshape(-1, HEADS, 192)
        absorbed = np.einsum("thk,hkn->thn", heads[..., :128], self.wuk.astype(f64))
        rotated = self.rotate(heads[..., 128:])
        if self.cache_mode == "INT8_NZCACHE":
            absorbed = int8(absorbed * self.value("qNopeScale")[:, None])
            latent = int8(latent / self.value("ctkvScale"))
        if self.cache_mode == "KVCACHE":
            return [np.concatenate([absorbed, rotated], -1)], [np.concatenate([latent, key], -1)]
        return [absorbed, rotated], [latent, key]

    def check(self, outputs):
        queries, entries = self.expected()
        assert len(outputs) == 2 * len(queries)
        slots = self.inputs["slotmapping"]
        for query, entry, before, query_out, cache_out in zip(
            queries, entries, self.before, outputs[::2], outputs[1::2], strict=True
        ):
            self.assert_near(query_out, query)
            after = before.astype(f64).reshape(BLOCKS * BLOCK_SIZE, -1)
            if "NZ" in self.cache_mode:
                cache_out = np.asarray(cache_out).ravel()[: before.size].reshape(nz_order(before).shape).swapaxes(1, 2)
            cache_out = cache_out.reshape(after.shape)
            self.assert_near(cache_out[slots[slots >= 0]], entry[slots >= 0])
            np.testing.assert_array_equal(*(np.delete(c.astype(f64), slots[slots >= 0], 0) for c in (cache_out, after)))

    def assert_near(self, actual, expected):
        """Each quantisation may break a tie the other way, which shifts all that follows a little."""
        error = np.abs(actual.astype(f64) - expected)
        size = np.sqrt((expected**2).mean())
        assert error.max() <= 0.04 * size + (actual.dtype == i8)
        assert error.mean() <= 0.005 * size
