"""Helpers for the operators' tests: ``from support import assert_close, assert_status, bf16, f16``."""

from atb_py.testing import assert_close
from support.dtypes import bf16, f16, f32, f64, i8, i16, i32, i64, u8, u32, u64
from support.precision import assert_attention_close
from support.processes import run_python
from support.statuses import assert_status, desc, raises_status

__all__ = [
    "assert_attention_close",
    "assert_close",
    "assert_status",
    "bf16",
    "desc",
    "f16",
    "f32",
    "f64",
    "i8",
    "i16",
    "i32",
    "i64",
    "raises_status",
    "run_python",
    "u8",
    "u32",
    "u64",
]
