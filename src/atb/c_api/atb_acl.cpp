// Each pair of C functions fills a parameter, and picks the tensors that its mode takes.
#include "atb/atb_acl.h"

#include "atb/c_api/two_calls.h"

using namespace atb::c_api;
using namespace atb::infer;

atb::Status AtbFusedAddTopkDivGetWorkspaceSize(const aclTensor *x, const aclTensor *addNum, const aclTensor *mappingNum,
                                               const aclTensor *mappingTable, uint32_t groupNum, uint32_t groupTopk,
                                               uint32_t n, uint32_t k, int activationType, bool isNorm, float scale,
                                               bool enableExpertMapping, aclTensor *y, aclTensor *indices,
                                               uint64_t *workspaceSize, atb::Operation **op, atb::Context *context)
{
    FusedAddTopkDivParam param;
    param.groupNum = groupNum;
    param.groupTopk = groupTopk;
    param.n = n;
    param.k = k;
    param.activationType = static_cast<ActivationType>(activationType);
    param.isNorm = isNorm;
    param.scale = scale;
    param.enableExpertMapping = enableExpertMapping;
    return FirstCall{__func__, workspaceSize, op, context}.Run(
        param, {x, addNum, If(enableExpertMapping, mappingNum), If(enableExpertMapping, mappingTable)}, {y, indices});
}

atb::Status AtbMLAGetWorkspaceSize(const aclTensor *qNope, const aclTensor *qRope, const aclTensor *ctKV,
                                   const aclTensor *kRope, const aclTensor *blockTables, const aclTensor *contextLens,
                                   const aclTensor *mask, const aclTensor *qSeqLen, const aclTensor *qkDescale,
                                   const aclTensor *pvDescale, int32_t headNum, float qkScale, int32_t kvHeadNum,
                                   int maskType, int calcType, uint8_t cacheMode, aclTensor *attenOut, aclTensor *lse,
                                   uint64_t *workspaceSize, atb::Operation **op, atb::Context *context)
{
    MultiLatentAttentionParam param;
    param.headNum = headNum;
    param.qkScale = qkScale;
    param.kvHeadNum = kvHeadNum;
    param.maskType = static_cast<MultiLatentAttentionParam::MaskType>(maskType);
    param.calcType = static_cast<MultiLatentAttentionParam::CalcType>(calcType);
    param.cacheMode = static_cast<MultiLatentAttentionParam::CacheMode>(cacheMode);
    const bool isInt8 = cacheMode == param.INT8_NZCACHE;
    return FirstCall{__func__, workspaceSize, op, context}.Run(
        param,
        {qNope, qRope, ctKV, kRope, blockTables, Host(contextLens), If(maskType != param.UNDEFINED, mask),
         If(calcType == param.CALC_TYPE_SPEC, Host(qSeqLen)), If(isInt8, qkDescale), If(isInt8, pvDescale)},
        {attenOut, If(calcType == param.CALC_TYPE_RING, lse)});
}

atb::Status AtbMLAPreFillGetWorkspaceSize(const aclTensor *q, const aclTensor *qRope, const aclTensor *k,
                                          const aclTensor *kRope, const aclTensor *v, const aclTensor *qSeqLen,
                                          const aclTensor *kvSeqLen, const aclTensor *mask, int32_t headNum,
                                          float qkScale, int32_t kvHeadNum, int maskType, uint8_t cacheMode,
                                          aclTensor *attenOut, uint64_t *workspaceSize, atb::Operation **op,
                                          atb::Context *context)
{
    MultiLatentAttentionParam param;
    param.headNum = headNum;
    param.qkScale = qkScale;
    param.kvHeadNum = kvHeadNum;
    param.maskType = static_cast<MultiLatentAttentionParam::MaskType>(maskType);
    param.calcType = param.CALC_TYPE_PREFILL;
    param.cacheMode = static_cast<MultiLatentAttentionParam::CacheMode>(cacheMode);
    return FirstCall{__func__, workspaceSize, op, context}.Run(
        param, {q, qRope, k, kRope, v, Host(qSeqLen), Host(kvSeqLen), If(maskType != param.UNDEFINED, mask)},
        {attenOut});
}

atb::Status AtbMLAPreprocessGetWorkspaceSize(
    const aclTensor *input, const aclTensor *gamma0, const aclTensor *beta0, const aclTensor *quantScale0,
    const aclTensor *quantOffset0, const aclTensor *wdqkv, const aclTensor *deScale0, const aclTensor *bias0,
    const aclTensor *gamma1, const aclTensor *beta1, const aclTensor *quantScale1, const aclTensor *quantOffset1,
    const aclTensor *wuq, const aclTensor *deScale1, const aclTensor *bias1, const aclTensor *gamma2,
    const aclTensor *cos, const aclTensor *sin, const aclTensor *wuk, const aclTensor *kvCache,
    const aclTensor *kvCacheRope, const aclTensor *slotmapping, const aclTensor *ctkvScale, const aclTensor *qNopeScale,
    uint32_t wdqDim, uint32_t qRopeDim, uint32_t kRopeDim, float epsilon, uint32_t qRotaryCoeff, uint32_t kRotaryCoeff,
    bool transposeWdq, bool transposeWuq, bool transposeWuk, uint8_t cacheMode, uint16_t quantMode, aclTensor *qOut0,
    aclTensor *kvCacheOut0, aclTensor *qOut1, aclTensor *kvCacheOut1, uint64_t *workspaceSize, atb::Operation **op,
    atb::Context *context)
{
    MlaPreprocessParam param;
    param.wdqDim = wdqDim;
    param.qRopeDim = qRopeDim;
    param.kRopeDim = kRopeDim;
    param.epsilon = epsilon;
    param.qRotaryCoeff = static_cast<int32_t>(qRotaryCoeff);
    param.kRotaryCoeff = static_cast<int32_t>(kRotaryCoeff);
    param.transposeWdq = transposeWdq;
    param.transposeWuq = transposeWuq;
    param.transposeWuk = transposeWuk;
    param.cacheMode = static_cast<MlaPreprocessParam::CacheMode>(cacheMode);
    param.quantMode = static_cast<MlaPreprocessParam::QuantMode>(quantMode);

    // An unused input keeps its place here, as an empty tensor.
    if (quantMode == param.PER_TOKEN_QUANT_SYMM) {
        quantScale0 = quantOffset0 = bias0 = quantScale1 = quantOffset1 = bias1 = nullptr;
    }
    if (cacheMode != param.INT8_NZCACHE) {
        ctkvScale = qNopeScale = nullptr;
    }
    const bool isSplit = cacheMode != param.KVCACHE;
    return FirstCall{__func__, workspaceSize, op, context}.Run(
        param, {input,       gamma0,    beta0,     quantScale0, quantOffset0, wdqkv,   deScale0,
                bias0,       gamma1,    beta1,     quantScale1, quantOffset1, wuq,     deScale1,
                bias1,       gamma2,    cos,       sin,         wuk,          kvCache, isSplit ? kvCacheRope : nullptr,
                slotmapping, ctkvScale, qNopeScale},
        {qOut0, kvCacheOut0, If(isSplit, qOut1), If(isSplit, kvCacheOut1)});
}

atb::Status AtbPagedCacheLoadGetWorkspaceSize(const aclTensor *keyCache, const aclTensor *valueCache,
                                              const aclTensor *blockTables, const aclTensor *contextLens,
                                              const aclTensor *key, const aclTensor *value, const aclTensor *seqStarts,
                                              int8_t kvCacheCfg, bool isSeqLensCumsumType, bool hasSeqStarts,
                                              uint64_t *workspaceSize, atb::Operation **op, atb::Context *context)
{
    PagedCacheLoadParam param;
    param.kvCacheCfg = static_cast<PagedCacheLoadParam::KvCacheCfg>(kvCacheCfg);
    param.isSeqLensCumsumMode = isSeqLensCumsumType;
    param.hasSeqStarts = hasSeqStarts;
    return FirstCall{__func__, workspaceSize, op, context}.Run(
        param, {keyCache, valueCache, blockTables, contextLens, key, value, If(hasSeqStarts, seqStarts)}, {key, value});
}

atb::Status AtbRingMLAGetWorkspaceSize(const aclTensor *querySplit1, const aclTensor *querySplit2,
                                       const aclTensor *keySplit1, const aclTensor *keySplit2, const aclTensor *value,
                                       const aclTensor *mask, const aclTensor *seqLen, const aclTensor *prevOut,
                                       const aclTensor *prevLse, int32_t headNum, int32_t kvHeadNum, float qkScale,
                                       int kernelType, int maskType, int inputLayout, int calcType, aclTensor *output,
                                       aclTensor *softmaxLse, uint64_t *workspaceSize, atb::Operation **op,
                                       atb::Context *context)
{
    RingMLAParam param;
    param.headNum = headNum;
    param.kvHeadNum = kvHeadNum;
    param.qkScale = qkScale;
    param.kernelType = static_cast<RingMLAParam::KernelType>(kernelType);
    param.maskType = static_cast<RingMLAParam::MaskType>(maskType);
    param.inputLayout = static_cast<InputLayout>(inputLayout);
    param.calcType = static_cast<RingMLAParam::CalcType>(calcType);
    const bool continues = calcType == param.CALC_TYPE_DEFAULT;
    return FirstCall{__func__, workspaceSize, op, context}.Run(param,
                                                               {querySplit1, querySplit2, keySplit1, keySplit2, value,
                                                                mask, Host(seqLen), If(continues, prevOut),
                                                                If(continues, prevLse)},
                                                               {output, softmaxLse});
}

atb::Status AtbSelfAttentionPrefixEncoderGetWorkspaceSize(const aclTensor *query, const aclTensor *key,
                                                          const aclTensor *value, const aclTensor *blockTables,
                                                          const aclTensor *mask, const aclTensor *seqLen,
                                                          const aclTensor *kvSeqLen, const aclTensor *slopes,
                                                          int maskType, int32_t headNum, int32_t kvHeadNum,
                                                          float qkScale, aclTensor *attnOut, uint64_t *workspaceSize,
                                                          atb::Operation **op, atb::Context *context)
{
    SelfAttentionParam param;
    param.maskType = static_cast<SelfAttentionParam::MaskType>(maskType);
    param.headNum = headNum;
    param.kvHeadNum = kvHeadNum;
    param.qkScale = qkScale;
    param.calcType = param.PREFIX_ENCODER;
    param.kernelType = param.KERNELTYPE_HIGH_PRECISION;
    param.isTriuMask = 1;
    const bool isAlibi = maskType == param.MASK_TYPE_ALIBI_COMPRESS || maskType == param.MASK_TYPE_ALIBI_COMPRESS_SQRT;
    return FirstCall{__func__, workspaceSize, op, context}.Run(param,
                                                               {query, key, value, blockTables,
                                                                If(maskType != param.MASK_TYPE_CAUSAL_MASK, mask),
                                                                Host(seqLen), Host(kvSeqLen), If(isAlibi, slopes)},
                                                               {attnOut});
}

atb::Status AtbFusedAddTopkDiv(void *workspace, uint64_t workspaceSize, atb::Operation *op, atb::Context *context)
{
    return SecondCall(__func__, workspace, workspaceSize, op, context);
}

atb::Status AtbMLA(void *workspace, uint64_t workspaceSize, atb::Operation *op, atb::Context *context)
{
    return SecondCall(__func__, workspace, workspaceSize, op, context);
}

atb::Status AtbMLAPreFill(void *workspace, uint64_t workspaceSize, atb::Operation *op, atb::Context *context)
{
    return SecondCall(__func__, workspace, workspaceSize, op, context);
}

atb::Status AtbMLAPreprocess(void *workspace, uint64_t workspaceSize, atb::Operation *op, atb::Context *context)
{
    return SecondCall(__func__, workspace, workspaceSize, op, context);
}

atb::Status AtbPagedCacheLoad(void *workspace, uint64_t workspaceSize, atb::Operation *op, atb::Context *context)
{
    return SecondCall(__func__, workspace, workspaceSize, op, context);
}

atb::Status AtbRingMLA(void *workspace, uint64_t workspaceSize, atb::Operation *op, atb::Context *context)
{
    return SecondCall(__func__, workspace, workspaceSize, op, context);
}

atb::Status AtbSelfAttentionPrefixEncoder(void *workspace, uint64_t workspaceSize, atb::Operation *op,
                                          atb::Context *context)
{
    return SecondCall(__func__, workspace, workspaceSize, op, context);
}
