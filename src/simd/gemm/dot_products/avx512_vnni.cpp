#include "simd/gemm/blocked.h"
#include "simd/gemm/broadcast.h"
#include "simd/gemm/streaming.h"

namespace atb_py::simd::ATB_SIMD_ISA {
namespace {

/// vpdpbusd wants one operand unsigned, so b is raised by 128.
struct Int8QuadProduct {
    using Sum = uint32_t;
    static constexpr uint32_t kFlippedBits = 0x80808080;

    static ATB_SIMD_INLINE VecU MultiplyAdd(VecU a, VecU b, VecU sums)
    {
        return VecU(_mm512_dpbusd_epi32(__m512i(sums), __m512i(b), __m512i(a)));
    }
};

} // namespace

DotProductLoops Int8Loops()
{
    using Format = DotFormat<int8_t, Int8QuadProduct>;
    return {MultiplyStreaming<Format>, MultiplyBlocked<Format>, MultiplyBroadcasting<Format>};
}

} // namespace atb_py::simd::ATB_SIMD_ISA
