// The product for a few rows. Its time goes into reading b, so b is read once, in long runs, and never packed.
#pragma once

#include "simd/gemm/finish.h"
#include "simd/gemm/pack.h"

namespace atb_py::simd::ATB_SIMD_ISA {

/// Rows whose sums stay in registers. Further rows take a second pass over the same weights, from the cache.
constexpr size_t kPassRows = 4;

/// Lines, or vectors of lines, that a pass covers.
constexpr size_t kPassWidth = 4;

/// The hardware stops fetching ahead at each page's end.
ATB_SIMD_INLINE void FetchAhead(const void *address, size_t bytes)
{
    __builtin_prefetch(reinterpret_cast<const void *>(reinterpret_cast<uintptr_t>(address) + bytes));
}

/// How far to fetch ahead in a long run of memory, and in the short runs of an ND matrix that is swept across its
/// lines.
constexpr size_t kLongRunAhead = 1024, kShortRunAhead = 256;

struct Pass {
    size_t line, lineStep; ///< Lines, or vectors of lines, start at line, line + lineStep, ...
    size_t depth, depthEnd;
    const uint32_t *rows; ///< Packed, from `depth` on.
    size_t rowStride;
    uint32_t *sums; ///< Of `line`.
    size_t sumStride;
};

/// How much of a pass's width fits the registers at once.
template <size_t Rows>
constexpr size_t kWidthAtOnce = kVectorRegisters == 32 || Rows <= 2 ? kPassWidth : kPassWidth / 2;

/// The sum of the lanes of each of four vectors.
template <class Sum> ATB_SIMD_INLINE Vec<Sum, 4> SumEach(Vec<Sum> a, Vec<Sum> b, Vec<Sum> c, Vec<Sum> d)
{
    const auto merge = [](Vec<Sum> x, Vec<Sum> y) {
        VecF low, high;
        Interleave(VecF(x), VecF(y), low, high);
        return Vec<Sum>(low) + Vec<Sum>(high);
    };
    struct Quads {
        Vec<Sum, 4> at[kLanes / 4];
    };
    const auto quads = BitCast<Quads>(merge(merge(a, c), merge(b, d)));
    Vec<Sum, 4> totals = quads.at[0];
#pragma GCC unroll 3
    for (size_t i = 1; i < kLanes / 4; ++i) {
        totals += quads.at[i];
    }
    return totals;
}

/// For weights stored line by line: lanes run along the depth and are summed at the end.
template <class Format, size_t Rows> void PassAlongDepth(const Operand<typename Format::Element> &b, const Pass &pass)
{
    using Product = typename Format::Product;
    using Sum = typename Product::Sum;
    constexpr size_t kWidth = kWidthAtOnce<Rows>;
    for (size_t first = 0; first < kPassWidth; first += kWidth) {
        Vec<Sum> sums[Rows][kPassWidth] = {};
        size_t lines[kWidth];
#pragma GCC unroll 4
        for (size_t j = 0; j < kWidth; ++j) {
            lines[j] = Min(pass.line + (first + j) * pass.lineStep, b.rows - 1);
        }
        const uint32_t *rows = pass.rows;
        size_t depth = pass.depth;
        const auto step = [&](auto edge) __attribute__((always_inline)) {
            VecU raw[kWidth];
#pragma GCC unroll 4
            for (size_t j = 0; j < kWidth; ++j) {
                FetchAhead(b.At(lines[j], depth), kLongRunAhead);
                raw[j] = Format::Raw(b, lines[j], depth, edge);
            }
#pragma GCC unroll 2
            for (size_t part = 0; part < Format::kParts; ++part, rows += kLanes) {
#pragma GCC unroll 4
                for (size_t row = 0; row < Rows; ++row) {
                    const auto factors = LoadBits<VecU>(rows + row * pass.rowStride);
#pragma GCC unroll 4
                    for (size_t j = 0; j < kWidth; ++j) {
                        sums[row][j] = Product::MultiplyAdd(factors, Format::Part(raw[j], part), sums[row][j]);
                    }
                }
            }
        };
        for (; depth + kStepDepth<Format> <= pass.depthEnd; depth += kStepDepth<Format>) {
            step(std::false_type{});
        }
        if (depth < pass.depthEnd) {
            step(std::true_type{});
        }
#pragma GCC unroll 4
        for (size_t row = 0; row < Rows; ++row) {
            const Vec<Sum, 4> totals = SumEach<Sum>(sums[row][0], sums[row][1], sums[row][2], sums[row][3]);
#pragma GCC unroll 4
            for (size_t j = 0; j < kWidth; ++j) {
                uint32_t *target = pass.sums + row * pass.sumStride + (first + j) * pass.lineStep;
                StoreBits(target, LoadBits<Sum>(target) + totals[j]);
            }
        }
    }
}

/// For weights stored depth by depth: each lane is a line.
template <class Format, size_t Rows, class Edge = std::false_type>
void PassAcrossLines(const Operand<typename Format::Element> &b, const Pass &pass)
{
    using Product = typename Format::Product;
    using Sums = Vec<typename Product::Sum>;
    constexpr size_t kWidth = kWidthAtOnce<Rows>;
    const size_t ahead = b.isNz ? kLongRunAhead : kShortRunAhead;
    for (size_t offset = 0; offset < kPassWidth * kLanes; offset += kWidth * kLanes) {
        Sums sums[Rows][kWidth] = {};
        const uint32_t *rows = pass.rows;
        for (size_t depth = pass.depth; depth < pass.depthEnd; rows += kStepWords<Format>) {
#pragma GCC unroll 1
            for (size_t i = 0; i < kLanes; ++i, depth += Format::kPerLane) {
#pragma GCC unroll 2
                for (size_t part = 0; part < Format::kParts; ++part) {
#pragma GCC unroll 4
                    for (size_t v = 0; v < kWidth; ++v) {
                        const size_t line = pass.line + offset + v * kLanes;
                        if (part == v % Format::kParts) {
#pragma GCC unroll 2
                            for (size_t next = part; next < Format::kPerLane; next += Format::kParts) {
                                FetchAhead(b.At(depth + next, line), ahead);
                            }
                        }
                        const VecU words = Format::AcrossLines(b, line, depth + part, Edge{});
#pragma GCC unroll 4
                        for (size_t row = 0; row < Rows; ++row) {
                            const VecU factor = rows[row * pass.rowStride + part * kLanes + i] + VecU{};
                            sums[row][v] = Product::MultiplyAdd(factor, words, sums[row][v]);
                        }
                    }
                }
            }
        }
#pragma GCC unroll 4
        for (size_t row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
            for (size_t v = 0; v < kWidth; ++v) {
                uint32_t *target = pass.sums + row * pass.sumStride + offset + v * kLanes;
                StoreBits(target, LoadBits<Sums>(target) + sums[row][v]);
            }
        }
    }
}

template <class Format> class StreamedTile {
public:
    StreamedTile(const Gemm &gemm, const GemmTile &tile, GemmScratch &scratch)
        : gemm_(gemm), tile_(tile), scratch_(scratch), b_(Input::B(gemm)),
          sumStride_(RoundUp(tile.columns, kPassWidth * kLanes))
    {
    }

    void Multiply()
    {
        std::memset(scratch_.sums, 0, tile_.rows * sumStride_ * sizeof(uint32_t));
        // Where successive depths lie far apart, a few of them are swept across the whole tile.
        const size_t sweepDepth = b_.alongDepth != b_.isNz ? kChunkDepth
                                  : b_.isNz                ? 16 * Input::kBlock
                                                           : kStepDepth<Format>;
        for (size_t chunk = 0; chunk < gemm_.k; chunk += kChunkDepth) {
            const size_t chunkEnd = Min(gemm_.k, chunk + kChunkDepth);
            // The odd stride keeps the rows in different sets of the cache.
            const size_t rowStride = WordsFor<Format>(chunkEnd - chunk) | kLanes;
            PackRows<Format>(Input::A(gemm_), {tile_.row, tile_.rows, chunk, chunkEnd - chunk}, scratch_.rows,
                             rowStride);
            for (size_t depth = chunk; depth < chunkEnd; depth += sweepDepth) {
                const Pass pass{tile_.column,
                                1,
                                depth,
                                Min(chunkEnd, depth + sweepDepth),
                                scratch_.rows + WordsFor<Format>(depth - chunk),
                                rowStride,
                                scratch_.sums,
                                sumStride_};
                b_.alongDepth ? SweepAlongDepth(pass) : SweepAcrossLines(pass);
            }
        }
        Finish(gemm_, tile_, {scratch_.sums, sumStride_});
    }

private:
    using Input = Operand<typename Format::Element>;
    using PassLoop = void (*)(const Input &, const Pass &);
    static constexpr size_t kChunkWords = 8192, kChunkDepth = DepthOf<Format>(kChunkWords);
    static_assert(kMaxStreamedRows * (kChunkWords + kLanes) <= kMaxPackedRowWords);

    /// Runs `pass`, moved on by `column`, over all rows. `byRows[i]` takes i + 1 rows.
    template <size_t MostRows> void RunPass(const PassLoop (&byRows)[MostRows], Pass pass, size_t column) const
    {
        pass.line += column;
        pass.sums += column;
        for (size_t row = 0; row < tile_.rows; row += MostRows) {
            byRows[Min(MostRows, tile_.rows - row) - 1](b_, pass);
            pass.rows += MostRows * pass.rowStride;
            pass.sums += MostRows * pass.sumStride;
        }
    }

    void SweepAlongDepth(Pass pass) const
    {
        static constexpr PassLoop kByRows[kPassRows] = {PassAlongDepth<Format, 1>, PassAlongDepth<Format, 2>,
                                                        PassAlongDepth<Format, 3>, PassAlongDepth<Format, 4>};
        // ND lines from distant parts of the tile make long runs of memory; in NZ order, neighbouring lines do.
        const size_t passes = DivideUp(tile_.columns, kPassWidth);
        pass.lineStep = b_.isNz ? 1 : passes;
        for (size_t i = 0; i < passes; ++i) {
            RunPass(kByRows, pass, b_.isNz ? i * kPassWidth : i);
        }
    }

    void SweepAcrossLines(const Pass &pass) const
    {
        static constexpr PassLoop kByRows[kPassRows] = {PassAcrossLines<Format, 1>, PassAcrossLines<Format, 2>,
                                                        PassAcrossLines<Format, 3>, PassAcrossLines<Format, 4>};
        static constexpr PassLoop kAtEdge[] = {PassAcrossLines<Format, 1, std::true_type>};
        Pass whole = pass, rest = pass;
        whole.depthEnd = rest.depth = pass.depthEnd / kStepDepth<Format> * kStepDepth<Format>;
        rest.rows += WordsFor<Format>(rest.depth - pass.depth);
        for (size_t column = 0; column < tile_.columns; column += kPassWidth * kLanes) {
            if (tile_.column + column + kPassWidth * kLanes <= gemm_.n) {
                RunPass(kByRows, whole, column);
            } else {
                RunPass(kAtEdge, whole, column);
            }
            if (rest.depth < rest.depthEnd) {
                RunPass(kAtEdge, rest, column);
            }
        }
    }

    const Gemm &gemm_;
    const GemmTile tile_;
    GemmScratch &scratch_;
    const Input b_;
    const size_t sumStride_;
};

template <class Format> void MultiplyStreaming(const Gemm &gemm, const GemmTile &tile, GemmScratch &scratch)
{
    StreamedTile<Format>(gemm, tile, scratch).Multiply();
}

} // namespace atb_py::simd::ATB_SIMD_ISA
