// From a tensor's dtype to the hot loops' name for it.
#pragma once

#include <stdexcept>

#include "acl/acl.h"
#include "simd/element_type.h"

namespace atb::kernels {

inline atb_py::simd::ElementType ElementTypeOf(aclDataType dtype)
{
    using atb_py::simd::ElementType;
    switch (dtype) {
    case ACL_FLOAT:
        return ElementType::Float32;
    case ACL_FLOAT16:
        return ElementType::Float16;
    case ACL_BF16:
        return ElementType::BFloat16;
    case ACL_INT8:
        return ElementType::Int8;
    case ACL_INT32:
        return ElementType::Int32;
    default:
        throw std::invalid_argument("the hot loops have no element type for this dtype");
    }
}

} // namespace atb::kernels
