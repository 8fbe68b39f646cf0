// Enumerations that several operators share.
#pragma once

#include <cstdint>

#pragma GCC visibility push(default)
namespace atb::infer {

/// The order of the batch (B), sequence (S), head (N) and head size (D) axes.
enum InputLayout : int {
    TYPE_BSND = 0,
    TYPE_BNSD = 1,
};

/// The type that a result is quantised to.
enum QuantType : int {
    QUANT_UNDEFINED = 0,
    QUANT_UNQUANT = 0,
    QUANT_INT4 = 1,
    QUANT_INT8 = 2,
    QUANT_INT16 = 3,
    QUANT_FLOAT8 = 4,
    QUANT_FLOAT16 = 5,
};

/// Whether quantisation scales, and offsets, are computed from the data.
enum DynamicQuantType : int {
    DYNAMIC_QUANT_UNDEFINED = 0,
    DYNAMIC_QUANT_SYMMETRIC = 1,
    DYNAMIC_QUANT_ASYMMETRIC = 2,
};

/// The activation functions.
enum ActivationType : int {
    ACTIVATION_UNDEFINED = 0,
    ACTIVATION_RELU = 1,
    ACTIVATION_GELU = 2,
    ACTIVATION_FAST_GELU = 3,
    ACTIVATION_SWISH = 4,
    ACTIVATION_LOG = 5,
    ACTIVATION_SWIGLU_FORWARD = 6,
    ACTIVATION_SWIGLU_BACKWARD = 7,
    ACTIVATION_SIGMOID = 8,
    ACTIVATION_FASTER_GELU_FORWARD = 9,
    ACTIVATION_MAX = 10,
};

/// Whether ranks are processes or threads.
enum CommMode : int {
    COMM_UNDEFINED = -1,
    COMM_MULTI_PROCESS = 0,
    COMM_MULTI_THREAD = 1,
};

} // namespace atb::infer
#pragma GCC visibility pop
