// Tilings of the normalisations' kernels.
#pragma once

#include <vector>

#include "host/cache/store.h"
#include "host/common.h"
#include "simd/norm/norm.h"

namespace atb::kernels {

/// How the normalised value v leaves the kernel.
enum class NormResult {
    PLAIN,             ///< y = v, of the type of x or float. `second` is the sum with the residual.
    INT8,              ///< y = v / scale + offset. `second` is the sum with the residual.
    INT8_THROUGH_HALF, ///< The same, rounded to float16 first.
    INT8_AND_PLAIN,    ///< y as for INT8, and `second` = v.
    PLAIN_AND_INT8,    ///< y = v, and `second` is y quantised in float16.
    DYNAMIC_INT8,      ///< y = v quantised by its row's largest magnitude, and `second` is the scale.
    PLAIN_AND_RSTD,    ///< y = v, and `second` is the reciprocal of the row's deviation.
};

struct NormAxis {
    int64_t extent, stride;
};

/// NormKernel: x, gamma, beta, bias, residual, the residual's row numbers, scale, offset -> y, second.
struct NormTiling {
    EvenSplit rows;
    int64_t width = 0;
    simd::NormOptions options;
    NormResult result = NormResult::PLAIN;
    float lowestInt8 = -128;
    int64_t gammaRows = 1; ///< The rows of x take turns through these.

    // For an x that is a strided view, in elements. Axes run from the innermost outwards.
    int64_t offset = 0;
    std::vector<NormAxis> rowAxes;    ///< Empty if the rows follow one another.
    std::vector<NormAxis> columnAxes; ///< Empty if each row is contiguous.
};

/// NormRopeStoreKernel: x, gamma, keyRope, cos, sin, slots -> cache, all float16.
struct NormRopeStoreTiling {
    int64_t tokens, normWidth, ropeWidth;
    float epsilon;
    SlotOwners owners;
};

/// NormGradientKernel: dy, x, rstd, gamma -> dx, each block's share of dgamma.
/// NormGradientSumKernel: the shares -> dgamma.
struct NormGradientTiling {
    EvenSplit rows, columns;
};

} // namespace atb::kernels
