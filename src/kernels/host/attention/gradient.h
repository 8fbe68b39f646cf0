// The tiling of attention's backward pass.
#pragma once

#include "host/attention/attention.h"
#include "simd/attention/gradient.h"

namespace atb::kernels {

/// Inputs: query, key, value, outputGradient, output, max, sum. Outputs: the gradients of query, key and value, and a
/// float workspace with the query's shape. All but the statistics are bfloat16.
struct AttentionGradientTiling {
    /// The lengths are multiples of this.
    static constexpr int64_t SIDE = atb_py::simd::kGradientKeys;

    /// A range of one key head's queries against a range of its keys. It writes the gradients that it completes.
    struct Task {
        int64_t batch, kvHead, firstQuery, endQuery, firstKey, endKey;
        bool ownsQueries, ownsKeys;
    };

    int64_t group, querySize, keySize, valueSize; ///< Only the first `querySize` elements of a key take part.
    float scale;
    int64_t window; ///< If not 0, a query sees only this many keys, up to its own position.
    RowStrides query, key, value, output, statistics;
    std::vector<Task> tasks;
};

/// Fills `tasks`. Every division gives the same bits.
void DivideGradient(AttentionGradientTiling &tiling, int64_t batch, int64_t kvHeads, int64_t queries, int64_t keys);

} // namespace atb::kernels
