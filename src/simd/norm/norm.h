// RMS and layer normalisation of one row.
#pragma once

#include "simd/isa.h"
#include "simd/per_type.h"

namespace atb_py::simd {

struct NormOptions {
    float epsilon = 0;
    bool centred = false; ///< Subtract the mean, as LayerNorm does.
    float residualScale = 1;
    float gammaOffset = 0;
    bool roundBeforeGamma = false; ///< To the element type.
};

/// With s = x + bias + residualScale * residual in float: y = normalised(s) * (gamma + gammaOffset) + beta, and sum =
/// s. An output may be exactly an input.
struct NormRow {
    size_t width = 0;
    const void *x = nullptr;
    const void *gamma = nullptr;
    void *y = nullptr;
    // Each of these may be null. `bias` and `sum` count only with a residual.
    const void *beta = nullptr;
    const void *residual = nullptr;
    const void *bias = nullptr;
    void *sum = nullptr;
};

/// Writes the gradient `dx` of an RMS-normalised row, and adds the row's share to `dgamma`.
struct NormGradientRow {
    size_t width;
    const void *dy, *x, *gamma;
    float rstd;
    void *dx;
    float *dgamma;
};

struct NormLoops {
    /// Both return the reciprocal of the deviation. The second writes `y` as float.
    float (*normalize)(const NormRow &row, const NormOptions &options);
    float (*normalizeToFloat)(const NormRow &row, const NormOptions &options);
    void (*rmsGradient)(const NormGradientRow &row);
};

using NormTables = PerFloatType<NormLoops>;

ATB_SIMD_API const NormTables &Norm();

} // namespace atb_py::simd
