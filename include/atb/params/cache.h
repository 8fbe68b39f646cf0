// Parameters of the key and value caches.
#pragma once

#include <cstdint>

#pragma GCC visibility push(default)
namespace atb::infer {

/// Appends new keys or values to a contiguous cache, in place.
struct KvCacheParam {
    uint8_t rsv[8] = {};
};

/// Stores keys and values in the given slots of paged caches, in place.
struct ReshapeAndCacheParam {
    enum CompressType : int {
        COMPRESS_TYPE_UNDEFINED = 0,
        COMPRESS_TYPE_KVHEAD = 1,
        COMPRESS_TYPE_KVHEAD_ROPE = 2,
    };

    enum KvCacheCfg : int {
        K_CACHE_V_CACHE = 0,
        K_CACHE_V_BYPASS = 1,
        K_CACHE_V_CACHE_NZ = 2,
    };

    CompressType compressType = COMPRESS_TYPE_UNDEFINED;
    KvCacheCfg kvCacheCfg = K_CACHE_V_CACHE; ///< Which caches there are, and their format.
    uint8_t rsv[16] = {};
};

/// ReshapeAndCache from strided views of the keys and values.
struct ReshapeAndCacheWithStrideParam {
    enum CompressType : int {
        COMPRESS_TYPE_UNDEFINED = 0,
        COMPRESS_TYPE_KVHEAD = 1,
        COMPRESS_TYPE_KVHEAD_ROPE = 2,
    };

    enum KvCacheCfg : int {
        K_CACHE_V_CACHE = 0,
        K_CACHE_V_BYPASS = 1,
    };

    CompressType compressType = COMPRESS_TYPE_UNDEFINED;
    KvCacheCfg kvCacheCfg = K_CACHE_V_CACHE;
    uint8_t rsv[16] = {};
};

/// Stores keys and values head by head, leaving out a window of each sequence.
struct ReshapeAndCacheOmniParam {
    uint8_t rsv[8] = {};
};

/// Copies blocks within paged key and value caches, in place.
struct BlockCopyParam {
    uint8_t rsv[16] = {};
};

/// Copies sequences out of paged caches into packed tensors.
struct PagedCacheLoadParam {
    enum KvCacheCfg : int8_t {
        K_CACHE_V_CACHE_NZ = 0,
        K_CACHE_V_CACHE_ND = 1,
    };

    KvCacheCfg kvCacheCfg = K_CACHE_V_CACHE_NZ;
    bool isSeqLensCumsumMode = false; ///< The lengths are given as running totals that start at 0.
    bool hasSeqStarts = false;        ///< Each sequence is read from the block that holds its given start.
    uint8_t rsv[61] = {};
};

} // namespace atb::infer
#pragma GCC visibility pop
