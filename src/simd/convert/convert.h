// Rows from one element type to another.
#pragma once

#include "simd/element_type.h"
#include "simd/isa.h"

namespace atb_py::simd {

/// Converts by way of float, rounding to nearest even. Integers saturate, and take NaN as 0. Equal types are copied.
using ConvertRow = void (*)(const void *source, void *target, size_t count);

struct ConvertLoops {
    ConvertRow rows[kElementTypeCount][kElementTypeCount];

    ConvertRow Row(ElementType from, ElementType to) const
    {
        return rows[static_cast<size_t>(from)][static_cast<size_t>(to)];
    }
};

ATB_SIMD_API const ConvertLoops &Convert();

} // namespace atb_py::simd
