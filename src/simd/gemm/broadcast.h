// The product for ND weights stored line by line, in a Format whose words are the input's own bytes. The roles of the
// blocked loop are swapped: each lane is a row, and the weights are broadcast from where they lie, so they are neither
// packed nor summed across lanes.
//
// A *band* is up to kBandVectors vectors of rows. Sums lie transposed, in squares, until their last chunk of depth.
#pragma once

#include "simd/gemm/finish.h"
#include "simd/gemm/pack.h"

namespace atb_py::simd::ATB_SIMD_ISA {

constexpr size_t kBandVectors = 3, kBandLines = 8;
static_assert(kLanes == kBroadcastRowUnit);

/// One call of the innermost loop.
struct BandBlock {
    const char *lines[kBandLines];
    size_t steps;
    const uint32_t *rows; ///< For each word of depth, the band's vectors.
    uint32_t *sums;
    bool addToSums;
    /// A step fetches kBandLines addresses, `fetchSpread` apart, and then moves on by `fetchStep`.
    uintptr_t fetch;
    size_t fetchSpread, fetchStep;
};

template <class Product, size_t Vectors> void MultiplyBand(const BandBlock &block)
{
    using Sums = Vec<typename Product::Sum>;
    // A single vector alternates between two sets of sums, so that the multiplier does not wait for its own results.
    constexpr size_t kSets = Vectors == 1 ? 2 : 1, kQuad = 4;
    Sums sums[kSets * Vectors][kBandLines] = {};
    const uint32_t *rows = block.rows;
    const size_t spread = block.fetchSpread;
    uintptr_t fetch = block.fetch;
    for (size_t byte = 0; byte < block.steps * kVectorBytes; fetch += block.fetchStep - kBandLines * spread) {
#pragma GCC unroll 1
        for (size_t quad = 0; quad < kLanes / kQuad; ++quad, byte += kQuad * sizeof(uint32_t)) {
#pragma GCC unroll 8
            for (size_t i = 0; i < kBandLines * kQuad / kLanes; ++i, fetch += spread) {
                __builtin_prefetch(reinterpret_cast<const void *>(fetch));
            }
#pragma GCC unroll 4
            for (size_t word = 0; word < kQuad; ++word, rows += Vectors * kLanes) {
                VecU factors[Vectors];
#pragma GCC unroll 3
                for (size_t v = 0; v < Vectors; ++v) {
                    factors[v] = InRegister(LoadBits<VecU>(rows + v * kLanes));
                }
#pragma GCC unroll 8
                for (size_t j = 0; j < kBandLines; ++j) {
                    const uint32_t weight = LoadBits<uint32_t>(block.lines[j] + byte + word * sizeof(uint32_t));
                    const VecU words = InRegister(weight + VecU{}) ^ Product::kFlippedBits;
#pragma GCC unroll 3
                    for (size_t v = 0; v < Vectors; ++v) {
                        Sums &sum = sums[v + word % kSets][j];
                        sum = Product::MultiplyAdd(factors[v], words, sum);
                    }
                }
            }
        }
    }
    uint32_t *const targets = block.sums;
    const bool adds = block.addToSums;
#pragma GCC unroll 24
    for (size_t i = 0; i < Vectors * kBandLines; ++i) {
        const size_t v = i / kBandLines, j = i % kBandLines;
        uint32_t *target = targets + (v * kLanes + j) * kColumnUnit;
        const Sums sum = kSets == 1 ? sums[v][j] : sums[v][j] + sums[kSets - 1][j];
        StoreBits(target, adds ? sum + LoadBits<Sums>(target) : sum);
    }
}

template <class Format> class BroadcastTile {
public:
    BroadcastTile(const Gemm &gemm, const GemmTile &tile, GemmScratch &scratch)
        : gemm_(gemm), tile_(tile), scratch_(scratch), b_(Input::B(gemm)), vectors_(DivideUp(tile.rows, kLanes)),
          bands_(DivideUp(vectors_, kBandVectors))
    {
    }

    void Multiply()
    {
        // Chunks decide the order of summation, so they rest on the whole product and not on this tile.
        const size_t mostRows = RoundUp(Min(gemm_.m, kMaxTileRows), kLanes), steps = DivideUp(gemm_.k, kStep);
        const size_t chunks = Max<size_t>(1, DivideUp(steps, kMaxPackedRowWords / (mostRows * kLanes)));
        const size_t chunkDepth = DivideUp(steps, chunks) * kStep;
        for (size_t chunk = 0; chunk < chunks; ++chunk) {
            depth_ = Min(gemm_.k, chunk * chunkDepth);
            depths_ = Min(chunkDepth, gemm_.k - depth_);
            PackChunk();
            for (size_t column = 0; column < tile_.columns; column += kColumnUnit) {
                // With one chunk, a panel is finished before the next begins and can pass its place on.
                uint32_t *sums = scratch_.sums + (chunks == 1 ? 0 : column * vectors_ * kLanes);
                const GemmTile panel{tile_.row, tile_.rows, tile_.column + column,
                                     Min(kColumnUnit, tile_.columns - column)};
                for (size_t j = 0; j < panel.columns; j += kBandLines) {
                    MultiplyLines(panel.column + j, sums + j / kLanes * kLanes + j % kLanes * kColumnUnit, chunk != 0);
                    if (chunk + 1 == chunks) {
                        FetchOutput(panel, j / kBandLines);
                    }
                }
                if (chunk + 1 == chunks) {
                    FinishPanel(panel, sums);
                }
            }
        }
    }

private:
    using Element = typename Format::Element;
    using Input = Operand<Element>;
    using Product = typename Format::Product;
    static constexpr size_t kStep = kStepDepth<Format>, kBytesAhead = 8192;

    size_t FirstVectorOf(size_t band) const { return band * vectors_ / bands_; }
    uint32_t *PackedFrom(size_t vector) const { return scratch_.rows + vector * kLanes * WordsFor<Format>(depths_); }

    void PackChunk()
    {
        const Input a = Input::A(gemm_);
        for (size_t band = 0; band < bands_; ++band) {
            const size_t first = FirstVectorOf(band), vectors = FirstVectorOf(band + 1) - first;
            for (size_t v = 0; v < vectors; ++v) {
                const size_t row = (first + v) * kLanes;
                PackVector(a, row, PackedFrom(first) + v * kLanes, vectors * kLanes);
            }
        }
    }

    void PackVector(const Input &a, size_t row, uint32_t *words, size_t stride)
    {
        VecU square[kLanes] = {};
        const size_t rows = Min(kLanes, tile_.rows - row);
        for (size_t depth = 0; depth < depths_; depth += kStep, words += kLanes * stride) {
            const Region region{tile_.row + row, rows, depth_ + depth, Min(kStep, depths_ - depth)};
            PackRows<Format>(a, region, reinterpret_cast<uint32_t *>(square), kLanes);
            ForEachColumn(square, [&](size_t word, VecU column) {
                StoreBits(words + word * stride, column);
                if constexpr (Product::kFlippedBits != 0) {
                    const VecU excess = LoadBits<VecU>(rowExcess_ + row);
                    StoreBits(rowExcess_ + row, Product::MultiplyAdd(column, Product::kFlippedBits + VecU{}, excess));
                }
            });
        }
    }

    void MultiplyLines(size_t line, uint32_t *sums, bool addToSums) const
    {
        BandBlock block;
        block.steps = depths_ / kStep;
        block.addToSums = addToSums;
        for (size_t j = 0; j < kBandLines; ++j) {
            block.lines[j] = reinterpret_cast<const char *>(b_.At(Min(line + j, b_.rows - 1), depth_));
        }
        // Lines that follow one another in memory arrive fastest when they are fetched as a single stream.
        const size_t lineBytes = b_.rowStride * sizeof(Element);
        const bool unbroken = b_.rowStride == depths_;
        block.fetch =
            reinterpret_cast<uintptr_t>(block.lines[0]) + Max(kBandLines * lineBytes, unbroken ? kBytesAhead : 0);
        block.fetchSpread = unbroken ? kVectorBytes : lineBytes;
        block.fetchStep = unbroken ? kBandLines * kVectorBytes : kVectorBytes;
        RunBands(block, 0, sums);

        if (const size_t whole = block.steps; whole * kStep < depths_) {
            VecU rest[kBandLines];
            for (size_t j = 0; j < kBandLines; ++j) {
                rest[j] = Format::Raw(b_, line + j, depth_ + whole * kStep, std::true_type{});
                block.lines[j] = reinterpret_cast<const char *>(rest + j);
            }
            block.steps = 1;
            block.addToSums = true;
            RunBands(block, whole * kLanes, sums);
        }
    }

    void RunBands(BandBlock &block, size_t firstWord, uint32_t *sums) const
    {
        static constexpr void (*kByVectors[kBandVectors])(const BandBlock &) = {
            MultiplyBand<Product, 1>, MultiplyBand<Product, 2>, MultiplyBand<Product, 3>};
        for (size_t band = 0, first = 0; band < bands_; ++band) {
            const size_t vectors = FirstVectorOf(band + 1) - first;
            block.rows = PackedFrom(first) + firstWord * vectors * kLanes;
            block.sums = sums + first * kLanes * kColumnUnit;
            kByVectors[vectors - 1](block);
            first += vectors;
        }
    }

    /// Fetches one of kColumnUnit / kBandLines parts of a panel's output.
    void FetchOutput(const GemmTile &panel, size_t part) const
    {
        const size_t size = SizeOf(gemm_.outputType);
        for (size_t i = part; i < panel.rows; i += kColumnUnit / kBandLines) {
            const size_t offset = PickRow(gemm_.cRows, panel.row + i) * gemm_.cStride + panel.column;
            for (size_t byte = 0; byte < panel.columns * size; byte += kCacheLineBytes) {
                __builtin_prefetch(static_cast<const char *>(gemm_.c) + offset * size + byte, 0, 2);
            }
        }
    }

    void FinishPanel(const GemmTile &panel, uint32_t *sums) const
    {
        for (size_t row = 0; row < panel.rows; row += kLanes) {
            for (size_t column = 0; column < panel.columns; column += kLanes) {
                uint32_t *const corner = sums + row * kColumnUnit + column;
                VecU square[kLanes];
#pragma GCC unroll 16
                for (size_t j = 0; j < kLanes; ++j) {
                    square[j] = LoadBits<VecU>(corner + j * kColumnUnit);
                }
                ForEachColumn(square,
                              [&](size_t i, VecU sumsOfRow) { StoreBits(corner + i * kColumnUnit, sumsOfRow); });
            }
        }
        Finish(gemm_, panel, {sums, kColumnUnit, rowExcess_});
    }

    const Gemm &gemm_;
    const GemmTile tile_;
    GemmScratch &scratch_;
    const Input b_;
    const size_t vectors_, bands_;
    size_t depth_ = 0, depths_ = 0; ///< Of the current chunk.
    uint32_t rowExcess_[RoundUp(kMaxTileRows, kLanes)] = {};
};

template <class Format> void MultiplyBroadcasting(const Gemm &gemm, const GemmTile &tile, GemmScratch &scratch)
{
    BroadcastTile<Format>(gemm, tile, scratch).Multiply();
}

} // namespace atb_py::simd::ATB_SIMD_ISA
