"""A first program: an Ascend C kernel, a graph and an error."""

import numpy as np

import atb_py

add = atb_py.Operation("AddcustomOperation", {"addcustomDim": 0})
x, y, z = np.random.default_rng(0).integers(-1000, 1000, (3, 8, 512), dtype=np.int32)

np.testing.assert_array_equal(add(x, y), x + y)
print(f"AddcustomOperation on {list(x.shape)} equals NumPy's sum: {add(x, y)[0, :4]} ...")


@atb_py.graph
def add3(x: atb_py.TracedTensor, y: atb_py.TracedTensor, z: atb_py.TracedTensor) -> object:
    return add(add(x, y), z)


np.testing.assert_array_equal(add3(x, y, z), x + y + z)
print(f"So does this {add3!r}")

try:
    add(x, y.astype(np.float32))
except atb_py.AtbError as error:
    print(f"A mistake is explained: {error}")
