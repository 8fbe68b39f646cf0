// What a gradient tile and its per-instruction-set loops agree on. state.h explains words and staging.
#pragma once

#include "simd/attention/gradient.h"
#include "simd/attention/state.h"

namespace atb_py::simd {

struct GradientState {
    static constexpr size_t kTileWords = kGradientKeys * kMaxGradientHeadSize;
    static constexpr size_t kRunWords = kMaxGradientHeadSize / kChunkWords * kChunkStride;

    GradientKeys given;
    /// In panels whose lanes are keys.
    alignas(64) uint32_t keys[kTileWords], values[kTileWords];
    alignas(64) float keySums[kTileWords], valueSums[kTileWords];
    /// In panels whose lanes are the elements of a key.
    alignas(64) uint32_t keysByElement[kTileWords];
    /// A run's queries and output gradients, each staged both as keys are and as values are.
    alignas(64) uint32_t queryRows[kRunWords], queryColumns[kRunWords], outputRows[kRunWords], outputColumns[kRunWords];
    /// A run against one panel of keys.
    alignas(64) float weights[kGradientQueries * 64], productGradients[kGradientQueries * 64];
    /// The latter for the whole tile, staged with a row for each query.
    alignas(64) uint32_t productGradientRows[kGradientKeys / kChunkWords * kChunkStride];
    /// For each query, 1 / sum, and the mean of its weights' gradients.
    float shares[kGradientQueries], meanGradients[kGradientQueries];
};

struct GradientLoops {
    void (*begin)(GradientState &tile);
    void (*absorb)(GradientState &tile, const GradientQueries &run);
    void (*give)(const float *sums, size_t size, StridedRows<BFloat16> gradients);
};

const GradientLoops &AttentionGradients();

namespace avx512_bf16 {
const GradientLoops &GradientPairLoops();
}

} // namespace atb_py::simd
