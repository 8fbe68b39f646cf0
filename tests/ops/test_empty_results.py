"""A parameter that leaves a result without elements is refused with ATB's status, in a direct call too."""

import numpy as np
import pytest

import atb_py
from support.statuses import raises_status

ONE = np.ones(1, np.int32)


@pytest.mark.parametrize(
    ("name", "param", "inputs"),
    [
        ("SliceOperation", {"offsets": [0], "size": [0]}, [np.ones(4, np.float16)]),
        ("OnehotOperation", {"depth": 0}, [ONE, ONE, ONE]),
        ("MultinomialOperation", {"numSamples": 0}, [np.ones((1, 1), np.float16)]),
    ],
)
def test_an_empty_result_is_refused_for_its_size(name, param, inputs):
    with raises_status("ERROR_INVALID_TENSOR_SIZE", "extents of at least 1"):
        atb_py.Operation(name, param)(*inputs)
