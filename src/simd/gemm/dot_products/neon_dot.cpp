#include "simd/gemm/blocked.h"
#include "simd/gemm/streaming.h"

namespace atb_py::simd::ATB_SIMD_ISA {
namespace {

struct SignedInt8QuadProduct {
    using Sum = uint32_t;
    static constexpr uint32_t kFlippedBits = 0;

    static ATB_SIMD_INLINE VecU MultiplyAdd(VecU a, VecU b, VecU sums)
    {
        return VecU(vdotq_s32(int32x4_t(sums), int8x16_t(b), int8x16_t(a)));
    }
};

} // namespace

DotProductLoops Int8Loops()
{
    using Format = DotFormat<int8_t, SignedInt8QuadProduct>;
    return {MultiplyStreaming<Format>, MultiplyBlocked<Format>};
}

} // namespace atb_py::simd::ATB_SIMD_ISA
