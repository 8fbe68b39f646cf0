// What a tile and its per-instruction-set loops agree on.
//
// The loops multiply 32-bit *words*: a float, or a pair of bfloat16 where the CPU has their dot product. Keys and
// values of any type and layout are first *staged* as words, in *chunks*: 16 words of every row, then the next 16.
#pragma once

#include <vector>

#include "simd/attention/attention.h"

namespace atb_py::simd {

constexpr size_t kChunkWords = 16;
/// One row more than a run has, so that the chunks of a row do not compete for one cache set.
constexpr size_t kChunkStride = (kMaxRunKeys + 1) * kChunkWords;
/// A key's two parts are each padded to whole chunks.
constexpr size_t kMaxChunks = kMaxHeadSize / kChunkWords + 2;

/// Working memory of the calling thread.
struct AttentionScratch {
    alignas(64) float scores[kMaxRunKeys * 64];
    alignas(64) float bias[64 * kMaxRunKeys];
    alignas(64) uint32_t keys[kMaxChunks * kChunkStride];
    alignas(64) uint32_t values[kMaxChunks * kChunkStride];
    alignas(64) float results[kChunkWords * kMaxHeadSize];
};

/// Each of a tile's terms for all rows, so that a vector can hold one term of several rows.
struct RowTerms {
    alignas(64) float max[kMaxQueryRows], sum[kMaxQueryRows];
    alignas(64) float keyScale[kMaxQueryRows], scale[kMaxQueryRows], slope[kMaxQueryRows], weightScale[kMaxQueryRows];
    alignas(64) int32_t firstKey[kMaxQueryRows], endKey[kMaxQueryRows], position[kMaxQueryRows];
    const void *mask[kMaxQueryRows];
};

/// One way of computing a tile.
struct TileLoops {
    size_t elementsPerWord;
    /// Stages `count` rows of keys or queries.
    void (*stage)(const HeadLayout &layout, const void *rows, size_t count, uint32_t *words);
    /// Takes up the queries from `first` on, kChunkWords of which are staged as the scratch's keys.
    void (*takeQueries)(TileState &tile, size_t first);
    void (*absorb)(TileState &tile, const KeyRun &run, const KeyRun *next, bool maximaOnly);
    /// Writes the values of kChunkWords rows from `first` on to the scratch's results, `valueWords` apart.
    void (*giveValues)(TileState &tile, size_t first);
};

struct TileState {
    struct alignas(64) Chunk {
        uint32_t words[kChunkWords];
    };

    const AttentionRule *rule;
    ChannelScales channels;
    const TileLoops *loops;
    AttentionScratch *scratch;
    size_t rows, keyChunks, chunks, valueWords;
    /// The scores need nothing but a positive scale, which is left to the exponential. Maxima then lack it too.
    bool defersScale;
    float largestQuery; ///< The greatest magnitude among the queries' elements; negative until it is needed.
    uint32_t *queries;  ///< `chunks` for each row, in the order that the loops choose.
    float *sums;        ///< `valueWords` for each row, likewise.
    std::vector<Chunk> memory;
    RowTerms terms;
};

struct AttentionLoops {
    TileLoops streaming, blocked;

    void (*mix)(void *target, ElementType type, size_t count, const float *source, float weight, const void *addend,
                float addendWeight);
};

const AttentionLoops &Attentions();

namespace avx512_bf16 {
const TileLoops &BlockedPairLoops();
}

} // namespace atb_py::simd
