// Turns a function of vectors into a loop over a MapRow.
#pragma once

#include "simd/elementwise/elementwise.h"
#include "simd/vec_rows.h"

namespace atb_py::simd::ATB_SIMD_ISA {

template <class T> ATB_SIMD_INLINE void PrefetchAhead(const T *row, size_t index)
{
    Prefetch(row, index + kBytesAhead / sizeof(T));
}

template <class In, class Out, class Function> ATB_SIMD_INLINE void MapUnary(const MapRow &row, Function function)
{
    const auto *a = static_cast<const In *>(row.a);
    auto *out = static_cast<Out *>(row.out);
    ForEachVector(row.count, [&](size_t i, auto lanes) {
        PrefetchAhead(a, i);
        PrefetchAhead(out, i);
        Store(out + i, function(Load(a + i, lanes)), lanes);
    });
}

/// A function that gives a mask has it stored as 0 and 1.
template <class In, class Out, class Function> ATB_SIMD_INLINE void MapBinary(const MapRow &row, Function function)
{
    const auto *a = static_cast<const In *>(row.a), *b = static_cast<const In *>(row.b);
    auto *out = static_cast<Out *>(row.out);
    const size_t ahead = row.bytesAhead / sizeof(In);
    ForEachVector(row.count, [&](size_t i, auto lanes) {
        Prefetch(a, i + ahead);
        Prefetch(b, i + ahead);
        PrefetchAhead(out, i);
        const auto result = function(Load(a + i, lanes), Load(b + i, lanes));
        if constexpr (std::is_same_v<Out, int8_t>) {
            StoreInt(out + i, result & 1, lanes);
        } else {
            Store(out + i, result, lanes);
        }
    });
}

} // namespace atb_py::simd::ATB_SIMD_ISA
