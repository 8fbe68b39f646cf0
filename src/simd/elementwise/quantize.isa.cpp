#include "simd/elementwise/map.h"

namespace atb_py::simd::ATB_SIMD_ISA {
namespace {

/// Storing as int8 does the rounding and the upper bound.
template <class T, class Function> ATB_SIMD_INLINE void MapToInt8(const MapRow &row, Function function)
{
    const VecF lowest = Splat(row.scalars.lowest);
    MapUnary<T, int8_t>(row, [&](VecF x) { return Max(lowest, function(x)); });
}

template <class T, class Through> void Divide(const MapRow &row)
{
    MapToInt8<T>(row,
                 [scalars = row.scalars](VecF x) { return RoundTo<Through>(x / scalars.factor + scalars.offset); });
}

template <class T> void MultiplyInHalf(const MapRow &row)
{
    const VecF factor = RoundTo<Half>(Splat(row.scalars.factor)), offset = RoundTo<Half>(Splat(row.scalars.offset));
    MapToInt8<T>(row, [&](VecF x) { return RoundTo<Half>(RoundTo<Half>(x * factor) + offset); });
}

/// Stores `function(a, scale, offset)`.
template <class In, class Scale, class Out, class Function>
ATB_SIMD_INLINE void MapChannels(const MapRow &row, Function function)
{
    const auto *a = static_cast<const In *>(row.a);
    const auto *scale = static_cast<const Scale *>(row.b);
    const auto *offset = static_cast<const int8_t *>(row.c);
    auto *out = static_cast<Out *>(row.out);
    ForEachVector(row.count, [&](size_t i, auto lanes) {
        PrefetchAhead(a, i);
        PrefetchAhead(out, i);
        const VecF shift = offset != nullptr ? Load(offset + i, lanes) : VecF{};
        Store(out + i, function(Load(a + i, lanes), Load(scale + i, lanes), shift), lanes);
    });
}

template <class T> void PerChannel(const MapRow &row)
{
    const VecF lowest = Splat(row.scalars.lowest);
    MapChannels<T, T, int8_t>(row, [&](VecF x, VecF scale, VecF offset) { return Max(lowest, x / scale + offset); });
}

template <class T> void Dequantize(const MapRow &row)
{
    constexpr float kLargestHalf = 65504;
    MapChannels<int8_t, T, T>(
        row, [](VecF x, VecF scale, VecF offset) { return Clamp((x - offset) * scale, -kLargestHalf, kLargestHalf); });
}

template <class T> float Dynamic(const void *row, int8_t *y, size_t count)
{
    const auto *x = static_cast<const T *>(row);
    // Magnitudes are ordered as their bits are, and there a NaN is the largest, so it shows in the scale.
    const auto step = [&](VecI largest, size_t i, auto lanes) { return Max(largest, VecI(Abs(Load(x + i, lanes)))); };
    const auto largest = BitCast<float>(ReduceMax(FoldRow(0, count, VecI{}, step, Max<VecI>)));
    const float factor = Min(__FLT_MAX__, 127 / largest);
    ForEachVector(count, [&](size_t i, auto lanes) {
        PrefetchLaterRow(x, count, i);
        PrefetchAhead(y, i);
        Store(y + i, Load(x + i, lanes) * factor, lanes);
    });
    return largest / 127;
}

template <class T>
constexpr QuantizeLoops kQuantizeLoops{Divide<T, float>, Divide<T, Half>, MultiplyInHalf<T>,
                                       PerChannel<T>,    Dequantize<T>,   Dynamic<T>};

} // namespace
} // namespace atb_py::simd::ATB_SIMD_ISA

ATB_SIMD_FAMILY(QuantizeTables, Quantize, {kQuantizeLoops<float>, kQuantizeLoops<Half>, kQuantizeLoops<BFloat16>})
