// Exponentials at half the cost of vec_math.h's, for activations and softmax. A result of exp(x) is within about
// 2 + |x| float ulps, and 0 where it would be subnormal.
#pragma once

#include "simd/vec.h"

namespace atb_py::simd::ATB_SIMD_ISA {

constexpr float kLog2OfE = 1.44269504f;

ATB_SIMD_INLINE VecF QuickExp2(VecF x)
{
    const auto ofFraction = [](VecF f) __attribute__((always_inline)) {
        return Polynomial(f, 0.00132647423f, 0.00967151798f, 0.0555073376f, 0.24022242f, 0.693146978f, 1.0f);
    };
#if ATB_SIMD_BYTES == 64
    const VecF fraction = _mm512_reduce_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    return _mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(x, Splat(-126.0f), _CMP_NLT_UQ), ofFraction(fraction),
                                  x - fraction);
#else
    // The sum's low bits are the biased exponent of the nearest power of 2, from that of 0 to that of infinity.
    constexpr float kRounder = 0x1.8p23f + 127;
    x = Clamp(x, -127, 128);
    const VecF shifted = x + kRounder;
    return ofFraction(x - (shifted - kRounder)) * VecF(VecU(shifted) << 23);
#endif
}

ATB_SIMD_INLINE VecF QuickExp(VecF x) { return QuickExp2(x * kLog2OfE); }

/// value * sigmoid(slope * x)
ATB_SIMD_INLINE VecF TimesSigmoid(VecF value, VecF x, float slope = 1)
{
    return value / (1.0f + QuickExp2(x * (-slope * kLog2OfE)));
}

} // namespace atb_py::simd::ATB_SIMD_ISA
