// MKI's names for dtypes, formats and errors. The first two have ACL's values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#pragma GCC visibility push(default)
namespace Mki {

enum TensorDType : int {
    TENSOR_DTYPE_UNDEFINED = -1,
    TENSOR_DTYPE_FLOAT = 0,
    TENSOR_DTYPE_FLOAT16 = 1,
    TENSOR_DTYPE_INT8 = 2,
    TENSOR_DTYPE_INT32 = 3,
    TENSOR_DTYPE_UINT8 = 4,
    TENSOR_DTYPE_INT16 = 6,
    TENSOR_DTYPE_UINT16 = 7,
    TENSOR_DTYPE_UINT32 = 8,
    TENSOR_DTYPE_INT64 = 9,
    TENSOR_DTYPE_UINT64 = 10,
    TENSOR_DTYPE_DOUBLE = 11,
    TENSOR_DTYPE_BOOL = 12,
    TENSOR_DTYPE_STRING = 13,
    TENSOR_DTYPE_COMPLEX64 = 16,
    TENSOR_DTYPE_COMPLEX128 = 17,
    TENSOR_DTYPE_BF16 = 27,
    TENSOR_DTYPE_INT4 = 29,
    TENSOR_DTYPE_UINT1 = 30,
    TENSOR_DTYPE_COMPLEX32 = 33,
    TENSOR_DTYPE_HIFLOAT8 = 34,
    TENSOR_DTYPE_FLOAT8_E5M2 = 35,
    TENSOR_DTYPE_FLOAT8_E4M3FN = 36,
    TENSOR_DTYPE_FLOAT8_E8M0 = 37,
    TENSOR_DTYPE_FLOAT6_E3M2 = 38,
    TENSOR_DTYPE_FLOAT6_E2M3 = 39,
    TENSOR_DTYPE_FLOAT4_E2M1 = 40,
    TENSOR_DTYPE_FLOAT4_E1M2 = 41,
};

enum TensorFormat : int {
    TENSOR_FORMAT_UNDEFINED = -1,
    TENSOR_FORMAT_NCHW = 0,
    TENSOR_FORMAT_NHWC = 1,
    TENSOR_FORMAT_ND = 2,
    TENSOR_FORMAT_NC1HWC0 = 3,
    TENSOR_FORMAT_FRACTAL_Z = 4,
    TENSOR_FORMAT_NC1HWC0_C04 = 12,
    TENSOR_FORMAT_HWCN = 16,
    TENSOR_FORMAT_NDHWC = 27,
    TENSOR_FORMAT_FRACTAL_NZ = 29,
    TENSOR_FORMAT_NCDHW = 30,
    TENSOR_FORMAT_NDC1HWC0 = 32,
    TENSOR_FORMAT_FRACTAL_Z_3D = 33,
    TENSOR_FORMAT_NC = 35,
    TENSOR_FORMAT_NCL = 47,
};

enum ErrorType : int {
    NO_ERROR = 0,
    ERROR_INVALID_VALUE,
    ERROR_OPERATION_NOT_EXIST,
    ERROR_TACTIC_NOT_EXIST,
    ERROR_KERNEL_NOT_EXIST,
    ERROR_ATTR_NOT_EXIST,
    ERROR_ATTR_INVALID_TYPE,
    ERROR_LAUNCH_KERNEL_ERROR,
    ERROR_SYNC_STREAM_ERROR,
    ERROR_INFERSHAPE_ERROR,
    ERROR_NOT_CONSISTANT,
    ERROR_ALLOC_HOST,
    ERROR_MEMERY_COPY_ERROR,
    ERROR_RUN_TIME_ERROR,
    ERROR_FUNC_NOT_INITIALIZED,
    ERROR_FUNC_NOT_FOUND,
};

/// In bytes; 0 for a dtype that has no whole number of them.
size_t GetTensorElementSize(TensorDType dtype);

/// NumPy's name where it has one, such as "float32".
std::string GetStrWithDType(int dtype);
/// The ini's name, such as "fractal_nz".
std::string GetStrWithFormat(int format);

} // namespace Mki
#pragma GCC visibility pop
