// Questions about tensors and their descriptors.
#pragma once

#include <algorithm>

#include "atb/types.h"

namespace atb {

struct TensorCheck {
    static bool IsEmptyTensor(const TensorDesc &desc)
    {
        const int64_t *end = desc.shape.dims + std::min<uint64_t>(desc.shape.dimNum, MAX_DIM);
        return desc.shape.dimNum == 0 || std::find(desc.shape.dims, end, 0) != end;
    }

    static bool IsEmptyTensor(const Tensor &tensor)
    {
        return IsEmptyTensor(tensor.desc) && tensor.dataSize == 0 && tensor.deviceData == nullptr &&
               tensor.hostData == nullptr;
    }

    static bool SameShape(const Dims &a, const Dims &b)
    {
        const uint64_t rank = std::min<uint64_t>(a.dimNum, MAX_DIM);
        bool same = a.dimNum == b.dimNum;
        for (uint64_t i = 0; same && i < rank; ++i) {
            same = a.dims[i] == b.dims[i];
        }
        return same;
    }

    static bool SameDesc(const TensorDesc &a, const TensorDesc &b)
    {
        return a.dtype == b.dtype && a.format == b.format && SameShape(a.shape, b.shape);
    }

    template <class Descs> static bool SameDescs(const SVector<Tensor> &tensors, const Descs &descs)
    {
        const auto same = [](const Tensor &tensor, const TensorDesc &desc) { return SameDesc(tensor.desc, desc); };
        return std::equal(tensors.begin(), tensors.end(), descs.begin(), descs.end(), same);
    }
};

} // namespace atb
