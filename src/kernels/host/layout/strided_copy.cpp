#include "host/layout/strided_copy.h"

#include "mki/host_kernel.h"
#include "simd/shuffle.h"

namespace atb::kernels {
namespace {

using Mki::Utils::CeilDiv;

constexpr int64_t VECTOR_BYTES = 16;
/// A transposed tile reads and writes runs of this length, and still fits the first-level cache.
constexpr int64_t TRANSPOSED_RUN_BYTES = 256, TRANSPOSED_TILE_BYTES = 32 << 10;

template <size_t Half> struct Interleave {
    static constexpr int Source(size_t lane, size_t lanes) { return lane % 2 * lanes + Half * lanes / 2 + lane / 2; }
};

/// Transposes a square whose side is one vector. Copying is bound by memory, so the narrowest vectors are enough.
template <class T> void TransposeSquare(const uint8_t *from, int64_t fromPitch, uint8_t *to, int64_t toPitch)
{
    typedef T Vector __attribute__((vector_size(VECTOR_BYTES)));
    constexpr int64_t side = VECTOR_BYTES / sizeof(T);
    Vector lines[side], mixed[side];
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; ++i) {
        std::memcpy(&lines[i], from + i * fromPitch, VECTOR_BYTES);
    }
#pragma GCC unroll 4
    for (int round = 0; round < __builtin_ctz(side); ++round) {
#pragma GCC unroll 8
        for (int64_t i = 0; i < side / 2; ++i) {
            mixed[2 * i] = atb_py::simd::Shuffle<Interleave<0>>(lines[i], lines[i + side / 2]);
            mixed[2 * i + 1] = atb_py::simd::Shuffle<Interleave<1>>(lines[i], lines[i + side / 2]);
        }
#pragma GCC unroll 16
        for (int64_t i = 0; i < side; ++i) {
            lines[i] = mixed[i];
        }
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; ++i) {
        std::memcpy(to + i * toPitch, &lines[i], VECTOR_BYTES);
    }
}

template <size_t Bytes> void CopyOneByOne(BoxAxis rows, BoxAxis columns, const uint8_t *from, uint8_t *to)
{
    if (columns.extent < 8 && rows.extent > columns.extent) {
        std::swap(rows, columns);
    }
    for (int64_t row = 0; row < rows.extent; ++row, from += rows.from, to += rows.to) {
#pragma GCC unroll 4
        for (int64_t column = 0; column < columns.extent; ++column) {
            std::memcpy(to + column * columns.to, from + column * columns.from, Bytes);
        }
    }
}

/// Each row repeats one element, at least a vector's worth of times.
template <class T> void Broadcast(BoxAxis rows, int64_t rowBytes, const uint8_t *from, uint8_t *to)
{
    typedef T Vector __attribute__((vector_size(VECTOR_BYTES)));
    for (int64_t row = 0; row < rows.extent; ++row, from += rows.from, to += rows.to) {
        T element;
        std::memcpy(&element, from, sizeof(T));
        const Vector repeated = Vector{} + element;
        for (int64_t byte = 0; byte + VECTOR_BYTES < rowBytes; byte += VECTOR_BYTES) {
            std::memcpy(to + byte, &repeated, VECTOR_BYTES);
        }
        std::memcpy(to + rowBytes - VECTOR_BYTES, &repeated, VECTOR_BYTES);
    }
}

/// Goes through a buffer, so that each line on either side is visited once: with a pitch that is a power of two,
/// a tile's lines would evict one another.
template <class T> void Transpose(BoxAxis rows, BoxAxis columns, const uint8_t *from, uint8_t *to)
{
    constexpr int64_t size = sizeof(T), side = VECTOR_BYTES / size;
    alignas(64) uint8_t buffer[TRANSPOSED_TILE_BYTES];
    const int64_t rowBytes = columns.extent * size;
    // The last square of a row or a column overlaps the one before it.
    for (int64_t c = 0; c < columns.extent; c += side) {
        const int64_t column = std::min(c, columns.extent - side);
        for (int64_t ahead = c + 2 * side; ahead < std::min(c + 3 * side, columns.extent); ++ahead) {
            Prefetch(from + ahead * columns.from, rows.extent * size);
        }
        for (int64_t r = 0; r < rows.extent; r += side) {
            const int64_t row = std::min(r, rows.extent - side);
            TransposeSquare<T>(from + row * size + column * columns.from, columns.from,
                               buffer + row * rowBytes + column * size, rowBytes);
        }
    }
    Copy({size, {rows.extent, rowBytes, rows.to}, {columns.extent, size, size}}, buffer, to);
}

template <class T> void CopyElements(BoxAxis rows, BoxAxis columns, const uint8_t *from, uint8_t *to)
{
    constexpr int64_t size = sizeof(T), side = VECTOR_BYTES / size;
    if (columns.to == size && columns.extent >= side && columns.from == 0) {
        Broadcast<T>(rows, columns.extent * size, from, to);
    } else if (columns.to == size && columns.extent >= side && rows.from == size && rows.extent >= side &&
               rows.extent * columns.extent * size <= TRANSPOSED_TILE_BYTES) {
        Transpose<T>(rows, columns, from, to);
    } else {
        CopyOneByOne<size>(rows, columns, from, to);
    }
}

bool IsContiguous(const BoxAxis &axis, int64_t elementBytes)
{
    return axis.extent == 1 || (axis.from == elementBytes && axis.to == elementBytes);
}

} // namespace

void Copy(const CopyPlane &plane, const uint8_t *from, uint8_t *to)
{
    const auto [elementBytes, rows, columns] = plane;
    if (IsContiguous(columns, elementBytes)) {
        // The hardware foresees little of what short runs with gaps between them will touch.
        constexpr int64_t ahead = 8;
        const int64_t bytes = columns.extent * elementBytes;
        for (int64_t row = 0; row < rows.extent; ++row, from += rows.from, to += rows.to) {
            if (row + ahead < rows.extent && bytes >= 64 && bytes <= PREFETCH_BYTES) {
                if (rows.from > bytes) {
                    Prefetch(from + ahead * rows.from, bytes);
                }
                if (rows.to > bytes) {
                    Prefetch(to + ahead * rows.to, bytes);
                }
            }
            CopyBytes(to, from, bytes);
        }
        return;
    }
    const auto copy = elementBytes == 1   ? CopyElements<uint8_t>
                      : elementBytes == 2 ? CopyElements<uint16_t>
                      : elementBytes == 4 ? CopyElements<uint32_t>
                      : elementBytes == 8 ? CopyElements<uint64_t>
                                          : CopyOneByOne<VECTOR_BYTES>;
    copy(rows, columns, from, to);
}

StridedCopyTiling::StridedCopyTiling(int64_t elementBytes, const Box &box, int64_t fromOffset, int64_t toOffset)
    : fromStart(fromOffset * elementBytes), toStart(toOffset * elementBytes), tiles(MergeAxes(box))
{
    for (BoxAxis &axis : tiles) {
        axis.from *= elementBytes;
        axis.to *= elementBytes;
    }
    BoxAxis columns = TakeInnermost(tiles);
    // A short run moves as one wide element.
    if (const int64_t bytes = columns.extent * elementBytes;
        IsContiguous(columns, elementBytes) && bytes <= VECTOR_BYTES && (bytes & (bytes - 1)) == 0) {
        elementBytes = bytes;
        columns = TakeInnermost(tiles);
    }
    const auto across =
        std::find_if(tiles.begin(), tiles.end(), [&](const BoxAxis &axis) { return axis.from == elementBytes; });
    const bool transposes = columns.from > elementBytes && across != tiles.end();
    if (transposes) {
        std::rotate(across, across + 1, tiles.end());
    }
    const BoxAxis rows = TakeInnermost(tiles);
    plane = {elementBytes, rows, columns};

    const int64_t side = std::clamp<int64_t>(TRANSPOSED_RUN_BYTES / elementBytes, 32, 128);
    const int64_t area = transposes ? side * side : MOVE_BLOCK_BYTES / elementBytes;
    tileColumns = std::min(columns.extent, transposes ? area / std::min(rows.extent, side) : area);
    tileRows = std::min(rows.extent, area / tileColumns);
    for (const auto &[axis, step] : {std::pair(rows, tileRows), std::pair(columns, tileColumns)}) {
        tiles.push_back({CeilDiv(axis.extent, step), axis.from * step, axis.to * step});
    }
    runs = SplitByBytes(Volume(tiles), tileRows * tileColumns * elementBytes);
}

ATB_HOST_KERNEL(StridedCopyKernel, StridedCopyTiling)
{
    const uint8_t *from = args.In(0) + t.fromStart;
    uint8_t *to = args.Out(0) + t.toStart;
    if (t.runs.items == 1) {
        Copy(t.plane, from, to);
        return;
    }
    CopyPlane tile = t.plane;
    Odometer at(t.tiles, t.runs.Begin(block));
    for (int64_t i = t.runs.Begin(block); i < t.runs.End(block); ++i, at.Next()) {
        tile.rows.extent = std::min(t.tileRows, t.plane.rows.extent - at.Inner(1) * t.tileRows);
        tile.columns.extent = std::min(t.tileColumns, t.plane.columns.extent - at.Inner(0) * t.tileColumns);
        Copy(tile, from + at.from, to + at.to);
    }
}

ATB_HOST_KERNEL(PiecesKernel, PiecesTiling)
{
    const bool joins = args.InCount() > 1;
    const int64_t wholeBytes = t.pieceBytes[0] + t.pieceBytes[1] + t.pieceBytes[2], first = t.rows.Begin(block);
    struct {
        const uint8_t *from;
        uint8_t *to;
        int64_t bytes;
    } runs[3] = {};
    for (int64_t i = 0, inWhole = first * wholeBytes; i < 3 && t.pieceBytes[i] > 0; inWhole += t.pieceBytes[i++]) {
        const int64_t inPiece = first * t.pieceBytes[i];
        runs[i] = {joins ? args.In(i) + inPiece : args.In(0) + inWhole,
                   joins ? args.Out(0) + inWhole : args.Out(i) + inPiece, t.pieceBytes[i]};
    }
    for (int64_t row = first, end = t.rows.End(block); row < end; ++row) {
#pragma GCC unroll 3
        for (auto &run : runs) {
            if (run.bytes > 0) {
                CopyBytes(run.to, run.from, run.bytes);
                run.from += joins ? run.bytes : wholeBytes;
                run.to += joins ? wholeBytes : run.bytes;
            }
        }
    }
}

ATB_HOST_KERNEL(ZeroKernel, ZeroTiling)
{
    std::memset(args.Out(0) + t.start + t.bytes.Begin(block), 0, t.bytes.End(block) - t.bytes.Begin(block));
}

} // namespace atb::kernels
