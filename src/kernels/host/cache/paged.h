// Where a paged cache keeps a token.
#pragma once

#include "host/layout/blocks.h"

namespace atb::kernels {

/// [blocks, blockSize, token], or in NZ [blocks, token / strip, blockSize, strip].
struct PagedLayout {
    static constexpr int64_t STRIP_BYTES = 32;

    /// Writes `count` consecutive slots (in NZ, of one block) from tokens that begin `pitch` bytes apart.
    void Store(uint8_t *cache, int64_t slot, const uint8_t *tokens, int64_t count = 1, int64_t pitch = 0) const
    {
        const int64_t bytes = tokenBytes, stripPitch = blockSize * STRIP_BYTES;
        if (!nz) {
            for (int64_t i = 0; i < count; ++i) {
                CopyBytes(cache + (slot + i) * bytes, tokens + i * pitch, bytes);
            }
            return;
        }
        uint8_t *strips = cache + StripsAt(slot);
        for (int64_t byte = 0; byte < bytes; byte += STRIP_BYTES, strips += stripPitch) {
            for (int64_t i = 0; i < count; ++i) {
                std::memcpy(strips + i * STRIP_BYTES, tokens + i * pitch + byte, STRIP_BYTES);
            }
        }
    }

    /// Reads `count` consecutive slots of one block.
    void Load(const uint8_t *cache, int64_t slot, int64_t count, uint8_t *tokens) const
    {
        if (!nz) {
            CopyBytes(tokens, cache + slot * tokenBytes, count * tokenBytes);
            return;
        }
        const uint8_t *strips = cache + StripsAt(slot);
        const int64_t pitch = tokenBytes;
        for (int64_t byte = 0; byte < pitch; byte += STRIP_BYTES, strips += blockSize * STRIP_BYTES) {
            for (int64_t i = 0; i < count; ++i) {
                std::memcpy(tokens + i * pitch + byte, strips + i * STRIP_BYTES, STRIP_BYTES);
            }
        }
    }

    int64_t StripsAt(int64_t slot) const
    {
        const int64_t row = slot % blockSize;
        return (slot - row) * tokenBytes + row * STRIP_BYTES;
    }

    int64_t blockSize = 1;
    int64_t tokenBytes = 0; ///< 0 for a cache that is absent.
    bool nz = false;
};

} // namespace atb::kernels
