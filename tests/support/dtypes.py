"""Short names for dtypes."""

import ml_dtypes
import numpy as np

f16, bf16, f32, f64 = np.float16, ml_dtypes.bfloat16, np.float32, np.float64
i8, i16, i32, i64 = np.int8, np.int16, np.int32, np.int64
u8, u32, u64 = np.uint8, np.uint32, np.uint64
