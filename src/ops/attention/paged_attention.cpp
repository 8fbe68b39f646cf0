#include "ops/attention/attention_plan.h"
#include "signatures/attention_modes.h"

namespace atb {
namespace {

using Param = infer::PagedAttentionParam;
using Mode = atb_py::PagedAttentionMode;

constexpr Status DIM = ERROR_INVALID_TENSOR_DIM, RANK = ERROR_INVALID_TENSOR_DIM_NUM;

void CheckParam(const Param &p)
{
    const Mode mode(p);
    const bool hasInt8 = mode.dequantises || mode.isQuantised, hasCalcType = p.calcType != p.CALC_TYPE_UNDEFINED;
    RequireHeadCounts(p.headNum, p.kvHeadNum);
    RefuseTogether(p.maskType == p.MASK_TYPE_NORM_COMPRESS, "MASK_TYPE_NORM_COMPRESS", "Ascend910B");
    RequireEnumUpTo("compressType", p.compressType, p.COMPRESS_TYPE_KVHEAD_ROPE);
    RequireEnumUpTo("scaleType", p.scaleType, p.SCALE_TYPE_LOGN);
    RefuseTogether(mode.hasRazorOffset && (mode.hasMask || p.batchRunStatusEnable), "COMPRESS_TYPE_KVHEAD_ROPE",
                   "a mask or batchRunStatusEnable");
    RefuseTogether(hasCalcType && (p.batchRunStatusEnable || mode.isCompressed || hasInt8), "calcType",
                   "batchRunStatusEnable, compression or quantisation");
    ATB_REQUIRE(!hasCalcType || mode.isLatent || p.maskType == p.MASK_TYPE_NORM || p.maskType == p.MASK_TYPE_SPEC,
                ERROR_INVALID_PARAM, "maskType is {}; CALC_TYPE_SPEC needs MASK_TYPE_NORM or MASK_TYPE_SPEC",
                p.maskType);
    if (mode.isQuantised) {
        RequireFloatOutput(p.outDataType);
        RefuseTogether(p.hasQuantOffset || mode.isCompressed, "QKV quantisation", "hasQuantOffset or compression");
    }
    RefuseTogether(mode.hasLogN && (hasInt8 || hasCalcType || mode.isCompressed), "SCALE_TYPE_LOGN",
                   "quantisation, a calcType or compression");
    RefuseTogether(mode.isBnsd && (mode.isSpeculative || mode.isCompressed || hasInt8 || mode.hasLogN), "TYPE_BNSD",
                   "CALC_TYPE_SPEC, compression, quantisation or SCALE_TYPE_LOGN");
    if (mode.isLatent) {
        ATB_REQUIRE(p.kvHeadNum == 1 && p.mlaVHeadSize <= 576, ERROR_INVALID_PARAM,
                    "mlaVHeadSize is {} and kvHeadNum is {}; use at most 576, with one key head", p.mlaVHeadSize,
                    p.kvHeadNum);
        RefuseTogether(p.maskType == p.MASK_TYPE_ALIBI || mode.isCompressed || mode.dequantises || mode.hasLogN ||
                           mode.isBnsd,
                       "mlaVHeadSize", "ALiBi, compression, TYPE_DEQUANT_FUSION, SCALE_TYPE_LOGN or TYPE_BNSD");
        RefuseTogether(mode.isSpeculative && p.maskType == p.MASK_TYPE_NORM, "mlaVHeadSize with CALC_TYPE_SPEC",
                       "MASK_TYPE_NORM");
    }
}

int64_t ValueSizeOf(const Param &p, In in) { return p.mlaVHeadSize > 0 ? p.mlaVHeadSize : in["valueCache"][3]; }

void CheckHeadSizes(const Param &p, const Mode &mode, In in)
{
    const int64_t key = in["keyCache"][3], value = ValueSizeOf(p, in), blockSize = in["keyCache"][1];
    if (mode.dequantises || mode.hasLogN || mode.isCompressed ||
        (!mode.isLatent && (mode.isSpeculative || mode.isQuantised))) {
        ATB_REQUIRE(key == value && key <= 256 && key * blockSize <= 16384, DIM,
                    "keys and values have head sizes {} and {}, in blocks of {}; in this mode they must be equal, at "
                    "most 256, and at most 16384 when multiplied by the block size",
                    key, value, blockSize);
        return;
    }
    ATB_REQUIRE(!mode.isLatent || value <= key, DIM, "mlaVHeadSize is {}; use at most the keys' head size, {}", value,
                key);
    ATB_REQUIRE(std::max(key, value) <= 576, DIM, "keys and values have head sizes {} and {}; use at most 576", key,
                value);
    ATB_REQUIRE(!mode.isLatent || in["contextLens"][0] <= 8192, DIM,
                "contextLens has {} entries; with mlaVHeadSize use at most 8192", in["contextLens"][0]);
    const bool isWaived = mode.isLatent && !mode.isSpeculative && blockSize == 256 &&
                          (p.headNum == 16 || p.headNum == 32) && key == 576 && value == 512;
    ATB_REQUIRE(std::max(key, value) <= 256 || blockSize <= 128 || isWaived, DIM,
                "the block size is {}; with a head size above 256 use at most 128", blockSize);
}

void InferShape(const Param &p, In in, Out out)
{
    const Mode mode(p);
    const Desc &query = in["query"], &keyCache = in["keyCache"];
    const Desc &valueCache = mode.isLatent ? keyCache : in["valueCache"];
    if (mode.isQuantised) {
        RequireOutputTypedMask(in, p.outDataType);
    }
    query.RequireRank({3}, RANK);
    keyCache.RequireRank({4}, RANK);
    valueCache.RequireRank({4}, RANK);
    in["blockTables"].RequireRank({2}, RANK);
    in["contextLens"].RequireRank({1}, RANK);
    if (p.batchRunStatusEnable && !mode.isBnsd) {
        ATB_REQUIRE(query[0] <= std::min(in["blockTables"][0], in["contextLens"][0]), DIM,
                    "query has {} tokens, but blockTables has {} rows and contextLens {}; each token needs one",
                    query[0], in["blockTables"][0], in["contextLens"][0]);
    }
    valueCache.RequireShape({keyCache[0], keyCache[1], keyCache[2], (mode.isBnsd ? keyCache : valueCache)[3]}, DIM);
    query.RequireDim(2, keyCache[3], DIM, "the head size of keyCache");
    if (!mode.isBnsd) {
        CheckHeadSizes(p, mode, in);
    }
    ATB_REQUIRE(p.maskType != p.MASK_TYPE_MASK_FREE, DIM, "Ascend910B has no MASK_TYPE_MASK_FREE; use MASK_TYPE_SPEC");
    out[0] = MakeDesc(mode.isQuantised ? p.outDataType : query.dtype, {query[0], query[1], ValueSizeOf(p, in)});
    if (in.IsSetup() && mode.hasRazorOffset) {
        in["razorOffset"].RequireShape({keyCache[0], keyCache[1]}, DIM);
    }
    if (in.IsSetup() && mode.hasLogN) {
        in["logN"].RequireShape({in["contextLens"][0]}, DIM);
        if (p.batchRunStatusEnable) {
            in["batchRunStatus"].RequireDim(0, in["logN"][0], DIM, "the length of logN");
        }
    }
}

void SetTensors(const Param &p, const Mode &mode, In in, AttentionPlan &attention)
{
    const Desc &query = in["query"], &keyCache = in["keyCache"];
    const int64_t storedHeads = mode.isCompressed ? 1 : KvHeadsOf(p), blockSize = keyCache[mode.isBnsd ? 2 : 1];
    query.RequireDim(1, p.headNum, ERROR_RT_FAIL, "headNum");
    keyCache.RequireDim(mode.isBnsd ? 1 : 2, storedHeads, ERROR_RT_FAIL, "the number of key heads");
    const auto headsOf = [&](const Desc &cache) {
        Heads heads = mode.isBnsd ? Heads::ByHead(cache) : Heads::ByToken(cache, storedHeads, cache[3], blockSize);
        heads.strides.head = mode.isCompressed ? 0 : heads.strides.head;
        return heads;
    };
    const Heads keys = headsOf(keyCache);
    const Heads values = mode.isLatent ? keys.Leading(p.mlaVHeadSize) : headsOf(in["valueCache"]);
    attention.SetTensors(Heads::ByToken(query, p.headNum, keys.width), keys, values,
                         Heads::ByToken(in.Output(0), p.headNum, values.width));
    attention.SetPages(in["blockTables"], keyCache[0], blockSize);
}

void SetScales(const Param &p, const Mode &mode, In in, AttentionPlan &attention)
{
    const Desc &keyCache = in["keyCache"];
    const int64_t needed = mode.dequantises ? KvHeadsOf(p) * keyCache[3] : p.headNum;
    for (const char *name : {"kDescale", "kOffset", "vDescale", "vOffset", "pScale"}) {
        ATB_REQUIRE(!in.Has(name) || in[name].Numel() == needed, ERROR_RT_FAIL, "{} has shape {}; it must be [{}]",
                    name, in[name].shape, needed);
    }
    attention.Bind(kernels::KEY_DESCALE, "kDescale");
    attention.Bind(kernels::VALUE_DESCALE, "vDescale");
    attention.Bind(kernels::VALUE_OFFSET, "vOffset");
    attention.Bind(kernels::WEIGHT_SCALE, "pScale");
    ATB_REQUIRE(!mode.isCompressed || in["query"].dtype == ACL_FLOAT16, ERROR_RT_FAIL,
                "query is {}; compressed int8 caches need float16", in["query"].dtype);
    ATB_REQUIRE(in["kDescale"].dtype != ACL_INT64 || (keyCache[3] <= 128 && keyCache[1] <= keyCache[3]), ERROR_RT_FAIL,
                "keyCache has shape {}; int64 scales need a head size of at most 128 and no less than the block size",
                keyCache.shape);
    attention.problem.rule.dequantises = mode.dequantises;
    attention.problem.rule.quantisesWeights = mode.isQuantised;
}

void PlanPaged(const Param &p, In in, KernelPlan &plan)
{
    const Mode mode(p);
    const Status negativeStatus = mode.hasMask && !mode.isLatent ? ERROR_RT_FAIL : ERROR_INVALID_PARAM;
    std::vector<int64_t> keys = LengthsOf(in, "contextLens", negativeStatus);
    AttentionPlan attention(plan, p.headNum, KvHeadsOf(p), p.qkScale);
    SetTensors(p, mode, in, attention);
    RequireDecodedRowsUsed(in, keys);

    const int64_t tokens = in["query"][0], tablesEach = mode.isCompressed ? KvHeadsOf(p) : 1;
    if (mode.isCompressed) {
        in["contextLens"].RequireDim(0, tokens * tablesEach, ERROR_RT_FAIL, "one for each token and key head");
    }
    if (mode.dequantises || mode.isQuantised) {
        SetScales(p, mode, in, attention);
    }
    const int64_t batch = in["contextLens"][0] / tablesEach;
    ATB_REQUIRE(in["blockTables"][0] >= batch * tablesEach, DIM,
                "blockTables has {} rows; it needs one for each of the {} entries of contextLens", in["blockTables"][0],
                batch * tablesEach);
    std::vector<int64_t> queries(batch, 1);
    if (mode.isSpeculative) {
        in["qSeqLens"].RequireShape({batch}, DIM);
        queries = LengthsOf(in, "qSeqLens", negativeStatus);
    }
    // As in ATB, a sequence without keys takes no rows, and the later ones move up.
    for (int64_t b = 0; b < batch; ++b) {
        const auto first = keys.begin() + b * tablesEach;
        if (std::all_of(first, first + tablesEach, [](int64_t count) { return count == 0; })) {
            queries[b] = 0;
        }
    }
    if (p.batchRunStatusEnable) {
        DropIdleSequences(in, tokens, queries, keys);
    }
    RequireTokens(queries, mode.isSpeculative ? "qSeqLens" : "contextLens", in["query"], tokens);

    const bool isSquare = mode.isSpeculative && p.maskType == p.MASK_TYPE_NORM,
               isPacked = p.maskType == p.MASK_TYPE_SPEC;
    if (mode.hasMask) {
        const int64_t columns = Longest(keys);
        ATB_REQUIRE(mode.isLatent || (columns > 0 && columns >= Longest(queries)), ERROR_RT_FAIL,
                    "the longest query has {} tokens and the longest context {}; a mask needs at least as many keys",
                    Longest(queries), columns);
        const bool hidesWithOne = mode.isLatent && mode.isSpeculative && in["mask"].dtype == ACL_BF16;
        attention.SetMask(in["mask"], hidesWithOne ? HIDING_FACTOR : 1, p.maskType == p.MASK_TYPE_ALIBI, batch,
                          isPacked   ? tokens
                          : isSquare ? columns
                                     : Longest(queries),
                          columns);
    }
    int64_t token = 0;
    for (int64_t b = 0; b < batch; token += queries[b++]) {
        ATB_REQUIRE(!isSquare || keys[b] >= queries[b], ERROR_INVALID_PARAM,
                    "contextLens[{}] is {}, but it includes the {} tokens of qSeqLens[{}]", b, keys[b], queries[b], b);
        AttentionSequence sequence{0, token, queries[b], b, isPacked ? token : isSquare ? keys[b] - queries[b] : 0};
        for (int64_t head = 0; head < tablesEach; ++head) {
            sequence.onlyKvHead = mode.isCompressed ? head : -1;
            attention.AddSequence(sequence);
            attention.AddPagedKeys(b * tablesEach + head, keys[b * tablesEach + head], "contextLens");
        }
    }
    attention.AddPadding(0, token, tokens);
    if (p.qScale != 0) {
        // Scaled int8 queries would not fit their type, so there the scores take the factor.
        (mode.isQuantised ? attention.problem.scale : attention.problem.rule.queryScale) *= p.qScale;
    }
    attention.problem.rule.hasOffsets = mode.hasRazorOffset;
    attention.problem.logN = mode.hasLogN ? kernels::LogN::BySequence : kernels::LogN::None;
    attention.Bind(kernels::SLOT_OFFSETS, "razorOffset");
    attention.Bind(kernels::LOG_N, "logN");
    attention.Launch();
}

} // namespace

ATB_DEFINE_OP(PagedAttentionOperation, infer::PagedAttentionParam)
    .CheckParam(CheckParam)
    .InferShape(InferShape)
    .Plan(PlanPaged);

} // namespace atb
