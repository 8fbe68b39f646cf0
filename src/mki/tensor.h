// Tensors as kernel selection and tiling see them.
#pragma once

#include <string>
#include <vector>

#include "mki/types.h"
#include "mki/utils/SVector/SVector.h"

#pragma GCC visibility push(default)
namespace Mki {

struct TensorDesc {
    TensorDType dtype = TENSOR_DTYPE_UNDEFINED;
    TensorFormat format = TENSOR_FORMAT_UNDEFINED;
    SVector<int64_t> dims;
    std::vector<int64_t> strides;
    int64_t offset = 0;

    /// 0 for rank 0, an extent below 1 or an overflow.
    int64_t Numel() const;
    /// Logs an error and keeps the shape if the element count would change.
    void View(const SVector<int64_t> &newDims);
    std::string ToString() const;
};

struct Tensor {
    TensorDesc desc;
    void *data = nullptr;
    size_t dataSize = 0;
    void *hostData = nullptr;

    int64_t Numel() const { return desc.Numel(); }
    void View(const SVector<int64_t> &newDims) { desc.View(newDims); }
    std::string ToString() const { return desc.ToString(); }
};

} // namespace Mki
#pragma GCC visibility pop
