// What host kernels of every family need: element types, an even split into blocks, and scratch memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include "host/element_types.h"

namespace atb::kernels {

namespace simd = atb_py::simd;

/// Consecutive items, such as rows, dealt out to blocks.
struct EvenSplit {
    int64_t items = 0;
    int64_t perBlock = 1;

    int64_t Blocks() const { return (items + perBlock - 1) / perBlock; }
    int64_t Begin(int64_t block) const { return block * perBlock; }
    int64_t End(int64_t block) const { return std::min(items, (block + 1) * perBlock); }
};

/// Blocks that are each worth handing to another thread. `itemCost` is in elements of a simple vector loop.
inline EvenSplit SplitEvenly(int64_t items, int64_t itemCost, int64_t maxBlocks = 256)
{
    constexpr int64_t MIN_BLOCK_COST = 16384;
    return {items, std::max((MIN_BLOCK_COST + itemCost - 1) / itemCost, (items + maxBlocks - 1) / maxBlocks)};
}

/// Floats with undefined values, aligned to a cache line. They are on the stack unless they are many.
class ScratchFloats {
public:
    explicit ScratchFloats(size_t count) : heap_(count > LOCAL_LINES * LINE ? new Line[count / LINE + 1] : nullptr) {}

    float *Data() { return reinterpret_cast<float *>(heap_ ? heap_.get() : local_); }

private:
    static constexpr size_t LINE = 16, LOCAL_LINES = 512;
    struct alignas(64) Line {
        float values[LINE];
    };

    Line local_[LOCAL_LINES];
    std::unique_ptr<Line[]> heap_;
};

} // namespace atb::kernels
