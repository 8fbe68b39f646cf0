// Brings keys, values and masks of any type and layout into the one form that the arithmetic reads.
#pragma once

#include "simd/attention/state.h"
#include "simd/gemm/pack.h"

namespace atb_py::simd::ATB_SIMD_ISA {

/// `column` is a multiple of kLanes, so a vector's elements are in one block.
template <class T> ATB_SIMD_INLINE const T *ElementAt(const char *row, size_t column, size_t blockBytes)
{
    const size_t byte = column * sizeof(T);
    return reinterpret_cast<const T *>(row + byte / kNzBlockBytes * blockBytes + byte % kNzBlockBytes);
}

ATB_SIMD_INLINE size_t StagedAt(size_t word) { return word / kChunkWords * kChunkStride + word % kChunkWords; }

/// How many of the kLanes elements from `column` on lie within `width`.
ATB_SIMD_INLINE size_t LanesWithin(size_t width, size_t column)
{
    return column < width ? Min(kLanes, width - column) : 0;
}

/// Zeroes the staged rows from `first` to the next multiple of `multiple`.
inline void PadRows(uint32_t *words, size_t first, size_t multiple, size_t chunks)
{
    for (size_t row = first; row % multiple != 0; ++row) {
        for (size_t word = 0; word < chunks * kChunkWords; word += kLanes) {
            StoreBits(words + row * kChunkWords + StagedAt(word), VecU{});
        }
    }
}

/// A word is a float.
struct FloatWords {
    using Element = float;
    static constexpr size_t kElements = 1;

    static ATB_SIMD_INLINE VecF MultiplyAdd(VecU a, VecU b, VecF sums) { return Fma(VecF(a), VecF(b), sums); }

    template <class T> static void StageRows(const HeadLayout layout, const char *row, size_t count, uint32_t *words)
    {
        for (size_t i = 0; i < count; ++i, row += layout.rowBytes, words += kChunkWords) {
            ForEachVector(layout.width, [&](size_t column, auto lanes) {
                StoreBits(words + StagedAt(column), Load(ElementAt<T>(row, column, layout.blockBytes), lanes));
            });
            for (size_t column = RoundUp(layout.width, kLanes); column % kChunkWords != 0; column += kLanes) {
                StoreBits(words + StagedAt(column), VecF{});
            }
        }
    }

    static void StageKeys(const HeadLayout &layout, const void *rows, size_t count, uint32_t *words)
    {
        const auto stage = layout.type == ElementType::BFloat16  ? StageRows<BFloat16>
                           : layout.type == ElementType::Float16 ? StageRows<Half>
                           : layout.type == ElementType::Int8    ? StageRows<int8_t>
                                                                 : StageRows<float>;
        stage(layout, static_cast<const char *>(rows), count, words);
    }

    static void StageValues(const HeadLayout &layout, const void *rows, size_t count, uint32_t *words)
    {
        StageKeys(layout, rows, count, words);
    }

    static ATB_SIMD_INLINE void StoreElements(float *target, VecF value) { Store(target, value); }

    /// Stores the weights of keys `key` and `key + 1`.
    static ATB_SIMD_INLINE void StoreWeights(float *weights, size_t stride, size_t key, VecF even, VecF odd)
    {
        Store(weights + key * stride, even);
        Store(weights + (key + 1) * stride, odd);
    }
};

/// Stages both parts of a run's keys, padded to whole squares.
template <class Words> void StageRunKeys(const TileState &tile, const KeyRun &run)
{
    uint32_t *words = tile.scratch->keys;
    Words::StageKeys(tile.rule->key, run.key, run.count, words);
    if (tile.chunks > tile.keyChunks) {
        Words::StageKeys(tile.rule->rope, run.rope, run.count, words + tile.keyChunks * kChunkStride);
    }
    PadRows(words, run.count, kChunkWords, tile.chunks);
}

/// Stages a run's values, unless they are the start of its staged keys. Returns where they are.
template <class Words> const uint32_t *StageRunValues(const TileState &tile, const KeyRun &run)
{
    const AttentionRule &rule = *tile.rule;
    uint32_t *words = tile.scratch->values;
    if (Words::kElements == 1 && run.value == run.key && rule.value.rowBytes == rule.key.rowBytes &&
        rule.value.width <= rule.key.width) {
        return tile.scratch->keys;
    }
    Words::StageValues(rule.value, run.value, run.count, words);
    PadRows(words, DivideUp(run.count, Words::kElements), kChunkWords / Words::kElements,
            tile.valueWords / kChunkWords);
    return words;
}

/// Writes what a row's mask adds to the scores of the first `keys` keys, a multiple of kLanes. Returns the most,
/// for which NaN counts as +inf.
template <class T>
ATB_SIMD_INLINE VecF StageBiasOf(const TileState &tile, size_t row, const KeyRun &run, size_t keys, float *bias)
{
    const size_t seen = Min(Max(tile.terms.endKey[row] - run.position, 0), run.count);
    const float factor = tile.rule->maskFactor;
    const T *mask = seen > 0 ? static_cast<const T *>(tile.terms.mask[row]) + run.maskColumn : nullptr;
    if (seen == kMaxRunKeys) {
        // The next run's, since a mask's rows are too many for the processor to follow.
        __builtin_prefetch(mask + kMaxRunKeys + kMaxRunKeys / 2 - 1, 0, 2);
        __builtin_prefetch(mask + 2 * kMaxRunKeys - 1, 0, 2);
    }
    VecF most = Splat(-kInfinity);
    for (size_t key = 0; key < keys; key += kLanes) {
        VecF value = Splat(-kInfinity);
        if (key + kLanes <= seen) {
            value = Load(mask + key) * factor;
        } else if (key < seen) {
            value = Select(FirstLanes(seen - key), Load(mask + key, seen - key) * factor, value);
        }
        Store(bias + key, value);
        most = Max(most, Select(IsNan(value), Splat(kInfinity), value));
    }
    return most;
}

ATB_SIMD_INLINE VecF StageBias(const TileState &tile, size_t row, const KeyRun &run, size_t keys, float *bias)
{
    return tile.rule->floatType == ElementType::Float16 ? StageBiasOf<Half>(tile, row, run, keys, bias)
                                                        : StageBiasOf<BFloat16>(tile, row, run, keys, bias);
}

} // namespace atb_py::simd::ATB_SIMD_ISA
