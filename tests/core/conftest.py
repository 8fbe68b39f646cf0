import numpy as np
import pytest

import atb_py


@pytest.fixture
def add():
    return atb_py.Operation("AddcustomOperation", {"addcustomDim": 0})


@pytest.fixture
def ints(rng):
    """Make a random int32 array of the given extents."""
    return lambda *shape: rng.integers(-10_000, 10_000, shape, np.int32)
