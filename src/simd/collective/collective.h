// The arithmetic of the collective operators.
#pragma once

#include <cstdint>

#include "simd/element_type.h"
#include "simd/isa.h"

namespace atb_py::simd {

enum class RankReduction { Sum, Prod, Max, Min };
enum class RankElement { Float32, Float16, BFloat16, Int8, Int16, Int32, Int64 };

/// Folds `rowCount` rows element by element, first to last. Floats are rounded once, from float, and NaN spreads;
/// integers wrap. `target` may be one of the rows.
using ReduceRanks = void (*)(const uint8_t *const *rows, size_t rowCount, uint8_t *target, size_t bytes);

struct CollectiveLoops {
    ReduceRanks (*reducer)(RankElement element, RankReduction reduction);

    /// target[i] = (x[i] + offsets[i]) * scales[i]
    void (*dequantiseEach)(const int8_t *x, const float *offsets, const float *scales, float *target, size_t count);
    /// target[i] = (x[i] + offset) * scale
    void (*dequantiseAll)(const int8_t *x, float offset, float scale, float *target, size_t count);
};

ATB_SIMD_API const CollectiveLoops &Collectives();

} // namespace atb_py::simd
