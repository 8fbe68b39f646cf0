// Parameters of multi-head latent attention.
#pragma once

#include <cstdint>

#include "atb/params/enums.h"

#pragma GCC visibility push(default)
namespace atb::infer {

/// Turns hidden states into the queries and cache entries of MultiLatentAttention.
struct MlaPreprocessParam {
    enum CacheMode : uint8_t {
        KVCACHE = 0,
        KROPE_CTKV = 1,
        INT8_NZCACHE = 2,
        NZCACHE = 3,
    };

    enum QuantMode : uint16_t {
        PER_TENSOR_QUANT_ASYMM = 0,
        PER_TOKEN_QUANT_SYMM = 1,
        PER_TOKEN_QUANT_ASYMM = 2,
        UNQUANT = 3,
    };

    uint32_t wdqDim = 0;      ///< No effect.
    uint32_t qRopeDim = 0;    ///< No effect.
    uint32_t kRopeDim = 0;    ///< No effect.
    float epsilon = 1e-5f;    ///< Added to the mean square.
    int32_t qRotaryCoeff = 2; ///< No effect.
    int32_t kRotaryCoeff = 2; ///< No effect.
    bool transposeWdq = true; ///< No effect.
    bool transposeWuq = true; ///< No effect.
    bool transposeWuk = true; ///< No effect.
    CacheMode cacheMode = KVCACHE;
    QuantMode quantMode = PER_TENSOR_QUANT_ASYMM;
    uint8_t rsv[34] = {};
};

/// Attention over a paged cache of latent vectors that serve as both keys and values.
struct MultiLatentAttentionParam {
    enum MaskType : int {
        UNDEFINED = 0,
        MASK_TYPE_SPEC = 1,
        MASK_TYPE_MASK_FREE = 2,
        MASK_TYPE_CAUSAL_MASK = 3,
        MASK_TYPE_SWA_NORM = 4,
    };

    enum CalcType : int {
        CALC_TYPE_UNDEFINED = 0,
        CALC_TYPE_SPEC = 1,
        CALC_TYPE_RING = 2,
        CALC_TYPE_SPEC_AND_RING = 3,
        CALC_TYPE_PREFILL = 4,
    };

    enum CacheMode : uint8_t {
        KVCACHE = 0,
        KROPE_CTKV = 1,
        INT8_NZCACHE = 2,
        NZCACHE = 3,
    };

    enum MaskUseStatusType : int {
        MASK_USE_STATUS_TYPE_UNDEFINED = 0,
        MASK_USE_STATUS_TYPE_BATCH_MASK = 1,
        MASK_USE_STATUS_TYPE_MAX = 2,
    };

    int32_t headNum = 0;   ///< Query heads.
    float qkScale = 1.0f;  ///< The factor on the scores, usually 1 / sqrt(head size).
    int32_t kvHeadNum = 0; ///< Key and value heads; 1 when decoding.
    MaskType maskType = UNDEFINED;
    CalcType calcType = CALC_TYPE_UNDEFINED;
    CacheMode cacheMode = KVCACHE; ///< Must be set: the default is refused.
    uint32_t windowSize = 0;       ///< Keys that a query sees under a sliding-window mask.
    MaskUseStatusType maskUseStatusType = MASK_USE_STATUS_TYPE_UNDEFINED;
    uint8_t rsv[32] = {};
};

/// Prefill latent attention that can fold its result into an earlier partial one.
struct RingMLAParam {
    enum CalcType : int {
        CALC_TYPE_DEFAULT = 0,
        CALC_TYPE_FIRST_RING = 1,
        CALC_TYPE_FISRT_RING = 1,
        CALC_TYPE_MAX = 2,
    };

    enum KernelType : int {
        KERNELTYPE_DEFAULT = 0,
        KERNELTYPE_HIGH_PRECISION = 1,
    };

    enum MaskType : int {
        NO_MASK = 0,
        MASK_TYPE_TRIU = 1,
    };

    CalcType calcType = CALC_TYPE_DEFAULT;
    int32_t headNum = 0;   ///< Query heads.
    int32_t kvHeadNum = 0; ///< Key and value heads; 0 means headNum.
    float qkScale = 1.0f;  ///< The factor on the scores, usually 1 / sqrt(head size).
    KernelType kernelType = KERNELTYPE_HIGH_PRECISION;
    MaskType maskType = MASK_TYPE_TRIU;
    InputLayout inputLayout = TYPE_BSND;
    uint8_t rsv[64] = {};
};

} // namespace atb::infer
#pragma GCC visibility pop
