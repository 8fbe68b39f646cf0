// The attention that every operator uses. A tile of query rows that share a key head meets its keys one run at a time,
// and keeps only each row's largest score, sum of weights and weighted sum of values (online softmax).
//
//     tile.Begin(rule, rows, count);
//     tile.Absorb(run, &nextRun);   // for each run of keys
//     tile.Result(row);             // for every row in turn, before the thread turns to another tile
#pragma once

#include <cstdint>
#include <memory>

#include "simd/element_type.h"
#include "simd/isa.h"

namespace atb_py::simd {

constexpr size_t kMaxQueryRows = 256, kMaxRunKeys = 64, kMaxHeadSize = 1024;

/// How the rows of one head are stored. The type is Float16, BFloat16 or Int8.
struct HeadLayout {
    ElementType type = ElementType::Float16;
    size_t width = 0;       ///< Elements in a row.
    size_t rowBytes = 0;    ///< From one row to the next.
    size_t blockBytes = 32; ///< From one 32-byte block of a row to the next; more than 32 for NZ.
};

enum class Alibi { None, Distance, RootOfDistance };

/// score = clamp((query.key * keyScale + ropeQuery.rope + offset) * scale) + mask * maskFactor + slope * distance
struct AttentionRule {
    ElementType floatType = ElementType::Float16; ///< Of masks.
    ElementType queryType = ElementType::Float16;
    HeadLayout key, rope, value; ///< `rope` is a second part of each key, and of each query; its width may be 0.
    float queryScale = 1;        ///< Multiplies the queries, which are then rounded to their type.
    bool hasOffsets = false;     ///< Runs have `offsets`.
    bool dequantises = false;    ///< Tiles begin with ChannelScales.
    bool clamps = false;
    float clampMin = 0, clampMax = 0;
    float maskFactor = 0; ///< 0 if rows have no mask.
    Alibi alibi = Alibi::None;
    bool quantisesWeights = false; ///< Values are weighted by round(weight * weightScale), as int8.
};

struct QueryRow {
    const void *query = nullptr, *rope = nullptr;
    const void *mask = nullptr;       ///< Read only for keys before `endKey`.
    int32_t firstKey = 0, endKey = 0; ///< The positions of the keys that the row sees.
    int32_t position = 0;             ///< Where ALiBi's distance is 0.
    float keyScale = 1, scale = 1, slope = 0, weightScale = 1;
};

/// At most kMaxRunKeys keys and values that are evenly spaced in memory.
struct KeyRun {
    const void *key = nullptr, *rope = nullptr, *value = nullptr;
    int32_t position = 0, count = 0;
    int64_t maskColumn = 0;         ///< Of the first key, from each row's `mask`.
    const float *offsets = nullptr; ///< One for each key.
};

/// For int8 keys and values whose elements stand for (element + offset) * scale, each array having a head's width.
/// The keys' offsets would add the same to all of a row's scores, so they are left out.
struct ChannelScales {
    const float *keyScales = nullptr, *valueOffsets = nullptr, *valueScales = nullptr;
};

/// With weights exp(score - max). A row that saw no key has a sum of 0.
struct AttentionResult {
    float max, sum;
    const float *values; ///< Not yet divided by the sum. Valid until the next Result.
};

struct TileState;

/// Keeps its memory from one use to the next. All calls from one Begin to the next must come from one thread.
class ATB_SIMD_API AttentionTile {
public:
    AttentionTile();
    AttentionTile(AttentionTile &&other) noexcept;
    ~AttentionTile();

    /// Whether so few rows are limited by reading the keys, rather than by arithmetic.
    static bool Streams(const AttentionRule &rule, size_t rows);

    /// `rule`, the rows' masks and the scales must outlive the tile's use.
    void Begin(const AttentionRule &rule, const QueryRow *rows, size_t count, const ChannelScales &channels = {});
    /// Only raises the maxima. Quantised weights need a pass of this first, since they are relative to the maximum.
    void Survey(const KeyRun &run, const KeyRun *next);
    /// `next`, if given, is fetched into the cache meanwhile.
    void Absorb(const KeyRun &run, const KeyRun *next);
    AttentionResult Result(size_t row);

private:
    std::unique_ptr<TileState> state_;
};

/// target = source * weight + addend * addendWeight. `addend`, if given, is of the target's type and may be the target.
ATB_SIMD_API void MixRow(void *target, ElementType type, size_t count, const float *source, float weight,
                         const void *addend = nullptr, float addendWeight = 0);

} // namespace atb_py::simd
