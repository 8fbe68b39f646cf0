// Kernels that hold a mask against the rule that is applied in its place.
#pragma once

#include <string>

#include "host/common.h"

namespace atb::kernels {

/// The values by which a mask hides a key.
enum class Hiding {
    Added,                  ///< -10000 or less.
    Flagged,                ///< 1 or more, which a large negative factor multiplies.
    Either,                 ///< Where ATB's own references disagree.
    FlaggedOrMinusInfinity, ///< The factor makes +inf of the latter; see AttentionProblem::probesMask.
};

/// Row r shows, with 0, the `width` columns up to column r, or all of them if `width` is 0. It hides the others.
struct Band {
    Hiding hiding;
    int64_t width = 0;
    bool allowsAnyWithin = false; ///< The mask is read there.
    bool allowsAnyBefore = false; ///< ATB hides those keys whatever the mask holds.
    /// The band starts lower, in the first row that shows column 0, as in MultiLatentAttention's table for decoding.
    bool startsLower = false;
};

/// BandCheckKernel: mask ->. It looks at the top left corner of each of the mask's matrices.
struct BandCheckTiling {
    Band band;
    EvenSplit allRows; ///< Of all the corners.
    int64_t rows, columns;
    int64_t rowStride, matrixStride;
    std::string mode; ///< What asks for this band: "MASK_TYPE_TRIU".
};

enum class AlibiTile { Distance, RootOfDistance, LeftAligned };

/// AlibiCheckKernel, in one block: mask ->. It looks at the top left corner of the tile.
struct AlibiCheckTiling {
    static constexpr int64_t SIDE = 256;

    AlibiTile tile;
    int64_t corner;
};

/// An element of a float16 or bfloat16 mask.
float MaskValue(const uint16_t *mask, aclDataType dtype, int64_t index);

/// 1 if a left-aligned ALiBi tile rises from key to key, and -1 if it falls.
float AlibiStep(const uint16_t *tile, aclDataType dtype);

} // namespace atb::kernels
