#include "simd/family.h"
#include "simd/gemm/blocked.h"
#include "simd/gemm/streaming.h"

namespace atb_py::simd::ATB_SIMD_ISA {
namespace {

template <class... Formats> GemmLoops LoopsFor()
{
    return {{MultiplyStreaming<Formats>...}, {MultiplyBlocked<Formats>...}};
}

} // namespace
} // namespace atb_py::simd::ATB_SIMD_ISA

ATB_SIMD_FAMILY(GemmLoops, Gemms, LoopsFor<FloatFormat, HalfFormat, BFloat16Format, Int8Format>())
