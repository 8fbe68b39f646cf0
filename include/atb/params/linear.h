// Parameters of the matrix products.
#pragma once

#include <cstdint>

#include "acl/acl.h"

#pragma GCC visibility push(default)
namespace atb::infer {

/// Multiplies by a weight matrix, with optional bias, accumulation or dequantisation.
struct LinearParam {
    enum MatmulType : uint8_t {
        MATMUL_UNDEFINED = 0,
        MATMUL_EIN_SUM = 1,
    };

    enum QuantMode : uint8_t {
        QUANT_UNDEFINED = 0,
        PER_CHANNEL = 1,
        PER_TOKEN = 2,
    };

    bool transposeA = false;                    ///< The input is stored as [k, m].
    bool transposeB = true;                     ///< The weight is stored as [n, k].
    bool hasBias = true;                        ///< Take a bias, which is the default.
    aclDataType outDataType = ACL_DT_UNDEFINED; ///< The result's dtype for int8 inputs; undefined for float ones.
    bool enAccum = false;                       ///< Add the product to a float32 accumulator, in place.
    MatmulType matmulType = MATMUL_UNDEFINED;
    QuantMode quantMode = QUANT_UNDEFINED;
    uint8_t rsv[21] = {};
};

/// Multiplies by a compressed int8 weight. For Ascend310P only; a 910B refuses it.
struct LinearSparseParam {
    bool transposeA = false; ///< Not used on a 910B.
    bool transposeB = true;  ///< Not used on a 910B.
    uint32_t tilingK = 8;    ///< Not used on a 910B.
    uint32_t tilingN = 8;    ///< Not used on a 910B.
    uint8_t rsv[12] = {};
};

/// Adds one product per range of the inner axis to a float32 accumulator, in place.
struct GroupedMatmulInplaceAddParam {
    bool transposeA = false; ///< The input is stored as [k, m].
    bool transposeB = false; ///< Must be false.
    uint8_t rsv[22] = {};
};

/// An int8 feed-forward block: up projection, SwiGLU, quantisation, down projection.
struct MmDeqSwigluQuantMmDeqParam {
    enum OutputType {
        OUTPUT_FLOAT16 = 0,
        OUTPUT_BFLOAT16 = 1,
        OUTPUT_INVALID = 2,
    };

    enum WeightUpPermuteType {
        PERMUTE_N256 = 0,
        PERMUTE_N128 = 1,
        PERMUTE_INVALID = 2,
    };

    OutputType outputType = OUTPUT_FLOAT16;
    WeightUpPermuteType weightUpPermuteType =
        PERMUTE_N256;                ///< How the two halves of the up weight's columns are interleaved.
    bool transposeWeightUp = false;  ///< Must be false.
    bool transposeWeightDown = true; ///< Must be true.
    uint8_t rsv[46] = {};
};

} // namespace atb::infer
#pragma GCC visibility pop
