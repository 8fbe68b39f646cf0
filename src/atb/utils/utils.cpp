#include "atb/utils.h"

#include <cstring>

#include "atb_py/ext.h"
#include "mki/types.h"
#include "mki/utils/log/log.h"

namespace atb {

std::string Utils::GetAtbVersion() { return "8.5.0"; }

uint64_t Utils::GetTensorSize(const Tensor &tensor) { return GetTensorSize(tensor.desc); }

uint64_t Utils::GetTensorSize(const TensorDesc &tensorDesc)
{
    const uint64_t elementSize = Mki::GetTensorElementSize(static_cast<Mki::TensorDType>(tensorDesc.dtype));
    uint64_t size = 0;
    return __builtin_mul_overflow(GetTensorNumel(tensorDesc), elementSize, &size) ? 0 : size;
}

uint64_t Utils::GetTensorNumel(const Tensor &tensor) { return GetTensorNumel(tensor.desc); }

uint64_t Utils::GetTensorNumel(const TensorDesc &tensorDesc)
{
    const Dims &shape = tensorDesc.shape;
    if (shape.dimNum == 0 || shape.dimNum > MAX_DIM) {
        return 0;
    }
    uint64_t count = 1;
    for (uint64_t i = 0; i < shape.dimNum; ++i) {
        if (shape.dims[i] <= 0 || __builtin_mul_overflow(count, static_cast<uint64_t>(shape.dims[i]), &count)) {
            return 0;
        }
    }
    return count;
}

void Utils::QuantParamConvert(const float *src, uint64_t *dest, uint64_t itemCount)
{
    if (src == nullptr || dest == nullptr) {
        atb_py::ReportError(ERROR_INVALID_PARAM, "QuantParamConvert: src and dest must not be null");
        return;
    }
    for (uint64_t i = 0; i < itemCount; ++i) {
        uint32_t bits = 0;
        std::memcpy(&bits, &src[i], sizeof(bits));
        dest[i] = bits;
    }
}

Status Utils::SetLogLevel(LogLevel logLevel)
{
    using Mki::Log::Level;
    constexpr Level LEVELS[] = {Level::DEBUG, Level::INFO, Level::WARN, Level::ERROR, Level::NONE};
    if (logLevel < LogLevel::DEBUG || logLevel > LogLevel::NONE) {
        return atb_py::ReportError(ERROR_INVALID_PARAM, "SetLogLevel: use DEBUG, INFO, WARN, ERROR or NONE");
    }
    Mki::Log::SetLevel(LEVELS[static_cast<int>(logLevel)]);
    return NO_ERROR;
}

Status Utils::ResetLogLevel()
{
    Mki::Log::ResetLevel();
    return NO_ERROR;
}

} // namespace atb
