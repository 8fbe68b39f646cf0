// Lane permutations that are known at compile time. They suit vectors of any width, in any source file.
#pragma once

#include <cstddef>
#include <utility>

namespace atb_py::simd {

template <class Pattern, class V, size_t... Lane>
__attribute__((always_inline)) inline V ShuffleLanes(V a, V b, std::index_sequence<Lane...>)
{
#ifdef __clang__
    return __builtin_shufflevector(a, b, Pattern::Source(Lane, sizeof...(Lane))...);
#else
    return __builtin_shuffle(a, b, decltype(a < b){Pattern::Source(Lane, sizeof...(Lane))...});
#endif
}

/// Lane i of the result is lane `Pattern::Source(i, lanes)` of `a` followed by `b`.
template <class Pattern, class V> __attribute__((always_inline)) inline V Shuffle(V a, V b)
{
    return ShuffleLanes<Pattern>(a, b, std::make_index_sequence<sizeof(V) / sizeof(a[0])>{});
}

} // namespace atb_py::simd
