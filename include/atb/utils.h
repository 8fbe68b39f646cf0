// Sizes, the version and the log level.
#pragma once

#include "atb/types.h"

#pragma GCC visibility push(default)
namespace atb {

class Utils {
public:
    /// The ATB release whose interface this library implements.
    static std::string GetAtbVersion();

    /// In bytes; 0 for rank 0, an extent below 1, an overflow, or a dtype without a whole number of bytes.
    static uint64_t GetTensorSize(const Tensor &tensor);
    static uint64_t GetTensorSize(const TensorDesc &tensorDesc);
    static uint64_t GetTensorNumel(const Tensor &tensor);
    static uint64_t GetTensorNumel(const TensorDesc &tensorDesc);

    /// Encodes scales as Linear's 64-bit `deqScale` wants them: the float's bits in the low half.
    static void QuantParamConvert(const float *src, uint64_t *dest, uint64_t itemCount);

    static Status SetLogLevel(LogLevel logLevel);
    /// Returns to the level that the environment gives.
    static Status ResetLogLevel();
};

} // namespace atb
#pragma GCC visibility pop
