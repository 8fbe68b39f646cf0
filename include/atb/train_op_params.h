// Parameters of the training operators. Every `rsv` byte must stay zero.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "acl/acl.h"
#include "atb/svector.h"

#pragma GCC visibility push(default)
namespace atb::train {

/// Packs each sequence's corner of a padded mask, once per head.
struct GenAttentionMaskParam {
    int32_t headNum = 1;     ///< Query heads.
    SVector<int32_t> seqLen; ///< Each sequence's length.
    uint8_t rsv[8] = {};
};

inline bool operator==(const GenAttentionMaskParam &left, const GenAttentionMaskParam &right)
{
    return left.headNum == right.headNum && left.seqLen == right.seqLen;
}

/// Scales query and key gradients by the rotary tables, as ATB's backward pass does.
struct RopeGradParam {
    std::vector<int32_t> qSeqLen; ///< Each sequence's length.
    uint8_t rsv[8] = {};
};

inline bool operator==(const RopeGradParam &left, const RopeGradParam &right) { return left.qSeqLen == right.qSeqLen; }

/// Softmax over each row of a packed batch of attention scores.
struct FastSoftMaxParam {
    int32_t headNum = 0;          ///< Query heads.
    std::vector<int32_t> qSeqLen; ///< Each sequence's length.
    uint8_t rsv[8] = {};
};

inline bool operator==(const FastSoftMaxParam &left, const FastSoftMaxParam &right)
{
    return left.headNum == right.headNum && left.qSeqLen == right.qSeqLen;
}

/// The gradient of FastSoftMax.
struct FastSoftMaxGradParam {
    int32_t headNum = 0;          ///< Query heads.
    std::vector<int32_t> qSeqLen; ///< Each sequence's length.
    uint8_t rsv[8] = {};
};

inline bool operator==(const FastSoftMaxGradParam &left, const FastSoftMaxGradParam &right)
{
    return left.headNum == right.headNum && left.qSeqLen == right.qSeqLen;
}

/// One matrix product per sequence and head, on strided parts of flat buffers.
struct StridedBatchMatmulParam {
    bool transposeA = false;      ///< A is stored as [k, m].
    bool transposeB = false;      ///< B is stored as [n, k].
    int32_t batch = 1;            ///< The length of each list below.
    int32_t headNum = 1;          ///< Query heads.
    std::vector<int32_t> m;       ///< Rows of each entry's products.
    std::vector<int32_t> n;       ///< Their columns.
    std::vector<int32_t> k;       ///< Their inner size.
    std::vector<int32_t> lda;     ///< Elements between rows of A, per sequence.
    std::vector<int32_t> ldb;     ///< As lda, for B.
    std::vector<int32_t> ldc;     ///< As lda, for the output.
    std::vector<int32_t> strideA; ///< Elements between heads of A, per sequence.
    std::vector<int32_t> strideB; ///< As strideA, for B.
    std::vector<int32_t> strideC; ///< As strideA, for the output.
    uint8_t rsv[8] = {};
};

inline bool operator==(const StridedBatchMatmulParam &left, const StridedBatchMatmulParam &right)
{
    return left.transposeA == right.transposeA && left.transposeB == right.transposeB && left.batch == right.batch &&
           left.headNum == right.headNum && left.m == right.m && left.n == right.n && left.k == right.k &&
           left.lda == right.lda && left.ldb == right.ldb && left.ldc == right.ldc && left.strideA == right.strideA &&
           left.strideB == right.strideB && left.strideC == right.strideC;
}

/// Packs a padded batch of hidden states.
struct UnpadWithHiddenStateParam {
    std::vector<int32_t> qSeqLen; ///< Each sequence's length.
    int32_t maxSeqLen = 4096;     ///< The padded length, at most 4096.
    uint8_t rsv[12] = {};
};

inline bool operator==(const UnpadWithHiddenStateParam &left, const UnpadWithHiddenStateParam &right)
{
    return left.qSeqLen == right.qSeqLen && left.maxSeqLen == right.maxSeqLen;
}

/// Pads a packed batch of hidden states with zeros.
struct PadWithHiddenStateParam {
    std::vector<int32_t> qSeqLen; ///< Each sequence's length.
    int32_t maxSeqLen = 4096;     ///< The padded length, at most 4096.
    uint8_t rsv[12] = {};
};

inline bool operator==(const PadWithHiddenStateParam &left, const PadWithHiddenStateParam &right)
{
    return left.qSeqLen == right.qSeqLen && left.maxSeqLen == right.maxSeqLen;
}

/// The gradients of RmsNorm for its input and its scale.
struct RmsNormBackwardParam {
    uint8_t rsv[8] = {};
};

/// Attention for training, which also gives the softmax statistics that the backward pass needs.
struct LaserAttentionParam {
    int headNum = 0;                         ///< Query heads.
    std::string inputLayout = "BNSD";        ///< "BNSD" or "SBH".
    float scaleValue = 0.08838834764831843f; ///< The factor on the scores.
    float keepProb = 1.0f;                   ///< No effect.
    int preTokens = 2147483647;              ///< How far back a query sees when there is a mask.
    int nextTokens = 1;                      ///< No effect.
    int sparseMode = 0;                      ///< No effect.
    int innerPrecise = 1;                    ///< Must be 1.
    uint8_t rsv[8] = {};
};

/// The gradients of LaserAttention for queries, keys and values.
struct LaserAttentionGradParam {
    int headNum = 0;                         ///< Query heads.
    std::string inputLayout = "BNSD";        ///< "BNSD" or "SBH".
    float scaleValue = 0.08838834764831843f; ///< The factor on the scores.
    float keepProb = 1.0f;                   ///< No effect.
    int preTokens = 2147483647;              ///< How far back a query sees when there is a mask.
    int nextTokens = 1;                      ///< No effect.
    int sparseMode = 0;                      ///< No effect.
    int innerPrecise = 1;                    ///< Must be 1.
    uint8_t rsv[8] = {};
};

} // namespace atb::train
#pragma GCC visibility pop
