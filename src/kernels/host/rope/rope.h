// Kernels of the rotary position embedding.
#pragma once

#include <vector>

#include "host/layout/blocks.h"
#include "simd/rope/rope.h"

namespace atb::kernels {

/// For RopeKernel: query, key, cos, sin, lengths -> query, key. The key and the lengths may be absent.
/// A token's row of cos and sin is its position in its sequence, or without lengths its own number.
struct RopeTiling {
    simd::RopeLoop simd::RopeLoops::*loop;
    simd::RopeHeads query;
    simd::RopeHeads key;
    int64_t tableRowBytes;
    EvenSplit tokens;
    int64_t sequences = 0;
    std::vector<int32_t> knownLengths{}; ///< Instead of the tensor.
};

/// For RopeTablesKernel: positions, frequencies [sequences, half], lengths -> sin, cos [tokens, 2 * half].
struct RopeTablesTiling {
    int64_t sequences;
    int64_t half;
    EvenSplit tokens;
};

} // namespace atb::kernels
