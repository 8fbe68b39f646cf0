// What the tiling and the per-instruction-set loops agree on.
#pragma once

#include "simd/gemm/gemm.h"

namespace atb_py::simd {

constexpr size_t DivideUp(size_t value, size_t divisor) { return (value + divisor - 1) / divisor; }
constexpr size_t RoundUp(size_t value, size_t multiple) { return DivideUp(value, multiple) * multiple; }

constexpr size_t PickRow(const int32_t *picks, size_t row) { return picks == nullptr ? row : picks[row]; }

/// A rectangle of the output. `column` is a multiple of kStreamedColumnUnit, and of kColumnUnit for blocked loops.
struct GemmTile {
    size_t row, rows, column, columns;
};

constexpr size_t kRowUnit = 6, kColumnUnit = kGemmColumnUnit, kStreamedColumnUnit = 32;

/// The most rows that the streaming loops take.
constexpr size_t kMaxStreamedRows = 16;

/// The broadcasting loops keep sums for a multiple of this many rows.
constexpr size_t kBroadcastRowUnit = 16;

/// Limits on a tile, and on the part of `a` that is packed at a time. The latter should fit the L2 cache with room to
/// spare.
constexpr size_t kMaxTileRows = 258, kMaxTileColumns = 4096, kMaxTileSums = 264 * 1024, kMaxPackedRowWords = 80 * 1024;

/// Working memory of the calling thread, in 32-bit words.
struct GemmScratch {
    alignas(64) uint32_t panel[kColumnUnit * 96];
    alignas(64) uint32_t rows[kMaxPackedRowWords];
    alignas(64) uint32_t sums[kMaxTileSums];
};

using GemmLoop = void (*)(const Gemm &gemm, const GemmTile &tile, GemmScratch &scratch);

/// Indexed by the input type.
struct GemmLoops {
    GemmLoop streaming[kElementTypeCount];
    GemmLoop blocked[kElementTypeCount];
};

const GemmLoops &Gemms();

/// The loops on dot-product instructions, from dot_products/.
struct DotProductLoops {
    GemmLoop streaming = nullptr, blocked = nullptr, broadcasting = nullptr;
};

namespace avx512_vnni {
DotProductLoops Int8Loops();
}
namespace neon_dot {
DotProductLoops Int8Loops();
}
namespace avx512_bf16 {
DotProductLoops BFloat16Loops();
}

} // namespace atb_py::simd
