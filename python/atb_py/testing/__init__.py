"""Compare an operator with a reference, at ATB's tolerances and under the checker."""

from atb_py.testing._operators import AWKWARD_SHAPES, OperatorMismatch, check_operator
from atb_py.testing._pairs import make_tensor_pair
from atb_py.testing._precision import assert_close

__all__ = ["AWKWARD_SHAPES", "OperatorMismatch", "assert_close", "check_operator", "make_tensor_pair"]
