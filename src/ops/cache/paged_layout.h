// Reads a paged cache's layout off its descriptor.
#pragma once

#include "host/cache/paged.h"
#include "ops/desc.h"

namespace atb {

inline kernels::PagedLayout PagedLayoutOf(const Desc &cache)
{
    const int64_t blockSize = cache[cache.IsNz() ? 2 : 1];
    return {blockSize, cache.Bytes() / (cache[0] * blockSize), cache.IsNz()};
}

/// The values of one token that an NZ cache keeps together.
inline int64_t StripOf(const Desc &cache) { return kernels::PagedLayout::STRIP_BYTES / ElementBytes(cache.dtype); }

} // namespace atb
