// The one way of filling an SVector that every release of ATB allows.
#pragma once

#include <type_traits>

#include "atb/svector.h"

namespace atb_py {

/// Gives the list `count` elements, which the caller then assigns. Above its inline size the vendor's SVector needs
/// `reserve` before it grows, and loses its contents to that call.
template <class List> void Resize(List &list, size_t count)
{
    if (list.size() == count) {
        return;
    }
    list.clear();
    if (count > atb::DEFAULT_SVECTOR_SIZE) {
        list.reserve(count);
    }
    const std::decay_t<decltype(list[0])> blank{};
    while (list.size() < count) {
        list.push_back(blank);
    }
}

} // namespace atb_py
