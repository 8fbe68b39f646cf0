// Loads that widen to float and stores that narrow from it, whole or partial, at any alignment. Include vec.h.
#pragma once

#include <type_traits>

#include "simd/vec_core.h"

namespace atb_py::simd::ATB_SIMD_ISA {

/// Stands for the lane count kLanes, known at compile time. Any other count is a size_t of at most kLanes.
using AllLanes = std::integral_constant<size_t, kLanes>;

/// Calls `body(offset, lanes)` for each vector of a row of `count` elements. Hand `lanes` on to Load and Store.
template <class Body> ATB_SIMD_INLINE __attribute__((flatten)) void ForEachVector(size_t count, Body body)
{
    size_t offset = 0;
    for (; offset + kLanes <= count; offset += kLanes) {
        body(offset, AllLanes{});
    }
    if (offset < count) {
        body(offset, count - offset);
    }
}

/// The bytes at `source` as a vector of any type.
template <class V> ATB_SIMD_INLINE V LoadBits(const void *source, AllLanes = {})
{
    V value;
    std::memcpy(&value, source, sizeof(value));
    return value;
}

template <class V> ATB_SIMD_INLINE void StoreBits(void *target, V value, AllLanes = {})
{
    std::memcpy(target, &value, sizeof(value));
}

/// Reads only the first `count` lanes; the others are zero.
template <class V> ATB_SIMD_INLINE V LoadBits(const void *source, size_t count)
{
    V value{};
    const size_t bytes = count * sizeof(value[0]);
#if ATB_SIMD_BYTES == 64
    const uint64_t mask = _bzhi_u64(~uint64_t{0}, static_cast<unsigned>(bytes));
    if constexpr (sizeof(V) == 64) {
        value = V(_mm512_maskz_loadu_epi8(mask, source));
    } else if constexpr (sizeof(V) == 32) {
        value = V(_mm256_maskz_loadu_epi8(static_cast<__mmask32>(mask), source));
    } else {
        value = V(_mm_maskz_loadu_epi8(static_cast<__mmask16>(mask), source));
    }
#else
    std::memcpy(&value, source, Min(bytes, sizeof(value)));
#endif
    return value;
}

template <class V> ATB_SIMD_INLINE void StoreBits(void *target, V value, size_t count)
{
    const size_t bytes = count * sizeof(value[0]);
#if ATB_SIMD_BYTES == 64
    const uint64_t mask = _bzhi_u64(~uint64_t{0}, static_cast<unsigned>(bytes));
    if constexpr (sizeof(V) == 64) {
        _mm512_mask_storeu_epi8(target, mask, __m512i(value));
    } else if constexpr (sizeof(V) == 32) {
        _mm256_mask_storeu_epi8(target, static_cast<__mmask32>(mask), __m256i(value));
    } else {
        _mm_mask_storeu_epi8(target, static_cast<__mmask16>(mask), __m128i(value));
    }
#else
    std::memcpy(target, &value, Min(bytes, sizeof(value)));
#endif
}

/// One 16-bit or 8-bit value for each float lane.
using Packed16 = Vec<uint16_t, kLanes>;
using Packed8 = Vec<int8_t, kLanes>;

// Compilers make poor code of __builtin_convertvector between widths on x86, hence the intrinsics.
ATB_SIMD_INLINE VecU ZeroExtend(Packed16 value)
{
#if ATB_SIMD_BYTES == 64
    return VecU(_mm512_cvtepu16_epi32(__m256i(value)));
#elif ATB_SIMD_BYTES == 32
    return VecU(_mm256_cvtepu16_epi32(__m128i(value)));
#elif defined(__x86_64__)
    return VecU(_mm_unpacklo_epi16(_mm_cvtsi64_si128(BitCast<int64_t>(value)), __m128i{}));
#else
    return VecU(vmovl_u16(uint16x4_t(value)));
#endif
}

ATB_SIMD_INLINE VecI SignExtend(Packed8 value)
{
#if ATB_SIMD_BYTES == 64
    return VecI(_mm512_cvtepi8_epi32(__m128i(value)));
#elif ATB_SIMD_BYTES == 32
    return VecI(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(BitCast<int64_t>(value))));
#elif defined(__x86_64__)
    const __m128i bytes = _mm_cvtsi32_si128(BitCast<int32_t>(value)), doubled = _mm_unpacklo_epi8(bytes, bytes);
    return VecI(_mm_unpacklo_epi16(doubled, doubled)) >> 24;
#else
    return VecI(vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(BitCast<uint32_t>(value))))));
#endif
}

ATB_SIMD_INLINE Packed16 HighHalves(VecU value)
{
#if ATB_SIMD_BYTES == 64
    return Packed16(_mm512_cvtepi32_epi16(__m512i(value >> 16)));
#elif ATB_SIMD_BYTES == 32
    const auto shifted = __m256i(value >> 16);
    return Packed16(_mm_packus_epi32(_mm256_castsi256_si128(shifted), _mm256_extracti128_si256(shifted, 1)));
#elif defined(__x86_64__)
    return BitCast<Packed16>(_mm_cvtsi128_si64(_mm_packs_epi32(__m128i(VecI(value) >> 16), __m128i{})));
#else
    return Packed16(vshrn_n_u32(uint32x4_t(value), 16));
#endif
}

ATB_SIMD_INLINE Packed8 SaturateToInt8(VecI value)
{
#if ATB_SIMD_BYTES == 64
    return Packed8(_mm512_cvtsepi32_epi8(__m512i(value)));
#elif ATB_SIMD_BYTES == 32
    const __m128i words =
        _mm_packs_epi32(_mm256_castsi256_si128(__m256i(value)), _mm256_extracti128_si256(__m256i(value), 1));
    return BitCast<Packed8>(_mm_cvtsi128_si64(_mm_packs_epi16(words, words)));
#elif defined(__x86_64__)
    const __m128i words = _mm_packs_epi32(__m128i(value), __m128i(value));
    return BitCast<Packed8>(_mm_cvtsi128_si32(_mm_packs_epi16(words, words)));
#else
    const int16x4_t words = vqmovn_s32(int32x4_t(value));
    return BitCast<Packed8>(vget_lane_s32(vreinterpret_s32_s8(vqmovn_s16(vcombine_s16(words, words))), 0));
#endif
}

ATB_SIMD_INLINE VecF WidenHalf(Packed16 value)
{
#if ATB_SIMD_BYTES == 64
    return _mm512_cvtph_ps(__m256i(value));
#elif ATB_SIMD_BYTES == 32
    return _mm256_cvtph_ps(__m128i(value));
#elif defined(__aarch64__)
    return VecF(vcvt_f32_f16(vreinterpret_f16_u16(uint16x4_t(value))));
#else
    const VecU bits = ZeroExtend(value);
    const VecI magnitude = VecI(bits & 0x7fffu), rebias = Splat((127 - 15) << 23);
    const VecI normal = (magnitude << 13) + rebias + (rebias & (magnitude >= 0x7c00));
    return CopySign(Select(magnitude < 0x400, ToFloat(magnitude) * 0x1p-24f, VecF(normal)), VecF(bits << 16));
#endif
}

ATB_SIMD_INLINE Packed16 NarrowToHalf(VecF value)
{
#if ATB_SIMD_BYTES > 16
    return Packed16(ATB_SIMD_X86(cvtps_ph)(value, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__aarch64__)
    return Packed16(vreinterpret_u16_f16(vcvt_f16_f32(float32x4_t(value))));
#else
    // The steps of FromFloat<Half>, on all lanes at once.
    const VecF magnitude = Min(Splat(65536.0f), Abs(value));
    const VecU bits = VecU(magnitude), subnormal = VecU(magnitude + 0.5f) - VecU(Splat(0.5f));
    const VecU normal = (bits - ((127u - 15u) << 23) + 0xfffu + ((bits >> 13) & 1u)) >> 13;
    const VecU finite = Select(magnitude < 0x1p-14f, subnormal, normal);
    const VecU result = Select(IsNan(value), ((bits >> 13) & 0x3ffu) | 0x7e00u, finite);
    return HighHalves((result << 16) | (VecU(value) & 0x80000000u));
#endif
}

/// The nearest bfloat16 is in the high half of each lane.
ATB_SIMD_INLINE VecU RoundHighHalves(VecF value)
{
    const VecU bits = VecU(value);
    return Select(IsNan(value), bits | 0x400000u, bits + 0x7fffu + ((bits >> 16) & 1u));
}

/// To the nearest int32, ties to even, saturating. NaN gives 0.
ATB_SIMD_INLINE VecI RoundToInt(VecF value)
{
#ifdef __x86_64__
    // Every lane that is out of range converts to INT32_MIN.
    return (VecI(ATB_SIMD_X86(cvtps_epi32)(value)) ^ (value >= 0x1p31f)) & ~IsNan(value);
#else
    return VecI(vcvtnq_s32_f32(float32x4_t(value)));
#endif
}

/// Loads int8_t or int32_t. Lanes beyond `lanes` are zero.
template <class T, class Count = AllLanes> ATB_SIMD_INLINE VecI LoadInt(const T *source, Count lanes = {})
{
    if constexpr (std::is_same_v<T, int8_t>) {
        return SignExtend(LoadBits<Packed8>(source, lanes));
    } else {
        static_assert(std::is_same_v<T, int32_t>);
        return LoadBits<VecI>(source, lanes);
    }
}

/// Stores as int32_t, or as int8_t with saturation.
template <class T, class Count = AllLanes> ATB_SIMD_INLINE void StoreInt(T *target, VecI value, Count lanes = {})
{
    if constexpr (std::is_same_v<T, int8_t>) {
        StoreBits(target, SaturateToInt8(value), lanes);
    } else {
        static_assert(std::is_same_v<T, int32_t>);
        StoreBits(target, value, lanes);
    }
}

/// Loads float, Half, BFloat16, int8_t or int32_t as floats. Lanes beyond `lanes` are zero.
template <class T, class Count = AllLanes> ATB_SIMD_INLINE VecF Load(const T *source, Count lanes = {})
{
    if constexpr (std::is_same_v<T, float>) {
        return LoadBits<VecF>(source, lanes);
    } else if constexpr (std::is_same_v<T, Half>) {
        return WidenHalf(LoadBits<Packed16>(source, lanes));
    } else if constexpr (std::is_same_v<T, BFloat16>) {
        return VecF(ZeroExtend(LoadBits<Packed16>(source, lanes)) << 16);
    } else {
        return ToFloat(LoadInt(source, lanes));
    }
}

/// As Load, but lanes beyond `lanes` hold `fill`.
template <class T, class Count> ATB_SIMD_INLINE VecF LoadOr(const T *source, Count lanes, float fill)
{
    if constexpr (std::is_same_v<Count, AllLanes>) {
        return Load(source);
    } else {
        return Select(FirstLanes(lanes), Load(source, lanes), Splat(fill));
    }
}

/// Stores as any type that Load reads, rounding to nearest even. Integers saturate, and take NaN as 0.
template <class T, class Count = AllLanes> ATB_SIMD_INLINE void Store(T *target, VecF value, Count lanes = {})
{
    if constexpr (std::is_same_v<T, float>) {
        StoreBits(target, value, lanes);
    } else if constexpr (std::is_same_v<T, Half>) {
        StoreBits(target, NarrowToHalf(value), lanes);
    } else if constexpr (std::is_same_v<T, BFloat16>) {
        StoreBits(target, HighHalves(RoundHighHalves(value)), lanes);
    } else {
        StoreInt(target, RoundToInt(value), lanes);
    }
}

/// What storing as `T` (float, Half or BFloat16) and loading again would give.
template <class T> ATB_SIMD_INLINE VecF RoundTo(VecF value)
{
    if constexpr (std::is_same_v<T, Half>) {
        return WidenHalf(NarrowToHalf(value));
    } else if constexpr (std::is_same_v<T, BFloat16>) {
        return VecF(RoundHighHalves(value) & 0xffff0000u);
    } else {
        static_assert(std::is_same_v<T, float>);
        return value;
    }
}

} // namespace atb_py::simd::ATB_SIMD_ISA
