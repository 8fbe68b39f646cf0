// The functions of simd/vec.h over rows, so that plain code can test them on the chosen instruction set.
#pragma once

#include <cstddef>

namespace atb_py::simd {

struct VectorFunctions {
    using Map = void (*)(const float *x, float *y, size_t count);
    using Reduce = float (*)(const float *x, size_t count);
    Map exp, log, sigmoid, tanh, erf, sin, cos, sqrt, round, floor, ceil, trunc;
    Reduce sum, max, min;
};

const VectorFunctions &Functions();

} // namespace atb_py::simd
