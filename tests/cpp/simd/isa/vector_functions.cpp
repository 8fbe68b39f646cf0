#include "../vector_functions.h"

#include "simd/vec.h"

namespace atb_py::simd::ATB_SIMD_ISA {
namespace {

template <VecF Function(VecF)> void Map(const float *x, float *y, size_t count)
{
    ForEachVector(count, [&](size_t i, auto lanes) { Store(y + i, Function(Load(x + i, lanes)), lanes); });
}

float SumOf(const float *x, size_t count)
{
    VecF sums{};
    ForEachVector(count, [&](size_t i, auto lanes) { sums += Load(x + i, lanes); });
    return ReduceSum(sums);
}

float MaxOf(const float *x, size_t count)
{
    VecF best = Splat(-kInfinity);
    ForEachVector(count, [&](size_t i, auto lanes) { best = Max(best, LoadOr(x + i, lanes, -kInfinity)); });
    return ReduceMax(best);
}

float MinOf(const float *x, size_t count)
{
    VecF best = Splat(kInfinity);
    ForEachVector(count, [&](size_t i, auto lanes) { best = Min(best, LoadOr(x + i, lanes, kInfinity)); });
    return ReduceMin(best);
}

} // namespace
} // namespace atb_py::simd::ATB_SIMD_ISA

ATB_SIMD_FAMILY(VectorFunctions, Functions,
                VectorFunctions{Map<Exp>, Map<Log>, Map<Sigmoid>, Map<Tanh>, Map<Erf>, Map<Sin>, Map<Cos>, Map<Sqrt>,
                                Map<Round>, Map<Floor>, Map<Ceil>, Map<Trunc>, SumOf, MaxOf, MinOf})
