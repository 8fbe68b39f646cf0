// Kernels that write tokens into paged caches.
#pragma once

#include "host/cache/paged.h"

namespace atb::kernels {

/// Deals slots out to blocks, rather than tokens, so that the last write to a slot wins on any number of threads.
struct SlotOwners {
    static constexpr int64_t STRIPE = 16;

    explicit SlotOwners(int64_t bytes)
    {
        while (blocks < 16 && 2 * blocks * MOVE_BLOCK_BYTES <= bytes) {
            blocks *= 2;
        }
    }

    /// Hashed, since the slots of a batch are often a whole number of cache blocks apart.
    bool Owns(int64_t block, int64_t slot) const
    {
        return ((static_cast<uint32_t>(slot / STRIPE) * 0x9e3779b1u) >> 28 & (blocks - 1)) == block;
    }

    int64_t blocks = 1;
};

/// Keys or values, and their cache.
struct CacheSide {
    PagedLayout cache;
    int64_t start = 0; ///< The first token's byte in the source.
    int64_t pitch = 0; ///< Bytes from one token to the next.
};

/// For StoreTokensKernel: key, value, slots -> keyCache, valueCache.
struct StoreTokensTiling {
    CacheSide sides[2];
    int64_t tokens;
    SlotOwners owners;
};

/// For CheckDistinctSlotsKernel, in one block: slots ->. Only negative ones may repeat.
struct DistinctSlotsTiling {
    int64_t tokens;
};

/// What `wins` means for a head's tokens.
enum class Window { KeepLast, Average, Drop };

/// For CheckHeadsKernel, in one block, and StoreHeadsKernel, whose caches hold one head in a slot:
/// key, value, slots, wins, seqLen, offsetIndex -> keyCache, valueCache.
struct StoreHeadsTiling {
    CacheSide sides[2];
    int64_t sequences;
    int64_t heads;
    int64_t slots;
    Window window;
    EvenSplit tokens;
};

} // namespace atb::kernels
