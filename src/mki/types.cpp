#include "mki/types.h"

#include <utility>

namespace Mki {
namespace {

struct DTypeRow {
    TensorDType dtype;
    const char *name;
    size_t bytes;
};

constexpr DTypeRow DTYPES[] = {
    {TENSOR_DTYPE_FLOAT, "float32", 4},
    {TENSOR_DTYPE_FLOAT16, "float16", 2},
    {TENSOR_DTYPE_BF16, "bfloat16", 2},
    {TENSOR_DTYPE_INT32, "int32", 4},
    {TENSOR_DTYPE_INT8, "int8", 1},
    {TENSOR_DTYPE_INT64, "int64", 8},
    {TENSOR_DTYPE_UINT8, "uint8", 1},
    {TENSOR_DTYPE_INT16, "int16", 2},
    {TENSOR_DTYPE_UINT16, "uint16", 2},
    {TENSOR_DTYPE_UINT32, "uint32", 4},
    {TENSOR_DTYPE_UINT64, "uint64", 8},
    {TENSOR_DTYPE_DOUBLE, "float64", 8},
    {TENSOR_DTYPE_BOOL, "bool", 1},
    {TENSOR_DTYPE_STRING, "string", 1},
    {TENSOR_DTYPE_COMPLEX64, "complex64", 8},
    {TENSOR_DTYPE_COMPLEX128, "complex128", 16},
    {TENSOR_DTYPE_INT4, "int4", 0},
    {TENSOR_DTYPE_UINT1, "uint1", 0},
    {TENSOR_DTYPE_COMPLEX32, "complex32", 0},
    {TENSOR_DTYPE_HIFLOAT8, "hifloat8", 1},
    {TENSOR_DTYPE_FLOAT8_E5M2, "float8_e5m2", 1},
    {TENSOR_DTYPE_FLOAT8_E4M3FN, "float8_e4m3fn", 1},
    {TENSOR_DTYPE_FLOAT8_E8M0, "float8_e8m0", 1},
    {TENSOR_DTYPE_FLOAT6_E3M2, "float6_e3m2", 0},
    {TENSOR_DTYPE_FLOAT6_E2M3, "float6_e2m3", 0},
    {TENSOR_DTYPE_FLOAT4_E2M1, "float4_e2m1", 0},
    {TENSOR_DTYPE_FLOAT4_E1M2, "float4_e1m2", 0},
    {TENSOR_DTYPE_UNDEFINED, "undefined", 1},
};

constexpr std::pair<TensorFormat, const char *> FORMATS[] = {
    {TENSOR_FORMAT_UNDEFINED, "undefined"},
    {TENSOR_FORMAT_NCHW, "nchw"},
    {TENSOR_FORMAT_NHWC, "nhwc"},
    {TENSOR_FORMAT_ND, "nd"},
    {TENSOR_FORMAT_NC1HWC0, "nc1hwc0"},
    {TENSOR_FORMAT_FRACTAL_Z, "fractal_z"},
    {TENSOR_FORMAT_NC1HWC0_C04, "nc1hwc0_c04"},
    {TENSOR_FORMAT_HWCN, "hwcn"},
    {TENSOR_FORMAT_NDHWC, "ndhwc"},
    {TENSOR_FORMAT_FRACTAL_NZ, "fractal_nz"},
    {TENSOR_FORMAT_NCDHW, "ncdhw"},
    {TENSOR_FORMAT_NDC1HWC0, "ndc1hwc0"},
    {TENSOR_FORMAT_FRACTAL_Z_3D, "fractal_z_3d"},
    {TENSOR_FORMAT_NC, "nc"},
    {TENSOR_FORMAT_NCL, "ncl"},
};

const DTypeRow *FindDType(int dtype)
{
    for (const DTypeRow &row : DTYPES) {
        if (row.dtype == dtype) {
            return &row;
        }
    }
    return nullptr;
}

} // namespace

size_t GetTensorElementSize(TensorDType dtype)
{
    const DTypeRow *row = FindDType(dtype);
    return row != nullptr ? row->bytes : 0;
}

std::string GetStrWithDType(int dtype)
{
    const DTypeRow *row = FindDType(dtype);
    return row != nullptr ? row->name : "dtype " + std::to_string(dtype);
}

std::string GetStrWithFormat(int format)
{
    for (const auto &[value, name] : FORMATS) {
        if (value == format) {
            return name;
        }
    }
    return "format " + std::to_string(format);
}

} // namespace Mki
