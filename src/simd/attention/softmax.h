// From dot products to weights. A vector holds one row's scores or one key's, as the caller chooses.
#pragma once

#include "simd/attention/state.h"
#include "simd/vec.h"

namespace atb_py::simd::ATB_SIMD_ISA {

constexpr float kLog2E = 1.44269504f;

/// 2^x for x below 128, within 3e-6 of it. Results too small to count beside 1 are 0, which keeps subnormals away.
ATB_SIMD_INLINE VecF Decay(VecF x)
{
    constexpr float kLeast = -64;
    const auto power = [](VecF fraction) {
        return Polynomial(fraction, 0.013426695f, 0.052242458f, 0.24128021f, 0.69304484f, 1.0f);
    };
#if ATB_SIMD_BYTES == 64
    const VecF fraction = _mm512_reduce_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
    return _mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(x, Splat(kLeast), _CMP_NLT_UQ), power(fraction), x);
#else
    constexpr float kRounder = 0x1.8p23f + 128;
    const VecF bounded = Max(Splat(kLeast), x), shifted = bounded - 0.5f + kRounder;
    const VecF result = power(bounded - (shifted - kRounder)) * VecF((VecU(shifted) - 1u) << 23);
    return Select(x < kLeast, VecF{}, result);
#endif
}

/// The steps of AttentionRule's score that follow the offset, apart from the mask.
ATB_SIMD_INLINE VecF AdjustScore(const AttentionRule &rule, VecF product, VecF scale, VecF slope, VecI distance)
{
    VecF score = product * scale;
    if (rule.clamps) {
        score = Clamp(score, rule.clampMin, rule.clampMax);
    }
    if (rule.alibi != Alibi::None) {
        const VecF steps = Abs(ToFloat(distance));
        score = Fma(slope, rule.alibi == Alibi::Distance ? steps : Sqrt(steps), score);
    }
    return score;
}

ATB_SIMD_INLINE VecF HideOutside(VecF score, VecI key, VecI firstKey, VecI endKey)
{
    return Select(key >= firstKey, Select(key < endKey, score, Splat(-kInfinity)), Splat(-kInfinity));
}

/// The weight for `exponent`, a power of 2, which is added to `sum` before any quantisation.
template <bool Quantises> ATB_SIMD_INLINE VecF Weigh(VecF exponent, VecF weightScale, VecF &sum)
{
    // Rounding to an integer magnifies small errors, so that takes the more exact exponential.
    const VecF weight = Quantises ? Exp(exponent * 0.693147181f) : Decay(exponent);
    sum += weight;
    return Quantises ? Round(Clamp(weight * weightScale, -128, 127)) : weight;
}

} // namespace atb_py::simd::ATB_SIMD_ISA
