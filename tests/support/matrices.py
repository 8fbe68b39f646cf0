"""Operands for matrix products, and the NZ layout in plain NumPy."""

import numpy as np

import atb_py


def random_matrix(rng, shape, dtype):
    if dtype == np.int8:
        return rng.integers(-128, 128, shape, np.int8)
    return (rng.standard_normal(shape, np.float32) / 2).astype(dtype)


def nz_order(nd):
    """Rearrange [m, n] or [b, m, n] as [b, n / c, m, c], padding with zeros."""
    block = 32 // nd.itemsize
    nd = nd.reshape(-1, *nd.shape[-2:])
    padded = np.pad(nd, [(0, 0), (0, -nd.shape[1] % 16), (0, -nd.shape[2] % block)])
    return np.ascontiguousarray(padded.reshape(*padded.shape[:2], -1, block).swapaxes(1, 2))


def nz_tensor(nd, *, logical_shape=False):
    """Make an NZ tensor of ``nd``, declared by NZ's own shape or by that of ``nd``."""
    values = nz_order(nd)
    return atb_py.Tensor(values.reshape(nd.shape) if logical_shape else values, "fractal_nz")


def packed_scales(scales, dtype=np.uint64):
    """Put each float32's bits in the low half of a 64-bit integer."""
    return scales.view(np.uint32).astype(dtype)
