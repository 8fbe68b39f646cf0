// A tensor's descriptor with its name, and the questions and checks that operators put to it.
#pragma once

#include <vector>

#include "atb/utils/error.h"

namespace atb {

using Shape = std::vector<int64_t>;

/// Throws ERROR_INVALID_TENSOR_DIM_NUM above rank 8.
TensorDesc MakeDesc(aclDataType dtype, const Shape &shape, aclFormat format = ACL_FORMAT_ND);

int64_t ElementBytes(aclDataType dtype);

struct Desc : TensorDesc {
    Desc(const TensorDesc &desc, const char *tensorName) : TensorDesc(desc), name(tensorName) {}

    int64_t Rank() const { return static_cast<int64_t>(shape.dimNum); }
    /// The extent of an axis; -1 is the last. An axis that it lacks throws ERROR_INVALID_TENSOR_DIM_NUM.
    int64_t operator[](int64_t axis) const;
    Shape Extents() const { return {shape.dims, shape.dims + shape.dimNum}; }
    /// The product of the extents from axis `first` up to, but not including, `last`. Both may count from the end.
    int64_t Product(int64_t first, int64_t last) const;
    int64_t Numel() const;
    int64_t Bytes() const;
    bool IsEmpty() const;
    bool IsNz() const { return format == ACL_FORMAT_FRACTAL_NZ; }

    TensorDesc As(aclDataType newType) const { return {newType, format, shape}; }
    TensorDesc WithShape(const Shape &extents) const { return MakeDesc(dtype, extents, format); }

    // Each throws with a message that names the tensor, what came and what would work.
    void RequireRank(std::initializer_list<int64_t> ranks, Status status) const;
    /// `why` says where the extent comes from, such as "the last dimension of x".
    void RequireDim(int64_t axis, int64_t extent, Status status, const char *why = nullptr) const;
    void RequireBetween(int64_t axis, int64_t least, int64_t most, Status status) const;
    void RequireMultiple(int64_t axis, int64_t multiple, Status status) const;
    void RequireShape(const Shape &extents, Status rankStatus, Status dimStatus) const;
    void RequireShape(const Shape &extents, Status status) const { RequireShape(extents, status, status); }

    const char *name;
};

} // namespace atb
