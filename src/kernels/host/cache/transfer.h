// Kernels that append to a contiguous cache, copy between blocks, and read sequences back out of blocks.
#pragma once

#include "host/cache/paged.h"

namespace atb::kernels {

/// For CheckAppendKernel, in one block, and AppendKernel: newKv, layerId, tokenOffset, seqLen -> past.
struct AppendTiling {
    int64_t sequences;
    int64_t capacity; ///< Tokens for each sequence.
    int64_t tokenBytes;
    EvenSplit tokens;
};

/// For CheckBlockCopyKernel, in one block, and BlockCopyKernel: srcIndices, dstIndices, cumSum -> kCache, vCache.
struct BlockCopyTiling {
    int64_t sources;
    int64_t cacheBlocks;
    int64_t blockBytes;
    EvenSplit targets;
};

/// For CheckCacheLoadKernel, in one block, and CacheLoadKernel:
/// keyCache, valueCache, blockTables, contextLens, seqStarts -> key, value. seqStarts may be absent.
struct CacheLoadTiling {
    PagedLayout caches[2];
    int64_t cacheBlocks;
    int64_t sequences;
    int64_t tableWidth;
    bool lengthsAreTotals;
    EvenSplit tokens;
};

} // namespace atb::kernels
