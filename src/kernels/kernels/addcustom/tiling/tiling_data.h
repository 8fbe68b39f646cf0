// What the tiling tells the kernel. All three are counts of elements.
#pragma once

#include <cstdint>

namespace AsdOps {

struct AddcustomTilingData {
    uint64_t totalLength;
    uint64_t blockLength; ///< Each core's share; the last core takes what is left.
    uint64_t tileLength;  ///< What passes through UB at once: a whole number of 32-byte blocks.
};

} // namespace AsdOps
