// Element sizes and float16 conversion.
#include <cmath>
#include <cstring>

#include "acl/acl.h"

namespace {

constexpr uint32_t HALF_SIGN = 0x8000;
constexpr uint32_t HALF_INFINITY = 0x7C00;
constexpr uint32_t HALF_QUIET_NAN = 0x7E00;
constexpr int HALF_FRACTION_BITS = 10;
constexpr int HALF_SUBNORMAL_EXPONENT = -24;
constexpr int EXTRA_FRACTION_BITS = 13;
constexpr uint32_t EXPONENT_BIAS_GAP = (127 - 15) << 23;

} // namespace

float aclFloat16ToFloat(aclFloat16 value)
{
    const uint32_t magnitude = value & ~HALF_SIGN;
    float result = 0;
    if (magnitude >= HALF_INFINITY) {
        result = magnitude == HALF_INFINITY ? INFINITY : NAN;
    } else if (magnitude >> HALF_FRACTION_BITS == 0) {
        result = std::ldexp(static_cast<float>(magnitude), HALF_SUBNORMAL_EXPONENT);
    } else {
        const uint32_t bits = (magnitude << EXTRA_FRACTION_BITS) + EXPONENT_BIAS_GAP;
        std::memcpy(&result, &bits, sizeof(result));
    }
    return (value & HALF_SIGN) != 0 ? -result : result;
}

aclFloat16 aclFloatToFloat16(float value)
{
    constexpr float ROUNDS_TO_INFINITY = 65520.0f;
    constexpr float SMALLEST_NORMAL = 0x1p-14f;
    const uint32_t sign = std::signbit(value) ? HALF_SIGN : 0;
    const float magnitude = std::fabs(value);
    if (!(magnitude < ROUNDS_TO_INFINITY)) {
        return sign | (std::isnan(value) ? HALF_QUIET_NAN : HALF_INFINITY);
    }
    if (magnitude < SMALLEST_NORMAL) {
        return sign | std::lrint(std::ldexp(magnitude, -HALF_SUBNORMAL_EXPONENT));
    }
    uint32_t bits = 0;
    std::memcpy(&bits, &magnitude, sizeof(bits));
    const uint32_t toNearestEven = (1U << (EXTRA_FRACTION_BITS - 1)) - 1 + ((bits >> EXTRA_FRACTION_BITS) & 1);
    return sign | ((bits - EXPONENT_BIAS_GAP + toNearestEven) >> EXTRA_FRACTION_BITS);
}

size_t aclDataTypeSize(aclDataType dataType)
{
    switch (dataType) {
    case ACL_INT8:
    case ACL_UINT8:
    case ACL_BOOL:
    case ACL_HIFLOAT8:
    case ACL_FLOAT8_E5M2:
    case ACL_FLOAT8_E4M3FN:
    case ACL_FLOAT8_E8M0:
        return 1;
    case ACL_FLOAT16:
    case ACL_BF16:
    case ACL_INT16:
    case ACL_UINT16:
        return 2;
    case ACL_FLOAT:
    case ACL_INT32:
    case ACL_UINT32:
    case ACL_COMPLEX32:
        return 4;
    case ACL_DOUBLE:
    case ACL_INT64:
    case ACL_UINT64:
    case ACL_COMPLEX64:
        return 8;
    case ACL_COMPLEX128:
        return 16;
    default:
        return 0;
    }
}
