#include "simd/attention/backward.h"

namespace atb_py::simd::ATB_SIMD_ISA {
namespace {

/// kLanes elements as bfloat16, which is exact for int8.
template <class T, class Count = AllLanes> ATB_SIMD_INLINE Packed16 LoadNarrow(const T *source, Count lanes = {})
{
    if constexpr (std::is_same_v<T, BFloat16>) {
        return LoadBits<Packed16>(source, lanes);
    } else {
        return Packed16(_mm512_cvtneps_pbh(Load(source, lanes)));
    }
}

ATB_SIMD_INLINE VecU Join(Packed16 low, Packed16 high)
{
    return VecU(_mm512_inserti64x4(_mm512_castsi256_si512(__m256i(low)), __m256i(high), 1));
}

/// A word is two bfloat16: neighbouring elements of a key, or the same element of neighbouring values.
struct PairWords {
    using Element = BFloat16;
    static constexpr size_t kElements = 2;

    static ATB_SIMD_INLINE VecF MultiplyAdd(VecU a, VecU b, VecF sums)
    {
        return _mm512_dpbf16_ps(sums, __m512bh(a), __m512bh(b));
    }

    template <class T> static void StageKeysOf(const HeadLayout &layout, const char *row, size_t count, uint32_t *words)
    {
        const size_t width = layout.width, rowBytes = layout.rowBytes, blockBytes = layout.blockBytes;
        for (size_t i = 0; i < count; ++i, row += rowBytes) {
            const auto at = [&](size_t column) { return ElementAt<T>(row, column, blockBytes); };
            uint32_t *target = words + i * kChunkWords;
            size_t column = 0;
            for (; column + 2 * kLanes <= width; column += 2 * kLanes, target += kChunkStride) {
                StoreBits(target, Join(LoadNarrow(at(column)), LoadNarrow(at(column + kLanes))));
            }
            if (column < width) {
                const auto rest = [&](size_t from) { return LoadNarrow(at(from), LanesWithin(width, from)); };
                StoreBits(target, Join(rest(column), rest(column + kLanes)));
            }
        }
    }

    template <class T>
    static void StageValuesOf(const HeadLayout layout, const char *row, size_t count, uint32_t *words)
    {
        for (size_t i = 0; i < count; i += 2, row += 2 * layout.rowBytes, words += kChunkWords) {
            // A last value without a neighbour stands in for it, under a weight of 0.
            const char *neighbour = i + 1 < count ? row + layout.rowBytes : row;
            ForEachVector(layout.width, [&](size_t column, auto lanes) {
                const VecU even = ZeroExtend(LoadNarrow(ElementAt<T>(row, column, layout.blockBytes), lanes));
                const VecU odd = ZeroExtend(LoadNarrow(ElementAt<T>(neighbour, column, layout.blockBytes), lanes));
                StoreBits(words + column / kChunkWords * kChunkStride, even | odd << 16);
            });
        }
    }

    static void StageKeys(const HeadLayout &layout, const void *rows, size_t count, uint32_t *words)
    {
        const auto stage = layout.type == ElementType::Int8 ? StageKeysOf<int8_t> : StageKeysOf<BFloat16>;
        stage(layout, static_cast<const char *>(rows), count, words);
    }

    static void StageValues(const HeadLayout &layout, const void *rows, size_t count, uint32_t *words)
    {
        const auto stage = layout.type == ElementType::Int8 ? StageValuesOf<int8_t> : StageValuesOf<BFloat16>;
        stage(layout, static_cast<const char *>(rows), count, words);
    }

    static ATB_SIMD_INLINE void StoreElements(BFloat16 *target, VecF value)
    {
        StoreBits(target, Packed16(_mm512_cvtneps_pbh(value)));
    }

    static ATB_SIMD_INLINE void StoreWeights(float *weights, size_t stride, size_t key, VecF even, VecF odd)
    {
        StoreBits(weights + key / 2 * stride, (VecU(even) + 0x8000u) >> 16 | ((VecU(odd) + 0x8000u) & 0xffff0000u));
    }
};

} // namespace

const TileLoops &BlockedPairLoops() { return kBlockedLoops<PairWords>; }
const GradientLoops &GradientPairLoops() { return kGradientLoops<PairWords>; }

} // namespace atb_py::simd::ATB_SIMD_ISA
