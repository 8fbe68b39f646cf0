// output = (x + offset) * scale for an int8 matrix whose terms each serve a rectangle of it.
#pragma once

#include "host/common.h"

namespace atb::kernels {

/// Along one axis, each `size` consecutive elements share a term, and the next group's is `stride` terms on.
struct TermGroups {
    int64_t size = INT64_MAX;
    int64_t stride = 0;

    int64_t TermOf(int64_t index) const { return index / size * stride; }
};

/// The inputs are x, the offsets, which may be absent, and the scales.
struct DequantiseGroupsTiling {
    EvenSplit rows;
    int64_t columns;
    TermGroups alongRows;
    TermGroups alongColumns;
    bool oneOffset = false; ///< One offset serves every element, however many scales there are.
};

} // namespace atb::kernels
