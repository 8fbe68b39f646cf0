#include "simd/gemm/blocked.h"
#include "simd/gemm/broadcast.h"
#include "simd/gemm/streaming.h"

namespace atb_py::simd::ATB_SIMD_ISA {
namespace {

struct BFloat16PairProduct {
    using Sum = float;
    static constexpr uint32_t kFlippedBits = 0;

    static ATB_SIMD_INLINE VecF MultiplyAdd(VecU a, VecU b, VecF sums)
    {
        return _mm512_dpbf16_ps(sums, __m512bh(a), __m512bh(b));
    }
};

} // namespace

DotProductLoops BFloat16Loops()
{
    using Format = DotFormat<BFloat16, BFloat16PairProduct>;
    return {MultiplyStreaming<Format>, MultiplyBlocked<Format>, MultiplyBroadcasting<Format>};
}

} // namespace atb_py::simd::ATB_SIMD_ISA
