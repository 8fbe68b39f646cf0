// A list of the cache lines that will be needed next. Fetching them during the arithmetic hides the wait for memory.
#pragma once

#include "simd/gemm/operand.h"

namespace atb_py::simd::ATB_SIMD_ISA {

class Lookahead {
public:
    /// Lines are fetched this many at a time.
    static constexpr size_t kBurst = 4;

    void Clear() { count_ = 0; }
    const uintptr_t *Lines() const { return lines_; }

    /// A multiple of kBurst.
    size_t Count() const { return count_; }

    /// Adds `runs` runs of memory, `stride` bytes apart, if the list has room.
    void Add(const void *start, size_t runs, size_t runBytes, size_t stride)
    {
        // Of an unaligned run this leaves out the first line, which came with the run before it.
        const uintptr_t first = reinterpret_cast<uintptr_t>(start) + kCacheLineBytes - 1;
        const size_t linesPerRun = DivideUp(runBytes, kCacheLineBytes);
        if (runs > linesPerRun) {
            AddGrid(first, linesPerRun, kCacheLineBytes, runs, stride);
        } else {
            AddGrid(first, runs, stride, linesPerRun, kCacheLineBytes);
        }
    }

    template <class T> void Add(const Operand<T> &operand, const Region &region)
    {
        const bool along = operand.alongDepth;
        const T *start = along ? operand.At(region.line, region.depth) : operand.At(region.depth, region.line);
        const size_t rows = along ? region.lines : region.depths, columns = along ? region.depths : region.lines;
        if (operand.isNz) {
            Add(start, DivideUp(columns, operand.kBlock), rows * kNzBlockBytes, operand.blockStride * sizeof(T));
        } else {
            Add(start, rows, columns * sizeof(T), operand.rowStride * sizeof(T));
        }
    }

private:
    static constexpr size_t kCapacity = 2048;

    void AddGrid(uintptr_t first, size_t outerCount, size_t outerStep, size_t innerCount, size_t innerStep)
    {
        using Burst = Vec<uintptr_t, kBurst>;
        const size_t padded = RoundUp(innerCount, kBurst);
        for (size_t outer = 0; outer < outerCount && count_ + padded <= kCapacity; ++outer, count_ += padded) {
            uintptr_t *const target = lines_ + count_;
            Burst addresses = Burst{0, innerStep, 2 * innerStep, 3 * innerStep} + (first + outer * outerStep);
#pragma GCC unroll 4
            for (size_t i = 0; i < padded; i += kBurst, addresses += kBurst * innerStep) {
                std::memcpy(target + i, &addresses, sizeof(addresses));
            }
        }
    }

    alignas(32) uintptr_t lines_[kCapacity];
    size_t count_ = 0;
};

/// Fetches the rows of a rectangle in order, a piece at a time, for a loop that will read it column by column.
class RowFetcher {
public:
    RowFetcher(uintptr_t start, size_t rowBytes, size_t stride)
        : row_(start), rowBytes_(RoundUp(rowBytes, kCacheLineBytes)), stride_(stride)
    {
    }

    void Fetch(size_t bytes)
    {
        for (size_t done = 0; done < bytes; done += kCacheLineBytes) {
            __builtin_prefetch(reinterpret_cast<const void *>(row_ + offset_), 0, 2);
            offset_ += kCacheLineBytes;
            if (offset_ == rowBytes_) {
                offset_ = 0;
                row_ += stride_;
            }
        }
    }

private:
    uintptr_t row_;
    const size_t rowBytes_, stride_;
    size_t offset_ = 0;
};

} // namespace atb_py::simd::ATB_SIMD_ISA
