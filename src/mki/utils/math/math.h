// Integer rounding for tilings. A divisor of 0 gives 0.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

namespace Mki::Utils {

template <class T> constexpr T CeilDiv(T dividend, std::common_type_t<T> divisor)
{
    return divisor == 0 ? 0 : dividend / divisor + (dividend % divisor > 0 ? 1 : 0);
}

template <class T> constexpr T RoundUp(T value, std::common_type_t<T> multiple = 32)
{
    return CeilDiv(value, multiple) * multiple;
}

template <class T> constexpr T RoundDown(T value, std::common_type_t<T> multiple = 32)
{
    return multiple == 0 ? 0 : value / multiple * multiple;
}

} // namespace Mki::Utils
