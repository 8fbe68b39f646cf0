#include "simd/collective/collective.h"

#include "simd/vec.h"

namespace atb_py::simd::ATB_SIMD_ISA {
namespace {

template <RankReduction Reduction, class V> ATB_SIMD_INLINE V Fold(V a, V b)
{
    if constexpr (Reduction == RankReduction::Sum) {
        return a + b;
    } else if constexpr (Reduction == RankReduction::Prod) {
        return a * b;
    } else {
        const V chosen = Reduction == RankReduction::Max ? Max(a, b) : Min(a, b);
        if constexpr (std::is_same_v<V, VecF>) {
            return Select(IsNan(a), a, chosen);
        } else {
            return chosen;
        }
    }
}

template <class T, RankReduction Reduction>
void ReduceFloats(const uint8_t *const *rows, size_t rowCount, uint8_t *target, size_t bytes)
{
    ForEachVector(bytes / sizeof(T), [&](size_t i, auto lanes) {
        VecF value = Load(reinterpret_cast<const T *>(rows[0]) + i, lanes);
        for (size_t row = 1; row < rowCount; ++row) {
            value = Fold<Reduction>(value, Load(reinterpret_cast<const T *>(rows[row]) + i, lanes));
        }
        Store(reinterpret_cast<T *>(target) + i, value, lanes);
    });
}

template <class T, RankReduction Reduction>
void ReduceIntegers(const uint8_t *const *rows, size_t rowCount, uint8_t *target, size_t bytes)
{
    constexpr bool wraps = Reduction == RankReduction::Sum || Reduction == RankReduction::Prod;
    using V = Vec<std::conditional_t<wraps, std::make_unsigned_t<T>, T>>;
    const auto reduceVector = [&](size_t offset, auto lanes) {
        V value = LoadBits<V>(rows[0] + offset, lanes);
        for (size_t row = 1; row < rowCount; ++row) {
            value = Fold<Reduction>(value, LoadBits<V>(rows[row] + offset, lanes));
        }
        StoreBits(target + offset, value, lanes);
    };
    size_t offset = 0;
    for (; offset + kVectorBytes <= bytes; offset += kVectorBytes) {
        reduceVector(offset, AllLanes{});
    }
    if (offset < bytes) {
        reduceVector(offset, (bytes - offset) / sizeof(T));
    }
}

template <RankReduction Reduction> ReduceRanks ReducerFor(RankElement element)
{
    constexpr ReduceRanks byElement[] = {ReduceFloats<float, Reduction>,     ReduceFloats<Half, Reduction>,
                                         ReduceFloats<BFloat16, Reduction>,  ReduceIntegers<int8_t, Reduction>,
                                         ReduceIntegers<int16_t, Reduction>, ReduceIntegers<int32_t, Reduction>,
                                         ReduceIntegers<int64_t, Reduction>};
    return byElement[static_cast<size_t>(element)];
}

ReduceRanks RankReducer(RankElement element, RankReduction reduction)
{
    constexpr ReduceRanks (*byReduction[])(RankElement) = {
        ReducerFor<RankReduction::Sum>, ReducerFor<RankReduction::Prod>, ReducerFor<RankReduction::Max>,
        ReducerFor<RankReduction::Min>};
    return byReduction[static_cast<size_t>(reduction)](element);
}

void DequantiseAll(const int8_t *x, float offset, float scale, float *target, size_t count)
{
    ForEachVector(count,
                  [&](size_t i, auto lanes) { Store(target + i, (Load(x + i, lanes) + offset) * scale, lanes); });
}

void DequantiseEach(const int8_t *x, const float *offsets, const float *scales, float *target, size_t count)
{
    ForEachVector(count, [&](size_t i, auto lanes) {
        Store(target + i, (Load(x + i, lanes) + Load(offsets + i, lanes)) * Load(scales + i, lanes), lanes);
    });
}

} // namespace
} // namespace atb_py::simd::ATB_SIMD_ISA

ATB_SIMD_FAMILY(CollectiveLoops, Collectives, CollectiveLoops{RankReducer, DequantiseEach, DequantiseAll})
