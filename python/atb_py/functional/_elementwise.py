"""Functions of single elements."""

from __future__ import annotations

from atb_py.functional._run import ArrayT, run
from atb_py.params import AddcustomParam

__all__ = ["addcustom"]


def addcustom(x: ArrayT, y: ArrayT, *, out: ArrayT | None = None) -> ArrayT:
    """Add two arrays of one shape with the Ascend C kernel of the tutorial's operator.

    Example:
        >>> addcustom(np.array([1, 2], np.int32), np.array([10, 20], np.int32)).tolist()
        [11, 22]
    """
    return run(AddcustomParam(), x, y, out=out)
