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

void MultiplyBFloat16(const Gemm &gemm, const GemmTile &tile, GemmScratch &scratch)
{
    MultiplyBlocked<DotFormat<BFloat16, BFloat16PairProduct>>(gemm, tile, scratch);
}

void StreamBFloat16(const Gemm &gemm, const GemmTile &tile, GemmScratch &scratch)
{
    MultiplyStreaming<DotFormat<BFloat16, BFloat16PairProduct>>(gemm, tile, scratch);
}

void BroadcastBFloat16(const Gemm &gemm, const GemmTile &tile, GemmScratch &scratch)
{
    MultiplyBroadcasting<DotFormat<BFloat16, BFloat16PairProduct>>(gemm, tile, scratch);
}

} // namespace atb_py::simd::ATB_SIMD_ISA
