// Passes over a whole row.
#pragma once

#include "simd/vec.h"

namespace atb_py::simd::ATB_SIMD_ISA {

/// Folds the vectors from `begin` to `end` with `step(total, offset, lanes)`, in four chains that `merge` then joins.
template <class V, class Step, class Merge>
ATB_SIMD_INLINE __attribute__((flatten)) V FoldRow(size_t begin, size_t end, V start, Step step, Merge merge)
{
    V a = start, b = start, c = start, d = start;
    for (; begin + 4 * kLanes <= end; begin += 4 * kLanes) {
        a = step(a, begin, AllLanes{});
        b = step(b, begin + kLanes, AllLanes{});
        c = step(c, begin + 2 * kLanes, AllLanes{});
        d = step(d, begin + 3 * kLanes, AllLanes{});
    }
    ForEachVector(end - begin, [&](size_t i, auto lanes) { a = step(a, begin + i, lanes); });
    return merge(merge(a, b), merge(c, d));
}

/// The sum that `add(total, offset, lanes)` builds. Its error does not grow with the length of the row.
template <class Add> ATB_SIMD_INLINE float SumRow(size_t count, Add add)
{
    constexpr size_t kStretch = 4096;
    double total = 0;
    for (size_t begin = 0; begin < count; begin += kStretch) {
        const size_t end = Min(begin + kStretch, count);
        total += ReduceSum(FoldRow(begin, end, VecF{}, add, [](VecF a, VecF b) { return a + b; }));
    }
    return static_cast<float>(total);
}

/// Zeroes the lanes beyond `lanes`.
ATB_SIMD_INLINE VecF KeepLanes(VecF value, AllLanes) { return value; }
ATB_SIMD_INLINE VecF KeepLanes(VecF value, size_t lanes) { return Select(FirstLanes(lanes), value, VecF{}); }

ATB_SIMD_INLINE int32_t ReduceMax(VecI value)
{
    return FoldLanes<int32_t, kLanes>(value, [](auto a, auto b) { return Max(a, b); });
}

/// Asks for the cache line of `row[index]`, which need not exist. A pass that works from the cache calls this for
/// what the next pass needs, so that memory is never idle.
template <class T> ATB_SIMD_INLINE void Prefetch(const T *row, size_t index)
{
    __builtin_prefetch(reinterpret_cast<const void *>(reinterpret_cast<uintptr_t>(row) + index * sizeof(T)));
}

/// Prefetches for a loop that is called for one row after another, at a distance that also suits short rows.
template <class T> ATB_SIMD_INLINE void PrefetchLaterRow(const T *row, size_t length, size_t index)
{
    constexpr size_t kNearest = 2048 / sizeof(T);
    Prefetch(row, Max(length, kNearest) + index);
}

/// Likewise for an output, in the pass before the one that writes it.
template <class T> ATB_SIMD_INLINE void PrefetchOutputRow(const T *row, size_t length, size_t index)
{
    PrefetchLaterRow(row, length, index - length);
}

} // namespace atb_py::simd::ATB_SIMD_ISA
