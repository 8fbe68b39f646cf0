#include "signatures/signature.h"

namespace atb_py {

namespace {

template <class Param> Signature ForMode(Signature signature, const Param &p)
{
    const bool hasValue = p.kvCacheCfg != p.K_CACHE_V_BYPASS, compresses = p.compressType != p.COMPRESS_TYPE_UNDEFINED;
    signature.Keep("value", hasValue).Keep("valueCache", hasValue).Keep("valueCacheOut", hasValue);
    return signature.Keep("wins", compresses).Keep("seqLen", compresses);
}

Signature WithCachesInPlace(Signature signature)
{
    return signature.InPlace("keyCacheOut", "keyCache").InPlace("valueCacheOut", "valueCache");
}

} // namespace

ATB_SIGNATURE(ReshapeAndCacheOperation, infer::ReshapeAndCacheParam)
{
    if (p.kvCacheCfg == p.K_CACHE_V_CACHE_NZ) {
        return WithCachesInPlace(Signature("ReshapeAndCacheOperationNz"));
    }
    if (p.compressType == p.COMPRESS_TYPE_KVHEAD_ROPE) {
        return WithCachesInPlace(Signature("ReshapeAndCacheOperationRope"));
    }
    return WithCachesInPlace(ForMode(Signature("ReshapeAndCacheOperation"), p));
}

ATB_SIGNATURE(ReshapeAndCacheWithStrideOperation, infer::ReshapeAndCacheWithStrideParam)
{
    const bool hasValue = p.kvCacheCfg != p.K_CACHE_V_BYPASS;
    Signature signature = ForMode(Signature("ReshapeAndCacheWithStrideOperation"), p);
    signature.Keep("offsetIndex", p.compressType == p.COMPRESS_TYPE_KVHEAD_ROPE);
    signature.Keep("vStride", hasValue).Keep("vOffset", hasValue);
    signature.Host("kStride").Host("vStride").Host("kOffset").Host("vOffset").Strided("key").Strided("value");
    return WithCachesInPlace(signature);
}

ATB_SIGNATURE(ReshapeAndCacheOmniOperation, infer::ReshapeAndCacheOmniParam)
{
    return WithCachesInPlace(Signature("ReshapeAndCacheOmniOperation"));
}

ATB_SIGNATURE(KvCacheOperation, infer::KvCacheParam) { return Signature("KvCacheOperation").Writes("past"); }

ATB_SIGNATURE(BlockCopyOperation, infer::BlockCopyParam)
{
    return Signature("BlockCopyOperation").Writes("kCache").Writes("vCache");
}

ATB_SIGNATURE(PagedCacheLoadOperation, infer::PagedCacheLoadParam)
{
    Signature signature = p.kvCacheCfg == p.K_CACHE_V_CACHE_ND ? Signature("PagedCacheLoadOperationNd")
                                                               : Signature("PagedCacheLoadOperation");
    return signature.InPlace("keyOut", "key").InPlace("valueOut", "value");
}

} // namespace atb_py
