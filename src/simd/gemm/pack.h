// Copies parts of the operands into scratch memory as words, padded with zeros.
#pragma once

#include "simd/gemm/formats.h"

namespace atb_py::simd::ATB_SIMD_ISA {

/// A *panel* is the columns of b that the innermost loop covers.
constexpr size_t kPanelVectors = kVectorRegisters / 8, kPanelColumns = kPanelVectors * kLanes;

/// Words 4 * quad to 4 * quad + 3 of the rows `row`, `row + 4`, ... of a square, side by side.
ATB_SIMD_INLINE VecF GatherQuads(const VecU *square, size_t row, size_t quad)
{
    const auto at = [&](size_t i) {
        return LoadBits<Vec<float, 4>>(reinterpret_cast<const char *>(square + row + 4 * i) + 16 * quad);
    };
#if ATB_SIMD_BYTES == 64
    const __m512 half = _mm512_insertf32x4(_mm512_castps128_ps512(at(0)), at(1), 1);
    return _mm512_insertf32x4(_mm512_insertf32x4(half, at(2), 2), at(3), 3);
#elif ATB_SIMD_BYTES == 32
    return _mm256_insertf128_ps(_mm256_castps128_ps256(at(0)), at(1), 1);
#else
    return at(0);
#endif
}

/// Interleaves the low and the high halves of each 128 bits of `a` and `b`.
ATB_SIMD_INLINE void Interleave(VecF a, VecF b, VecF &low, VecF &high)
{
#ifdef __x86_64__
    low = ATB_SIMD_X86(unpacklo_ps)(a, b);
    high = ATB_SIMD_X86(unpackhi_ps)(a, b);
#else
    low = VecF(vzip1q_f32(float32x4_t(a), float32x4_t(b)));
    high = VecF(vzip2q_f32(float32x4_t(a), float32x4_t(b)));
#endif
}

/// Calls `take(i, column)` for each column of a square of kLanes vectors. Loads do the shuffling that crosses lanes.
template <class Take> ATB_SIMD_INLINE void ForEachColumn(const VecU *square, Take take)
{
#pragma GCC unroll 1
    for (size_t quad = 0; quad < kLanes / 4; ++quad) {
        VecF mixed[4], columns[4];
        Interleave(GatherQuads(square, 0, quad), GatherQuads(square, 2, quad), mixed[0], mixed[1]);
        Interleave(GatherQuads(square, 1, quad), GatherQuads(square, 3, quad), mixed[2], mixed[3]);
        Interleave(mixed[0], mixed[2], columns[0], columns[1]);
        Interleave(mixed[1], mixed[3], columns[2], columns[3]);
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; ++i) {
            take(4 * quad + i, VecU(columns[i]));
        }
    }
}

template <class Format>
void PackRowsAlongDepth(const Operand<typename Format::Element> a, const Region region, uint32_t *words, size_t stride)
{
    const size_t end = region.depth + region.depths;
    for (size_t i = 0; i < region.lines; ++i, words += stride) {
        const size_t line = PickRow(a.picks, region.line + i);
        uint32_t *target = words;
        for (size_t depth = region.depth; depth < end; depth += kStepDepth<Format>) {
            const VecU raw = depth + kStepDepth<Format> <= end ? Format::Raw(a, line, depth, std::false_type{})
                                                               : Format::Raw(a, line, depth, std::true_type{});
#pragma GCC unroll 2
            for (size_t part = 0; part < Format::kParts; ++part, target += kLanes) {
                StoreBits(target, Format::Part(raw, part));
            }
        }
    }
}

template <class Format>
void PackRowsAcrossLines(const Operand<typename Format::Element> a, const Region region, uint32_t *words, size_t stride)
{
    const size_t lineEnd = region.line + region.lines;
    for (size_t word = 0; word < WordsFor<Format>(region.depths); word += kLanes) {
        const size_t part = word / kLanes % Format::kParts;
        const size_t depth = region.depth + word / kStepWords<Format> * kStepDepth<Format>;
        for (size_t line = region.line / kLanes * kLanes; line < lineEnd; line += kLanes) {
            VecU square[kLanes];
            WithEdge(!a.Reaches(line + kLanes, depth + kStepDepth<Format>), [&](auto edge) {
                for (size_t i = 0; i < kLanes; ++i) {
                    square[i] = Format::AcrossLines(a, line, depth + i * Format::kPerLane + part, edge);
                }
            });
            ForEachColumn(square, [&](size_t i, VecU column) {
                if (region.line <= line + i && line + i < lineEnd) {
                    StoreBits(words + (line + i - region.line) * stride + word, column);
                }
            });
        }
    }
}

/// Packs a region of `a` as rows of words, `stride` apart.
template <class Format>
void PackRows(const Operand<typename Format::Element> &a, const Region &region, uint32_t *words, size_t stride)
{
    (a.alongDepth ? PackRowsAlongDepth<Format> : PackRowsAcrossLines<Format>)(a, region, words, stride);
}

/// Adds to each packed row's `excess` what Product::kFlippedBits will add to its sums.
template <class Product>
void AddRowExcess(const uint32_t *words, size_t rows, size_t stride, size_t wordCount, uint32_t *excess)
{
    if constexpr (Product::kFlippedBits != 0) {
        for (size_t row = 0; row < rows; ++row, words += stride) {
            VecU sums{};
            for (size_t word = 0; word < wordCount; word += kLanes) {
                sums = Product::MultiplyAdd(LoadBits<VecU>(words + word), Product::kFlippedBits + VecU{}, sums);
            }
            excess[row] += ReduceSum(VecI(sums));
        }
    }
}

/// Packs one step of kLanes lines of `b` into their place in a panel.
template <class Format, class Edge>
ATB_SIMD_INLINE void PackSquare(const Operand<typename Format::Element> &b, size_t line, size_t depth, Edge edge,
                                uint32_t *words)
{
    const auto store = [words](size_t i, size_t part, VecU value) {
        StoreBits(words + (part * kLanes + i) * kPanelColumns, value ^ Format::Product::kFlippedBits);
    };
    if (b.alongDepth) {
        VecU square[kLanes];
#pragma GCC unroll 4
        for (size_t i = 0; i < kLanes; ++i) {
            square[i] = Format::Raw(b, line + i, depth, edge);
        }
        ForEachColumn(square, [&](size_t i, VecU raw) {
#pragma GCC unroll 2
            for (size_t part = 0; part < Format::kParts; ++part) {
                store(i, part, Format::Part(raw, part));
            }
        });
        return;
    }
    for (size_t i = 0; i < kLanes; ++i) {
#pragma GCC unroll 2
        for (size_t part = 0; part < Format::kParts; ++part) {
            store(i, part, Format::AcrossLines(b, line, depth + i * Format::kPerLane + part, edge));
        }
    }
}

/// Packs a region of `b` as a panel: for each word of depth, the words of kPanelColumns lines.
template <class Format>
void PackPanel(const Operand<typename Format::Element> &source, const Region region, uint32_t *panel)
{
    // A copy whose address is never taken stays in registers, whatever the stores may alias.
    const Operand<typename Format::Element> b = source;
    for (size_t offset = 0; offset < kPanelColumns; offset += kLanes) {
        const size_t line = region.line + offset;
        uint32_t *words = panel + offset;
        for (size_t depth = region.depth; depth < region.depth + region.depths; depth += kStepDepth<Format>) {
            if (b.Reaches(line + kLanes, depth + kStepDepth<Format>)) {
                PackSquare<Format>(b, line, depth, std::false_type{}, words);
            } else {
                PackSquare<Format>(source, line, depth, std::true_type{}, words);
            }
            words += kStepWords<Format> * kPanelColumns;
        }
    }
}

} // namespace atb_py::simd::ATB_SIMD_ISA
