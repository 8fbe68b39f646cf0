// The matrix product that every operator uses: c = finish(op(a) * op(b)), one output tile at a time.
//
//     Gemm gemm;
//     gemm.inputType = gemm.outputType = ElementType::BFloat16;
//     gemm.m = m, gemm.n = n, gemm.k = k;
//     gemm.a = GemmMatrix::Nd(x, k);
//     gemm.b = GemmMatrix::Nd(weight, k), gemm.transposeB = true;
//     gemm.c = y, gemm.cStride = n;
//     const GemmTiling tiling = TileGemm(gemm, threads);  // reads no pointer, so it can be planned ahead
//     RunGemmTile(gemm, tiling, index);                   // for each index below tiling.Count(), on any thread
//
// Sums are float, or exact int32 for int8 inputs. Results do not depend on the tiling. Nothing is kept between calls,
// and nothing outside the matrices is read, NZ padding included.
#pragma once

#include <cstdint>

#include "simd/element_type.h"
#include "simd/isa.h"

namespace atb_py::simd {

/// NZ order cuts each row into blocks of this size, and stores all rows' first blocks, then their second, and so on.
constexpr size_t kNzBlockBytes = 32;

/// A matrix as it is stored, before any transposition. Strides count elements.
struct GemmMatrix {
    const void *data = nullptr;
    size_t rowStride = 0;
    size_t blockStride = 0; ///< From one NZ block of a row to the next; 0 for ND.

    static GemmMatrix Nd(const void *data, size_t rowStride) { return {data, rowStride, 0}; }

    /// `storedRows` includes the padding.
    static GemmMatrix Nz(const void *data, size_t storedRows, ElementType type)
    {
        const size_t block = kNzBlockBytes / SizeOf(type);
        return {data, block, storedRows * block};
    }
};

/// What happens to the sum for row i and column j, in the order of the fields. Null pointers skip their steps.
struct GemmEpilogue {
    /// Adds bias[j * biasStep]. Int32 for int8 inputs, and then the addition is exact. A 16-bit bias is added to a
    /// sum that has been rounded to the output type.
    const void *bias = nullptr;
    ElementType biasType = ElementType::Float32;
    size_t biasStep = 1;

    /// Multiplies by columnScales[j * columnScaleStep]. Step 2 reads floats from the low halves of 64-bit elements.
    const float *columnScales = nullptr;
    size_t columnScaleStep = 1;

    /// Multiplies by rowScales[i].
    const float *rowScales = nullptr;

    /// Adds addend[i * cStride + j]. It may be `c` itself.
    const float *addend = nullptr;
};

struct Gemm {
    ElementType inputType = ElementType::Float32; ///< Of both `a` and `b`: any but Int32.
    /// Float32, Float16 or BFloat16. With int8 inputs also Int32, which takes no step of the epilogue but the bias.
    ElementType outputType = ElementType::Float32;
    size_t m = 0, n = 0, k = 0; ///< Any may be 0.
    GemmMatrix a;               ///< [m, k], or [k, m] with transposeA.
    GemmMatrix b;               ///< [k, n], or [n, k] with transposeB.
    bool transposeA = false, transposeB = false;
    void *c = nullptr; ///< [m, n], ND. It must not overlap `a` or `b`.
    size_t cStride = 0;
    GemmEpilogue epilogue;

    /// If set, row i of the product takes row aRows[i] of `a`, which is not transposed, and of the row scales.
    const int32_t *aRows = nullptr;
    /// If set, row i goes to row cRows[i] of `c` and of the addend. Only RunGemmColumns copes with repeated rows.
    const int32_t *cRows = nullptr;
};

struct GemmTiling {
    size_t rows = 0, columns = 0; ///< Of a whole tile.
    size_t rowTiles = 0, columnTiles = 0;

    size_t Count() const { return rowTiles * columnTiles; }
};

/// Cuts the output into tiles that suit the caches and keep `threads` busy. Small products stay in one tile.
/// For a batch of products, pass the threads that each can expect: the pool's size divided by the batch, rounded up.
ATB_SIMD_API GemmTiling TileGemm(const Gemm &gemm, size_t threads);

/// Computes one tile of a tiling that TileGemm gave for a product that differs at most in its pointers.
ATB_SIMD_API void RunGemmTile(const Gemm &gemm, const GemmTiling &tiling, size_t index);

constexpr size_t kGemmColumnUnit = 64;

/// Computes `count` columns of the product on the calling thread. `first` is a multiple of kGemmColumnUnit.
ATB_SIMD_API void RunGemmColumns(const Gemm &gemm, size_t first, size_t count);

/// Computes the whole product on the calling thread.
ATB_SIMD_API void RunGemm(const Gemm &gemm);

} // namespace atb_py::simd
