// Elementary functions on vectors, within 3 float ulps, with the C library's results for infinities and NaN.
// Include vec.h. The polynomials are minimax fits on the reduced ranges.
#pragma once

#include "simd/vec_core.h"

namespace atb_py::simd::ATB_SIMD_ISA {

constexpr float kInfinity = __builtin_inff();

/// Coefficients run from the highest power to the constant.
template <class... Floats> ATB_SIMD_INLINE VecF Polynomial(VecF x, float leading, Floats... coefficients)
{
    VecF sum = Splat(leading);
    ((sum = Fma(sum, x, Splat(coefficients))), ...);
    return sum;
}

// ln 2 in two parts; the first has so few bits that its product with any float exponent is exact.
constexpr float kLn2High = 0.693359375f, kLn2Low = -2.12194440e-4f;

ATB_SIMD_INLINE VecF Exp(VecF x)
{
    // Lanes that vanish are set aside, because underflow is slow and masked softmax scores are full of them.
    const VecI vanishes = x < -103.98f;
    x = Min(Splat(89.0f), Select(vanishes, VecF{}, x));
    constexpr float kRounder = 0x1.8p23f;
    const VecF shifted = Fma(x, Splat(1.44269504f), Splat(kRounder)), n = shifted - kRounder;
    const VecF r = Fma(n, Splat(-kLn2Low), Fma(n, Splat(-kLn2High), x));
    const VecF mantissa =
        Polynomial(r, 0.00138144311f, 0.00836879667f, 0.0416683964f, 0.166665196f, 0.49999994f, 1.0f, 1.0f);
#if ATB_SIMD_BYTES == 64
    const VecF result = _mm512_scalef_ps(mantissa, n);
#else
    // 2^n as two factors, since n may lie just outside the range of float exponents.
    const VecU twoExponents = VecU(shifted) - VecU(Splat(kRounder)) + 2u * 127u, first = twoExponents >> 1;
    const VecF result = mantissa * VecF(first << 23) * VecF((twoExponents - first) << 23);
#endif
    return Select(vanishes, VecF{}, result);
}

ATB_SIMD_INLINE VecF Log(VecF x)
{
    const VecI subnormal = x < 0x1p-126f;
    const VecU bits = VecU(Select(subnormal, x * 0x1p23f, x));
    // x = 2^exponent * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
    const VecI exponent = VecI(bits - VecU(Splat(0.707106781f))) >> 23;
    const VecF f = VecF(bits - (VecU(exponent) << 23)) - 1.0f, n = ToFloat(exponent - (subnormal & 23));
    // ln(1 + f) = 2 atanh(s), and 2s = f - s f.
    const VecF s = f / (f + 2.0f), z = s * s;
    const VecF series = z * Polynomial(z, 2.0f / 9, 2.0f / 7, 2.0f / 5, 2.0f / 3);
    const VecF result = Fma(n, Splat(kLn2High), Fma(s, series - f, n * kLn2Low) + f);
    const VecF special = Select(x == 0.0f, Splat(-kInfinity), Select(x < 0.0f, Splat(__builtin_nanf("")), x));
    return Select((x > 0.0f) & (x < kInfinity), result, special);
}

ATB_SIMD_INLINE VecF Sigmoid(VecF x)
{
    const VecF decay = Exp(-Abs(x));
    return Select(x < 0.0f, decay, Splat(1.0f)) / (decay + 1.0f);
}

ATB_SIMD_INLINE VecF Tanh(VecF x)
{
    const VecF a = Min(Splat(10.0f), Abs(x)), z = a * a;
    const VecF nearZero =
        Fma(a * z, Polynomial(z, -0.00571703678f, 0.0206505787f, -0.0537434965f, 0.133314908f, -0.333332837f), a);
    return CopySign(Select(a < 0.625f, nearZero, 1.0f - 2.0f / (Exp(a + a) + 1.0f)), x);
}

ATB_SIMD_INLINE VecF Erf(VecF x)
{
    const VecF a = Min(Splat(4.0f), Abs(x));
    const VecF ratio = Polynomial(a * a, 7.8891193e-05f, -0.000802084105f, 0.00518953521f, -0.0268544443f, 0.112836003f,
                                  -0.37612626f, 0.128379166f);
    const VecF logComplement = Polynomial(a - 1.0f, 0.000154241716f, -0.00171366229f, 0.00974940229f, -0.0414245799f,
                                          -0.843135357f, -2.63896561f, -1.84960556f);
    return CopySign(Select(a < 1.0f, Fma(a, ratio, a), 1.0f - Exp(logComplement)), x);
}

/// sin(a + quarterTurns * pi/2) for `a` from 0 to kLargestFastAngle.
constexpr float kLargestFastAngle = 0x1p20f;
ATB_SIMD_INLINE VecF ShiftedSine(VecF a, int32_t quarterTurns)
{
    using Doubles = Vec<double, kLanes>;
    const VecF n = Round(a * 0.636619772f);
    const Doubles wideN = __builtin_convertvector(n, Doubles);
    const Doubles wideR = __builtin_convertvector(a, Doubles) - wideN * 0x1.921fb544p0 - wideN * 0x1.0b4611a626331p-34;
    const VecF r = __builtin_convertvector(wideR, VecF), z = r * r;
    // Taylor series, since the rounding of n lets r stray beyond pi/4 at large angles.
    const VecF sine = Fma(r * z, Polynomial(z, 1.0f / 362880, -1.0f / 5040, 1.0f / 120, -1.0f / 6), r);
    const VecF cosine = Polynomial(z, -1.0f / 3628800, 1.0f / 40320, -1.0f / 720, 1.0f / 24, -0.5f, 1.0f);
    const VecI quadrant = ToInt(n) + quarterTurns;
    return VecF(VecU(Select((quadrant & 1) != 0, cosine, sine)) ^ (VecU(quadrant & 2) << 30));
}

/// The slow way, lane by lane, for the lanes of `x` that `chosen` marks.
__attribute__((noinline)) inline VecF ReplaceLanes(VecF result, VecI chosen, float (*function)(float), VecF x)
{
    for (size_t lane = 0; lane < kLanes; ++lane) {
        if (chosen[lane] != 0) {
            result[lane] = function(x[lane]);
        }
    }
    return result;
}

ATB_SIMD_INLINE VecF Sin(VecF x)
{
    const VecI slow = ~(Abs(x) <= kLargestFastAngle);
    const VecF result = VecF(VecU(ShiftedSine(Select(slow, VecF{}, Abs(x)), 0)) ^ (VecU(x) & 0x80000000u));
    return Any(slow) ? ReplaceLanes(result, slow, [](float angle) { return __builtin_sinf(angle); }, x) : result;
}

ATB_SIMD_INLINE VecF Cos(VecF x)
{
    const VecI slow = ~(Abs(x) <= kLargestFastAngle);
    const VecF result = ShiftedSine(Select(slow, VecF{}, Abs(x)), 1);
    return Any(slow) ? ReplaceLanes(result, slow, [](float angle) { return __builtin_cosf(angle); }, x) : result;
}

} // namespace atb_py::simd::ATB_SIMD_ISA
