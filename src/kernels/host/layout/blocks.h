// What the kernels that move data share: how work is cut into blocks, and how short runs are copied.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "host/common.h"
#include "mki/utils/math/math.h"

namespace atb::kernels {

/// A block moves about this much: a few microseconds' work, which is what makes a second thread pay.
constexpr int64_t MOVE_BLOCK_BYTES = 64 << 10;

/// Deals out items that each cost as much as moving `itemBytes`.
inline EvenSplit SplitByBytes(int64_t items, int64_t itemBytes)
{
    return {items, std::max(Mki::Utils::CeilDiv(MOVE_BLOCK_BYTES, itemBytes), Mki::Utils::CeilDiv(items, 256))};
}

/// Beyond this much of a run, the hardware has caught on.
constexpr int64_t PREFETCH_BYTES = 512;

inline void Prefetch(const uint8_t *run, int64_t bytes)
{
    for (int64_t byte = 0; byte < std::min(bytes, PREFETCH_BYTES); byte += 64) {
        __builtin_prefetch(run + byte);
    }
}

/// memcpy, without the call for a short run.
__attribute__((always_inline)) inline void CopyBytes(uint8_t *to, const uint8_t *from, int64_t bytes)
{
    const auto bothEnds = [&](size_t size) {
        std::memcpy(to, from, size);
        std::memcpy(to + bytes - size, from + bytes - size, size);
    };
    if (bytes > 64) {
        std::memcpy(to, from, bytes);
    } else if (bytes > 32) {
        bothEnds(32);
    } else if (bytes >= 16) {
        bothEnds(16);
    } else if (bytes >= 8) {
        bothEnds(8);
    } else if (bytes >= 4) {
        bothEnds(4);
    } else if (bytes >= 2) {
        bothEnds(2);
    } else if (bytes == 1) {
        *to = *from;
    }
}

} // namespace atb::kernels
