"""Tensors for the tests that run with the npu device enabled."""

import numpy as np
import torch

from atb_py._interop import like, to_numpy

NZ = 29


def npu(array):
    return like(torch.empty(0), np.ascontiguousarray(array)).npu()


def npus(*arrays):
    return [npu(array) for array in arrays]


def nz(array):
    import torch_npu

    return torch_npu.npu_format_cast(npu(array), NZ)


def lengths(*values):
    return torch.tensor(values, dtype=torch.int32)


def values_of(tensor):
    assert tensor.device.type == "npu"
    return to_numpy(tensor, "a result")
