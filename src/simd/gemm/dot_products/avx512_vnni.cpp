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

void MultiplyInt8(const Gemm &gemm, const GemmTile &tile, GemmScratch &scratch)
{
    MultiplyBlocked<DotFormat<int8_t, Int8QuadProduct>>(gemm, tile, scratch);
}

void StreamInt8(const Gemm &gemm, const GemmTile &tile, GemmScratch &scratch)
{
    MultiplyStreaming<DotFormat<int8_t, Int8QuadProduct>>(gemm, tile, scratch);
}

void BroadcastInt8(const Gemm &gemm, const GemmTile &tile, GemmScratch &scratch)
{
    MultiplyBroadcasting<DotFormat<int8_t, Int8QuadProduct>>(gemm, tile, scratch);
}

} // namespace atb_py::simd::ATB_SIMD_ISA
