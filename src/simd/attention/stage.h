// Brings keys, values and masks of any type and layout into the one form that the arithmetic reads.
#pragma once

#include "simd/attention/state.h"
#include "simd/gemm/pack.h"

namespace atb_py::simd::ATB_SIMD_ISA {

/// Calls `body` with a value of the C++ type of a head's elements.
template <class Body> ATB_SIMD_INLINE void WithHeadType(ElementType type, Body body)
{
    if (type == ElementType::BFloat16) {
        body(BFloat16{});
    } else if (type == ElementType::Float16) {
        body(Half{});
    } else {
        body(int8_t{});
    }
}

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
    static constexpr size_t kElements = 1;

    static ATB_SIMD_INLINE VecF MultiplyAdd(VecU a, VecU b, VecF sums) { return Fma(VecF(a), VecF(b), sums); }

    static void StageKeys(const HeadLayout &layout, const void *rows, size_t count, const float *channels,
                          uint32_t *words)
    {
        const size_t width = layout.width, rowBytes = layout.rowBytes, blockBytes = layout.blockBytes;
        const size_t whole = channels != nullptr ? 0 : width / kChunkWords * kChunkWords;
        WithHeadType(layout.type, [=](auto element) {
            using T = decltype(element);
            for (size_t i = 0; i < count; ++i) {
                const char *row = static_cast<const char *>(rows) + i * rowBytes;
                uint32_t *target = words + i * kChunkWords;
                for (size_t column = 0; column < whole; column += kChunkWords, target += kChunkStride) {
                    const T *source = ElementAt<T>(row, column, blockBytes);
#pragma GCC unroll 4
                    for (size_t lane = 0; lane < kChunkWords; lane += kLanes) {
                        StoreBits(target + lane, Load(source + lane));
                    }
                }
                for (size_t column = whole; column < RoundUp(width, kChunkWords); column += kLanes) {
                    const size_t lanes = LanesWithin(width, column);
                    const auto load = [&](auto some) {
                        const VecF value = Load(ElementAt<T>(row, column, blockBytes), some);
                        return channels == nullptr
                                   ? value
                                   : (value + Load(channels + column, some)) * Load(channels + width + column, some);
                    };
                    StoreBits(target + StagedAt(column - whole), lanes == kLanes ? load(AllLanes{}) : load(lanes));
                }
            }
        });
    }

    static void StageValues(const HeadLayout &layout, const void *rows, size_t count, const float *channels,
                            uint32_t *words)
    {
        StageKeys(layout, rows, count, channels, words);
    }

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
    Words::StageKeys(tile.rule->key, run.key, run.count, run.keyChannels, words);
    if (tile.chunks > tile.keyChunks) {
        Words::StageKeys(tile.rule->rope, run.rope, run.count, nullptr, words + tile.keyChunks * kChunkStride);
    }
    PadRows(words, run.count, kChunkWords, tile.chunks);
}

/// Stages a run's values at `words`, unless they are the start of its staged keys. Returns where they are.
template <class Words> const uint32_t *StageRunValues(const TileState &tile, const KeyRun &run, uint32_t *words)
{
    const AttentionRule &rule = *tile.rule;
    if (Words::kElements == 1 && run.value == run.key && rule.value.rowBytes == rule.key.rowBytes &&
        rule.value.width <= rule.key.width && !rule.dequantises) {
        return tile.scratch->keys;
    }
    Words::StageValues(rule.value, run.value, run.count, run.valueChannels, words);
    PadRows(words, DivideUp(run.count, Words::kElements), kChunkWords / Words::kElements,
            tile.valueWords / kChunkWords);
    return words;
}

/// Writes what a row's mask adds to the scores of the first `keys` keys, a multiple of kLanes. Returns the most.
inline VecF StageBias(const TileState &tile, size_t row, const KeyRun &run, size_t keys, float *bias)
{
    const size_t seen = Min(Max(tile.terms.endKey[row] - run.position, 0), run.count);
    VecF most = Splat(-kInfinity);
    const auto stage = [&](const auto *mask) {
        for (size_t key = 0; key < keys; key += kLanes) {
            const size_t lanes = LanesWithin(seen, key);
            VecF value = Splat(-kInfinity);
            if (lanes > 0) {
                const auto *source = mask + (run.maskColumn + static_cast<int64_t>(key));
                const VecF given = lanes == kLanes ? Load(source) : Load(source, lanes);
                value = Select(FirstLanes(lanes), given * tile.rule->maskFactor, value);
            }
            Store(bias + key, value);
            most = Max(most, value);
        }
    };
    if (tile.rule->floatType == ElementType::Float16) {
        stage(static_cast<const Half *>(tile.terms.mask[row]));
    } else {
        stage(static_cast<const BFloat16 *>(tile.terms.mask[row]));
    }
    return most;
}

} // namespace atb_py::simd::ATB_SIMD_ISA
