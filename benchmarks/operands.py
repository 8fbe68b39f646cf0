"""Large random tensors, made quickly."""

from typing import Any

import harness
import ml_dtypes
import numpy as np

bf16 = ml_dtypes.bfloat16


def random_tensor(shape: tuple[int, ...], dtype: Any) -> Any:
    """Return a PyTorch tensor for both sides. It repeats a short run, since drawing it all would outlast the timing."""
    torch = harness.import_torch()
    rng = np.random.default_rng(0)
    run = rng.integers(-128, 128, 65537) if dtype == np.int8 else rng.standard_normal(65537) / 8
    values = torch.from_numpy(run).to(getattr(torch, np.dtype(dtype).name))
    count = int(np.prod(shape))
    return values.repeat(-(-count // len(run)))[:count].view(shape)
