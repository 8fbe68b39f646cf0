// What the attention operators' parameters amount to, for their signatures and their definitions alike.
#pragma once

#include "atb/infer_op_params.h"

namespace atb_py {

struct SelfAttentionMode {
    using Param = atb::infer::SelfAttentionParam;

    explicit SelfAttentionMode(const Param &p)
        : isPrefill(p.calcType == Param::PA_ENCODER), isPrefix(p.calcType == Param::PREFIX_ENCODER),
          isCached(!isPrefill && !isPrefix), isDecoder(p.calcType == Param::DECODER),
          bypasses(p.kvcacheCfg == Param::K_BYPASS_V_BYPASS), isBnsd(p.inputLayout == atb::infer::TYPE_BNSD),
          isLatent(p.mlaVHeadSize > 0), hasLogN(p.scaleType == Param::SCALE_TYPE_LOGN),
          isQuantised(p.quantType == Param::TYPE_QUANT_QKV_OFFLINE || p.quantType == Param::TYPE_QUANT_QKV_ONLINE),
          hasSlopes(p.maskType >= Param::MASK_TYPE_ALIBI_COMPRESS &&
                    p.maskType <= Param::MASK_TYPE_ALIBI_COMPRESS_LEFT_ALIGN),
          slides(p.maskType == Param::MASK_TYPE_SLIDING_WINDOW_NORM ||
                 p.maskType == Param::MASK_TYPE_SLIDING_WINDOW_COMPRESS),
          hasMask(p.maskType != Param::MASK_TYPE_UNDEFINED && !(isDecoder && slides) &&
                  !(isPrefix && p.maskType == Param::MASK_TYPE_CAUSAL_MASK))
    {
    }

    bool isPrefill, isPrefix, isCached, isDecoder, bypasses, isBnsd, isLatent, hasLogN, isQuantised, hasSlopes, slides,
        hasMask;
};

struct PagedAttentionMode {
    using Param = atb::infer::PagedAttentionParam;

    explicit PagedAttentionMode(const Param &p)
        : hasMask(p.maskType != Param::UNDEFINED), isSpeculative(p.calcType == Param::CALC_TYPE_SPEC),
          isBnsd(p.inputLayout == atb::infer::TYPE_BNSD), isLatent(p.mlaVHeadSize > 0),
          hasLogN(p.scaleType == Param::SCALE_TYPE_LOGN), dequantises(p.quantType == Param::TYPE_DEQUANT_FUSION),
          isQuantised(p.quantType == Param::TYPE_QUANT_QKV_OFFLINE || p.quantType == Param::TYPE_QUANT_QKV_ONLINE),
          isCompressed(p.compressType != Param::COMPRESS_TYPE_UNDEFINED),
          hasRazorOffset(p.compressType == Param::COMPRESS_TYPE_KVHEAD_ROPE)
    {
    }

    bool hasMask, isSpeculative, isBnsd, isLatent, hasLogN, dequantises, isQuantised, isCompressed, hasRazorOffset;
};

struct LatentAttentionMode {
    using Param = atb::infer::MultiLatentAttentionParam;

    explicit LatentAttentionMode(const Param &p)
        : isPrefill(p.calcType == Param::CALC_TYPE_PREFILL),
          isSpeculative(p.calcType == Param::CALC_TYPE_SPEC || p.calcType == Param::CALC_TYPE_SPEC_AND_RING),
          isRing(p.calcType == Param::CALC_TYPE_RING || p.calcType == Param::CALC_TYPE_SPEC_AND_RING),
          isInt8(p.cacheMode == Param::INT8_NZCACHE), isNz(isInt8 || p.cacheMode == Param::NZCACHE),
          hasMask(p.maskType != Param::UNDEFINED && p.maskType != Param::MASK_TYPE_CAUSAL_MASK),
          hasMaskUseStatus(p.maskUseStatusType == Param::MASK_USE_STATUS_TYPE_BATCH_MASK)
    {
    }

    bool isPrefill, isSpeculative, isRing, isInt8, isNz, hasMask, hasMaskUseStatus;
};

} // namespace atb_py
