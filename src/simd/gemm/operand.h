// Reading an operand, ND or NZ.
//
// A *line* is a row of op(a) or a column of op(b); *depth* is the index that is summed over.
#pragma once

#include "simd/gemm/tile.h"
#include "simd/vec_memory.h"

namespace atb_py::simd::ATB_SIMD_ISA {

constexpr size_t kCacheLineBytes = 64;

template <class T> struct Operand {
    static constexpr size_t kBlock = kNzBlockBytes / sizeof(T);

    Operand(const GemmMatrix &matrix, bool linesAreRows, size_t lines, size_t depth)
        : data(static_cast<const T *>(matrix.data)), rowStride(matrix.rowStride),
          blockStride(matrix.blockStride == 0 ? kBlock : matrix.blockStride), rows(linesAreRows ? lines : depth),
          columns(linesAreRows ? depth : lines), isNz(matrix.blockStride != 0), alongDepth(linesAreRows)
    {
    }

    static Operand A(const Gemm &gemm)
    {
        Operand a(gemm.a, !gemm.transposeA, gemm.aRows == nullptr ? gemm.m : INT32_MAX, gemm.k);
        a.picks = gemm.aRows;
        return a;
    }

    static Operand B(const Gemm &gemm) { return {gemm.b, gemm.transposeB, gemm.n, gemm.k}; }

    ATB_SIMD_INLINE const T *At(size_t row, size_t column) const
    {
        return data + (column / kBlock * blockStride + column % kBlock) + row * rowStride;
    }

    /// Whether the operand has `lineEnd` lines and a depth of `depthEnd`, or more.
    bool Reaches(size_t lineEnd, size_t depthEnd) const
    {
        return alongDepth ? lineEnd <= rows && depthEnd <= columns : lineEnd <= columns && depthEnd <= rows;
    }

    const T *data;
    size_t rowStride, blockStride, rows, columns;
    bool isNz;
    bool alongDepth;                ///< Whether a stored row is one line, as opposed to one depth of all lines.
    const int32_t *picks = nullptr; ///< The stored row of each line. Only PackRows heeds it.
};

/// Lines and depths of an operand. `depth` starts a step (see formats.h).
struct Region {
    size_t line, lines, depth, depths;
};

template <size_t Bytes> using Run = Vec<uint8_t, Bytes>;

/// `Count` elements of a stored row, starting at a multiple of `Count`.
template <size_t Count, class T>
ATB_SIMD_INLINE Run<Count * sizeof(T)> LoadRun(const Operand<T> &operand, size_t row, size_t column, std::false_type)
{
    const T *source = operand.At(row, column);
#if ATB_SIMD_BYTES == 64
    if constexpr (Count * sizeof(T) == 2 * kNzBlockBytes) {
        return Run<64>(_mm512_inserti64x4(_mm512_castsi256_si512(LoadBits<__m256i>(source)),
                                          LoadBits<__m256i>(source + operand.blockStride), 1));
    } else
#endif
    {
        return LoadBits<Run<Count * sizeof(T)>>(source);
    }
}

/// Stands for std::false_type where the operand is known to be ND.
struct InsideNd {};

template <size_t Count, class T>
ATB_SIMD_INLINE Run<Count * sizeof(T)> LoadRun(const Operand<T> &operand, size_t row, size_t column, InsideNd)
{
    return LoadBits<Run<Count * sizeof(T)>>(operand.data + row * operand.rowStride + column);
}

/// The same at the operand's edges, with zeros for whatever lies outside it.
template <size_t Count, class T>
__attribute__((noinline)) Run<Count * sizeof(T)> LoadRun(const Operand<T> &operand, size_t row, size_t column,
                                                         std::true_type)
{
    using Result = Run<Count * sizeof(T)>;
    if (row >= operand.rows || column >= operand.columns) {
        return Result{};
    }
    const size_t count = operand.columns - column;
    if (count >= Count) {
        return LoadRun<Count>(operand, row, column, std::false_type{});
    }
    const T *source = operand.At(row, column);
    if (!operand.isNz || count <= operand.kBlock) {
        return LoadBits<Result>(source, count * sizeof(T));
    }
    T joined[Count + Operand<T>::kBlock] = {};
    std::memcpy(joined, source, kNzBlockBytes);
    std::memcpy(joined + operand.kBlock, source + operand.blockStride, (count - operand.kBlock) * sizeof(T));
    return LoadBits<Result>(joined);
}

/// Calls `body(atEdge)` with std::true_type or std::false_type, which picks the LoadRun above.
template <class Body> ATB_SIMD_INLINE void WithEdge(bool atEdge, Body body)
{
    if (atEdge) {
        body(std::true_type{});
    } else {
        body(std::false_type{});
    }
}

} // namespace atb_py::simd::ATB_SIMD_ISA
