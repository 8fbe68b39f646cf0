// SelfAttention's refusals, in ATB's order, and its output's shape.
#include <tuple>

#include "ops/attention/self_attention.h"

namespace atb::self_attention {
namespace {

constexpr Status DIM = ERROR_INVALID_TENSOR_DIM, RANK = ERROR_INVALID_TENSOR_DIM_NUM, SIZE = ERROR_INVALID_TENSOR_SIZE;

void CheckLayoutParam(const Param &p, const Mode &mode)
{
    if (!mode.isBnsd) {
        return;
    }
    RefuseTogether(mode.hasLogN || mode.isQuantised || mode.isPrefix, "TYPE_BNSD",
                   "SCALE_TYPE_LOGN, quantisation or PREFIX_ENCODER");
    if (mode.isPrefill) {
        RefuseTogether(mode.isLatent || p.kernelType == p.KERNELTYPE_HIGH_PRECISION || mode.hasMask,
                       "TYPE_BNSD in PA_ENCODER", "mlaVHeadSize, KERNELTYPE_HIGH_PRECISION or a mask");
        return;
    }
    ATB_REQUIRE(mode.bypasses && p.maskType != p.MASK_TYPE_UNDEFINED, ERROR_INVALID_PARAM,
                "outside PA_ENCODER, TYPE_BNSD needs K_BYPASS_V_BYPASS and a mask");
}

void CheckWindowParam(const Param &p, const Mode &mode)
{
    ATB_REQUIRE((p.windowSize > 0) == mode.slides, ERROR_INVALID_PARAM,
                "windowSize is {} and maskType is {}; a window and a sliding-window mask type need each other",
                p.windowSize, p.maskType);
    ATB_REQUIRE(p.cacheType != p.CACHE_TYPE_SWA || mode.slides, ERROR_INVALID_PARAM,
                "CACHE_TYPE_SWA needs a windowSize");
    RefuseTogether(
        mode.slides && (p.batchRunStatusEnable || p.kernelType != p.KERNELTYPE_DEFAULT ||
                        p.clampType != p.CLAMP_TYPE_UNDEFINED || mode.isQuantised || mode.hasLogN || mode.isBnsd),
        "windowSize", "batchRunStatusEnable, another kernelType, clamping, quantisation, SCALE_TYPE_LOGN or TYPE_BNSD");
    RefuseTogether(p.maskType == p.MASK_TYPE_SLIDING_WINDOW_COMPRESS && mode.isDecoder,
                   "MASK_TYPE_SLIDING_WINDOW_COMPRESS", "DECODER");
}

void CheckPrefixParam(const Param &p)
{
    ATB_REQUIRE(p.isTriuMask == 1 && p.kernelType == p.KERNELTYPE_HIGH_PRECISION, ERROR_INVALID_PARAM,
                "PREFIX_ENCODER needs isTriuMask 1 and KERNELTYPE_HIGH_PRECISION");
    ATB_REQUIRE(p.maskType == p.MASK_TYPE_NORM_COMPRESS || p.maskType == p.MASK_TYPE_ALIBI_COMPRESS ||
                    p.maskType == p.MASK_TYPE_ALIBI_COMPRESS_SQRT || p.maskType == p.MASK_TYPE_CAUSAL_MASK,
                ERROR_INVALID_PARAM,
                "maskType is {}; PREFIX_ENCODER needs MASK_TYPE_CAUSAL_MASK, _NORM_COMPRESS, _ALIBI_COMPRESS or "
                "_ALIBI_COMPRESS_SQRT",
                p.maskType);
    const auto others = [](const Param &q) {
        return std::tuple(q.quantType, q.outDataType, q.qScale, q.batchRunStatusEnable, q.clampType, q.clampMin,
                          q.clampMax, q.kvcacheCfg, q.scaleType, q.cacheType);
    };
    ATB_REQUIRE(others(p) == others(Param{}), ERROR_INVALID_PARAM,
                "with PREFIX_ENCODER, set only headNum, kvHeadNum, qkScale, maskType, isTriuMask and kernelType");
}

void CheckCacheFormats(const Mode &mode, In in)
{
    for (const char *name : {mode.isPrefix ? "keyCache" : "cacheK", mode.isPrefix ? "valueCache" : "cacheV"}) {
        ATB_REQUIRE(in[name].format == ACL_FORMAT_ND, ERROR_INVALID_TENSOR_DTYPE, "{} is {}; Ascend910B needs ND", name,
                    in[name].format);
    }
}

void CheckLogN(const Param &p, const Mode &mode, In in)
{
    if (!in.IsSetup()) {
        in["logN"].RequireRank({1}, DIM);
        ATB_REQUIRE(mode.isDecoder || (mode.isPrefill && p.kernelType == p.KERNELTYPE_HIGH_PRECISION),
                    ERROR_INVALID_PARAM, "SCALE_TYPE_LOGN needs DECODER, or PA_ENCODER with KERNELTYPE_HIGH_PRECISION");
    }
    ATB_REQUIRE(in["logN"].dtype == ACL_FLOAT, ERROR_INVALID_TENSOR_DTYPE, "logN is {}; it must be float32",
                in["logN"].dtype);
}

void CheckScales(const Param &p, In in)
{
    RequireOutputTypedMask(in, p.outDataType);
    for (const char *name : {"qkDescale", "vpvDescale", "pScale"}) {
        if (in.Has(name)) {
            in[name].RequireShape({p.headNum}, DIM);
        }
    }
}

void CheckWindowMask(const Param &p, In in)
{
    in["mask"].RequireRank({2}, DIM);
    if (p.maskType == p.MASK_TYPE_SLIDING_WINDOW_COMPRESS) {
        in["mask"].RequireShape({512, 512}, DIM);
    }
}

void CheckPrefillMask(const Param &p, const Mode &mode, const Desc &mask)
{
    if (p.maskType == p.MASK_TYPE_NORM_COMPRESS) {
        return mask.RequireShape({128, 128}, SIZE, DIM);
    }
    if (!mode.hasSlopes) {
        return mask.RequireRank({2, 3, 4}, SIZE);
    }
    ATB_REQUIRE(mask.dtype != ACL_FLOAT16 || p.kernelType != p.KERNELTYPE_DEFAULT, ERROR_INVALID_PARAM,
                "in float16, a compressed ALiBi mask needs KERNELTYPE_HIGH_PRECISION");
    mask.RequireRank({2, 3}, SIZE);
    if (mask.Rank() == 2 || p.maskType == p.MASK_TYPE_ALIBI_COMPRESS_LEFT_ALIGN) {
        return mask.RequireShape({256, 256}, DIM);
    }
    ATB_REQUIRE(mask[0] == p.headNum || mask[2] == 128, DIM,
                "mask has shape {}; it must be [256, 256] or [{}, longest query, 128]", mask.shape, p.headNum);
}

void RequireAlikeButLast(const Desc &tensor, const Desc &model)
{
    Shape extents = model.Extents();
    extents.back() = tensor[-1];
    tensor.RequireShape(extents, DIM);
}

void RequireLengthPairs(const Desc &seqLen)
{
    if (seqLen.Rank() == 2) {
        seqLen.RequireDim(0, 2, DIM, "for the lengths of queries and of keys");
    }
}

void CheckPrefill(const Param &p, const Mode &mode, In in)
{
    if (mode.isLatent) {
        in["query"].RequireRank({2, 3, 4}, SIZE);
        in["key"].RequireRank({2, 3, 4}, SIZE);
    } else {
        in["query"].RequireRank({2, 3}, SIZE);
        in["key"].RequireRank({in["query"].Rank()}, SIZE);
        in["value"].RequireRank({in["query"].Rank()}, SIZE);
    }
    if (mode.hasSlopes) {
        in["slopes"].RequireRank({1}, SIZE);
    }
    in["seqLen"].RequireRank({1, 2}, RANK);
    if (!mode.isLatent) {
        RequireAlikeButLast(in["value"], in["key"]);
    }
    if (mode.hasMask) {
        CheckPrefillMask(p, mode, in["mask"]);
    }
    if (mode.hasSlopes) {
        in["slopes"].RequireDim(0, p.headNum, DIM, "headNum");
    }
    RequireLengthPairs(in["seqLen"]);
}

/// `keys` ends in [batch, heads, tokens, size].
void CheckBnsdSizes(const Param &p, const Desc &query, const Desc &keys, const Desc &values, int64_t batch)
{
    values.RequireShape(keys.Extents(), DIM);
    query.RequireDim(0, batch, DIM, "the number of lengths");
    query.RequireDim(1, p.headNum, DIM, "headNum");
    keys.RequireDim(-4, batch, DIM, "the number of lengths");
    keys.RequireDim(-3, KvHeadsOf(p), DIM, "the number of key heads");
    keys.RequireDim(-1, query[3], DIM, "the head size of query");
    ATB_REQUIRE(query[3] <= 256, DIM, "the head size is {}; TYPE_BNSD takes at most 256", query[3]);
}

void CheckBnsdPrefill(const Param &p, In in)
{
    in["query"].RequireRank({4}, RANK);
    in["key"].RequireRank({4}, RANK);
    in["seqLen"].RequireRank({1, 2}, RANK);
    RequireLengthPairs(in["seqLen"]);
    CheckBnsdSizes(p, in["query"], in["key"], in["value"], in["seqLen"][-1]);
}

void CheckCached(const Param &p, const Mode &mode, In in)
{
    for (const char *name : {"query", "key", "value"}) {
        if (in.Has(name)) {
            in[name].RequireRank({mode.isBnsd ? 4 : 2, 4}, RANK);
        }
    }
    const Desc &cacheK = in["cacheK"], &cacheV = in["cacheV"];
    for (const Desc *cache : {&cacheK, &cacheV}) {
        cache->RequireRank({mode.isBnsd ? 5 : p.batchRunStatusEnable ? 3 : 4}, RANK);
    }
    if (mode.hasMask) {
        in["mask"].RequireRank({2, 3, 4}, mode.isBnsd ? RANK : SIZE);
    }
    for (const char *name : {"tokenOffset", "seqLen", "layerId", "batchRunStatus"}) {
        if (in.Has(name)) {
            in[name].RequireRank({1}, RANK);
        }
    }
    if (mode.isBnsd) {
        CheckBnsdSizes(p, in["query"], cacheK, cacheV, in["seqLen"][0]);
    }
    for (const auto &[name, cache] : {std::pair{"key", &cacheK}, {"value", &cacheV}}) {
        if (in.Has(name)) {
            const Desc &tokens = in[name];
            cache->RequireDim(-1, tokens.Product(tokens.Rank() / 2, tokens.Rank()), DIM, "the width of a new token");
            cache->RequireMultiple(-1, 16, DIM);
        }
    }
    RequireAlikeButLast(cacheV, cacheK);
    for (const char *name : {"tokenOffset", "seqLen", "batchRunStatus"}) {
        if (in.Has(name)) {
            in[name].RequireDim(0, cacheK[mode.isBnsd ? 1 : -3], DIM, "the number of sequences in cacheK");
        }
    }
}

void CheckPrefix(const Param &p, const Mode &mode, In in)
{
    const Desc &query = in["query"], &keyCache = in["keyCache"];
    query.RequireRank({2, 3}, RANK);
    keyCache.RequireRank({3, 4}, RANK);
    in["valueCache"].RequireRank({keyCache.Rank()}, RANK);
    in["blockTables"].RequireRank({2}, RANK);
    for (const char *name : {"seqLen", "kvSeqLen", "slopes"}) {
        if (in.Has(name)) {
            in[name].RequireRank({1}, RANK);
        }
    }
    if (mode.hasMask) {
        CheckPrefillMask(p, mode, in["mask"]);
    }
    const int64_t keySize = keyCache[-1] / (keyCache.Rank() == 3 ? KvHeadsOf(p) : 1);
    for (const int64_t size : {query[-1] / (query.Rank() == 2 ? p.headNum : 1), keySize}) {
        ATB_REQUIRE(size <= 128 && size % 16 == 0, DIM,
                    "the head size is {}; PREFIX_ENCODER takes a multiple of 16 up to 128", size);
    }
    ATB_REQUIRE(keyCache[1] * keySize <= 16384, DIM,
                "keyCache has shape {}; block size times head size is at most 16384", keyCache.shape);
    for (const char *name : {"seqLen", "kvSeqLen"}) {
        in[name].RequireDim(0, in["blockTables"][0], DIM, "the rows of blockTables");
    }
}

void CheckTensors(const Param &p, const Mode &mode, In in)
{
    if (mode.isPrefix) {
        CheckPrefix(p, mode, in);
    } else if (mode.isCached) {
        CheckCached(p, mode, in);
    } else if (mode.isBnsd) {
        CheckBnsdPrefill(p, in);
    } else {
        CheckPrefill(p, mode, in);
    }
}

TensorDesc OutputOf(const Param &p, const Mode &mode, const Desc &query, int64_t valueSize)
{
    if (mode.isPrefix) {
        return query;
    }
    Shape shape = query.Extents();
    shape.back() = shape.size() == 2 ? p.headNum * valueSize : valueSize;
    if (mode.isCached && shape.size() == 4) {
        shape = {query[0], query[1], (mode.bypasses ? p.headNum : query[2]) * valueSize};
    }
    return MakeDesc(mode.isQuantised ? p.outDataType : query.dtype, shape);
}

} // namespace

void CheckParam(const Param &p)
{
    const Mode mode(p);
    RequireHeadCounts(p.headNum, p.kvHeadNum);
    RequireEnumUpTo("kvcacheCfg", p.kvcacheCfg, p.K_BYPASS_V_BYPASS);
    RequireEnumUpTo("scaleType", p.scaleType, p.SCALE_TYPE_LOGN);
    RequireEnumUpTo("kernelType", p.kernelType, p.KERNELTYPE_HIGH_PRECISION);
    RequireEnumUpTo("inputLayout", p.inputLayout, infer::TYPE_BNSD);
    ATB_REQUIRE(p.quantType != p.TYPE_DEQUANT_FUSION, ERROR_INVALID_PARAM,
                "TYPE_DEQUANT_FUSION is for PagedAttention; use TYPE_QUANT_QKV_OFFLINE or _ONLINE");
    if (mode.isQuantised) {
        RequireFloatOutput(p.outDataType);
        RefuseTogether(!mode.isPrefill || mode.hasLogN, "quantisation",
                       "SCALE_TYPE_LOGN or any calcType but PA_ENCODER");
    }
    RefuseTogether(mode.isPrefill && mode.bypasses, "PA_ENCODER", "K_BYPASS_V_BYPASS");
    RefuseTogether(mode.hasSlopes && mode.isCached, "a compressed ALiBi mask",
                   "any calcType but PA_ENCODER and PREFIX_ENCODER");
    RefuseTogether(p.isTriuMask == 1 && p.maskType == p.MASK_TYPE_UNDEFINED, "isTriuMask", "MASK_TYPE_UNDEFINED");
    CheckLayoutParam(p, mode);
    if (mode.isLatent) {
        RefuseTogether(!mode.isPrefill || mode.hasLogN || p.clampType != p.CLAMP_TYPE_UNDEFINED, "mlaVHeadSize",
                       "SCALE_TYPE_LOGN, clamping or any calcType but PA_ENCODER");
        RefuseTogether(mode.hasMask && p.maskType != p.MASK_TYPE_NORM && !mode.slides, "mlaVHeadSize",
                       "any mask but MASK_TYPE_NORM and the sliding windows");
        ATB_REQUIRE(p.mlaVHeadSize <= 576, ERROR_INVALID_PARAM, "mlaVHeadSize is {}; use at most 576", p.mlaVHeadSize);
    }
    CheckWindowParam(p, mode);
    if (mode.isPrefix) {
        CheckPrefixParam(p);
    }
}

HeadSizes HeadSizesOf(const Param &p, In in)
{
    const Mode mode(p);
    const auto sizeOf = [&](const Desc &tensor) {
        if (!mode.bypasses && tensor.Rank() != (mode.isPrefix ? 3 : 2)) {
            return tensor[-1];
        }
        tensor.RequireMultiple(-1, KvHeadsOf(p), DIM);
        return tensor[-1] / KvHeadsOf(p);
    };
    const int64_t key = sizeOf(in[1]), value = mode.isLatent ? p.mlaVHeadSize : sizeOf(in[2]);
    ATB_REQUIRE(!mode.isLatent || value <= key, DIM, "mlaVHeadSize is {}; use at most the keys' head size, {}", value,
                key);
    const bool isSmall = mode.hasLogN || (mode.isQuantised && !mode.isLatent);
    ATB_REQUIRE(key == value || !(isSmall || (mode.isLatent && mode.slides)), DIM,
                "keys and values have head sizes {} and {}; in this mode they must be equal", key, value);
    const bool isUnequal = !mode.isLatent && key != value;
    const int64_t cap = mode.hasSlopes ? 128 : isSmall || (mode.slides && !isUnequal) ? 256 : isUnequal ? 1024 : 576;
    ATB_REQUIRE(std::max(key, value) <= cap, DIM,
                "keys and values have head sizes {} and {}; this mode takes at most {}", key, value, cap);
    return {key, value};
}

void InferShape(const Param &p, In in, Out out)
{
    const Mode mode(p);
    if (!mode.isPrefill) {
        CheckCacheFormats(mode, in);
    }
    if (in.IsSetup()) {
        CheckTensors(p, mode, in);
    }
    if (mode.hasLogN) {
        CheckLogN(p, mode, in);
    }
    if (mode.isQuantised) {
        CheckScales(p, in);
    }
    if (!mode.isBnsd) {
        out[0] = OutputOf(p, mode, in["query"], HeadSizesOf(p, in).value);
    }
    if (mode.slides && mode.hasMask) {
        CheckWindowMask(p, in);
    }
    if (!in.IsSetup()) {
        CheckTensors(p, mode, in);
    }
}

} // namespace atb::self_attention
