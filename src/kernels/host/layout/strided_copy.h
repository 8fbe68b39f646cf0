// The one copy between two strided views, behind Split, Concat, Slice, Transpose and their kin.
#pragma once

#include "host/layout/blocks.h"
#include "host/layout/odometer.h"

namespace atb::kernels {

/// Two axes of a copy, with steps in bytes.
struct CopyPlane {
    int64_t elementBytes;
    BoxAxis rows;
    BoxAxis columns;
};

/// `elementBytes` is 1, 2, 4, 8 or 16, unless the columns are contiguous on both sides.
void Copy(const CopyPlane &plane, const uint8_t *from, uint8_t *to);

/// For StridedCopyKernel: source -> target.
struct StridedCopyTiling {
    /// Steps and offsets count elements, and none is negative.
    StridedCopyTiling(int64_t elementBytes, const Box &box, int64_t fromOffset, int64_t toOffset);

    int64_t fromStart;
    int64_t toStart;
    CopyPlane plane{};
    int64_t tileRows = 1;
    int64_t tileColumns = 1;
    Box tiles; ///< The other axes, then the plane's tiles by row and by column.
    EvenSplit runs;
};

/// For PiecesKernel: whole -> pieces, or pieces -> whole. It goes row by row, so it passes over the whole only once.
struct PiecesTiling {
    int64_t pieceBytes[3]; ///< In one row; 0 for an absent piece.
    EvenSplit rows;
};

/// For ZeroKernel: -> target.
struct ZeroTiling {
    int64_t start;
    EvenSplit bytes;
};

} // namespace atb::kernels
