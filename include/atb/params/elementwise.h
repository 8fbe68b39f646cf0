// Parameters of the element-wise operators.
#pragma once

#include <cstdint>

#include "acl/acl.h"
#include "atb/params/enums.h"
#include "atb/svector.h"

#pragma GCC visibility push(default)
namespace atb::infer {

/// Adds two int32 tensors of the same shape, with an Ascend C kernel.
struct AddcustomParam {
    int addcustomDim = 0; ///< An axis of the inputs; the sum is the same whichever it names.
    uint8_t rsv[12] = {};
};

/// Applies an activation function to each element.
struct ActivationParam {
    enum GeLUMode : int {
        TANH_MODE = 0,
        NONE_MODE = 1,
    };

    ActivationType activationType = ACTIVATION_UNDEFINED;
    float scale = 1.0f;            ///< Swish's factor on the sigmoid's argument.
    int32_t dim = -1;              ///< The axis that SwiGLU halves.
    GeLUMode geluMode = TANH_MODE; ///< The tanh approximation, or the exact form.
    uint8_t rsv[8] = {};
};

/// Element-wise arithmetic, comparison, logic, casts and quantisation.
struct ElewiseParam {
    enum ElewiseType : int {
        ELEWISE_UNDEFINED = 0,
        ELEWISE_CAST = 1,
        ELEWISE_MULS = 2,
        ELEWISE_COS = 3,
        ELEWISE_SIN = 4,
        ELEWISE_NEG = 5,
        ELEWISE_QUANT = 6,
        ELEWISE_LOGICAL_NOT = 7,
        ELEWISE_ADD = 8,
        ELEWISE_MUL = 9,
        ELEWISE_REALDIV = 10,
        ELEWISE_LOGICAL_AND = 11,
        ELEWISE_LOGICAL_OR = 12,
        ELEWISE_LESS = 13,
        ELEWISE_GREATER = 14,
        ELEWISE_SUB = 15,
        ELEWISE_EQUAL = 16,
        ELEWISE_QUANT_PER_CHANNEL = 17,
        ELEWISE_DEQUANT_PER_CHANNEL = 18,
        ELEWISE_DYNAMIC_QUANT = 19,
        ELEWISE_TANH = 20,
        ELEWISE_TYPE_MAX = 21,
    };

    /// How ELEWISE_QUANT scales and shifts.
    struct QuantParam {
        float inputScale = 1.0f; ///< The multiplier.
        bool asymmetric = false; ///< Must be false for ELEWISE_DYNAMIC_QUANT.
        int inputOffset = 0;     ///< Added after scaling.
        uint8_t rsv[20] = {};
    };

    /// The scalar of ELEWISE_MULS.
    struct MulsParam {
        float varAttr = 0.0f; ///< The multiplier.
        uint8_t rsv[12] = {};
    };

    ElewiseType elewiseType = ELEWISE_UNDEFINED;
    QuantParam quantParam;                        ///< For ELEWISE_QUANT.
    MulsParam mulsParam;                          ///< For ELEWISE_MULS.
    aclDataType outTensorType = ACL_DT_UNDEFINED; ///< The dtype that ELEWISE_CAST gives.
    uint8_t rsv[8] = {};
};

/// Writes one value wherever a mask is set, or makes a tensor full of it.
struct FillParam {
    bool withMask = true;    ///< False takes no inputs and gives a tensor of shape outDim.
    SVector<float> value;    ///< Exactly one value.
    SVector<int64_t> outDim; ///< The output's shape, without a mask.
    uint8_t rsv[8] = {};
};

/// Takes each element from x where the condition is 1, else from y.
struct WhereParam {
    uint8_t rsv[8] = {};
};

/// SwiGLU followed by int8 quantisation with one scale per token.
struct SwigluQuantParam {
    enum QuantType : int {
        QUANT_TYPE_PER_TOKEN = 0,
    };

    QuantType quantType = QUANT_TYPE_PER_TOKEN;
    uint8_t rsv[8] = {};
};

} // namespace atb::infer
#pragma GCC visibility pop
