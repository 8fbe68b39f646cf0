// The tiling of attention's backward pass, which recomputes the weights one square of queries and keys at a time.
#pragma once

#include "host/attention/attention.h"

namespace atb::kernels {

/// Inputs: query, key, value, outputGradient, output, max, sum. Outputs: the gradients of query, key and value, and a
/// float workspace with the query's shape. All but the statistics are bfloat16.
struct AttentionGradientTiling {
    /// The side of a square. The lengths are multiples of it.
    static constexpr int64_t SIDE = 256;

    /// The squares of one key head in some ranges of queries and keys. The gradients that it completes are its to
    /// write.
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
