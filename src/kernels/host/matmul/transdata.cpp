#include <algorithm>
#include <cstring>

#include "host/matmul/matmul.h"
#include "mki/host_kernel.h"

namespace atb::kernels {
namespace {

/// Calls `copy(ndOffset, nzOffset, bytes)` for each NZ block of the rows that a kernel block covers. `bytes` leaves out
/// the padding, and is a compile-time constant for whole NZ blocks.
template <class Copy> void ForEachNzBlock(const TransdataTiling &t, int64_t block, Copy copy)
{
    const int64_t matrix = block / t.blocksPerMatrix, begin = block % t.blocksPerMatrix * t.rowsPerBlock;
    const int64_t end = std::min(t.nzRows, begin + t.rowsPerBlock);
    // Few enough rows at a time that their cache lines survive from one NZ block to the next at any row length.
    constexpr int64_t ROWS_AT_ONCE = 8;
    for (int64_t first = begin; first < end; first += ROWS_AT_ONCE) {
        const int64_t last = std::min(end, first + ROWS_AT_ONCE);
        for (int64_t column = 0; column < t.nzBlocks; ++column) {
            const int64_t bytes = std::clamp<int64_t>(t.rowBytes - column * NZ_BLOCK_BYTES, 0, NZ_BLOCK_BYTES);
            for (int64_t row = first; row < last; ++row) {
                const int64_t nd = (matrix * t.rows + row) * t.rowBytes + column * NZ_BLOCK_BYTES;
                const int64_t nz = ((matrix * t.nzBlocks + column) * t.nzRows + row) * NZ_BLOCK_BYTES;
                if (row >= t.rows || bytes == 0) {
                    copy(0, nz, 0);
                } else if (bytes == NZ_BLOCK_BYTES) {
                    copy(nd, nz, std::integral_constant<int64_t, NZ_BLOCK_BYTES>{});
                } else {
                    copy(nd, nz, bytes);
                }
            }
        }
    }
}

} // namespace

ATB_HOST_KERNEL(NdToNzKernel, TransdataTiling)
{
    ForEachNzBlock(t, block, [source = args.In(0), target = args.Out(0)](int64_t nd, int64_t nz, auto bytes) {
        std::memcpy(target + nz, source + nd, bytes);
        std::memset(target + nz + bytes, 0, NZ_BLOCK_BYTES - bytes);
    });
}

ATB_HOST_KERNEL(NzToNdKernel, TransdataTiling)
{
    ForEachNzBlock(t, block, [source = args.In(0), target = args.Out(0)](int64_t nd, int64_t nz, auto bytes) {
        std::memcpy(target + nd, source + nz, bytes);
    });
}

} // namespace atb::kernels
