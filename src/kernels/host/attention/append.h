// Kernels that copy SelfAttention's new tokens into a layer of two contiguous caches.
#pragma once

#include <cstdint>
#include <vector>

namespace atb::kernels {

/// Where one sequence's new tokens come from and go to.
struct TokenCopy {
    int64_t fromToken, toToken, tokens;
};

/// PlaceTokensKernel, in one block: tokenOffset and seqLen on the device, if they are there -> each sequence's
/// TokenCopy.
struct PlaceTokensTiling {
    std::vector<int64_t> ends, lengths; ///< The host's tokenOffset and seqLen, as given.
    std::vector<int64_t> rows;          ///< Of key that each sequence takes, by the host's lengths.
    std::vector<int64_t> runs;          ///< 0 for an idle sequence.
    int64_t tokens;                     ///< Of key.
    int64_t capacity;                   ///< Of a sequence's cache.
    int64_t ringSize;                   ///< 0 unless the caches are rings.
};

/// CacheAppendKernel, a block for each sequence: key, value, layerId if there are layers, the copies -> the caches.
struct CacheAppendTiling {
    int64_t keyBytes, valueBytes; ///< Of a token.
    int64_t layerTokens;
};

} // namespace atb::kernels
