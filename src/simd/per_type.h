// One table of loops for each floating-point element type.
#pragma once

#include "simd/element_type.h"

namespace atb_py::simd {

template <class Loops> struct PerFloatType {
    Loops float32, float16, bfloat16;

    const Loops &operator[](ElementType type) const
    {
        return type == ElementType::Float16 ? float16 : type == ElementType::BFloat16 ? bfloat16 : float32;
    }
};

} // namespace atb_py::simd
