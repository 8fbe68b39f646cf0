// vpdpbusd and vdpbf16ps as Intel's manual defines them, under the names of their intrinsics.
#pragma once

#include <initializer_list>

#include "simd/vec_core.h"

namespace atb_py::simd::emulated {

__attribute__((noinline)) inline __m512i DotBytes(__m512i sums, __m512i unsignedBytes, __m512i signedBytes)
{
    VecU result = VecU(sums);
    for (int shift = 0; shift < 32; shift += 8) {
        result += VecU(VecI(VecU(unsignedBytes) >> shift & 0xff) * (VecI(VecU(signedBytes) << (24 - shift)) >> 24));
    }
    return __m512i(result);
}

inline VecF FlushSubnormals(VecF value) { return Select(Abs(value) < 0x1p-126f, VecF{}, value); }

__attribute__((noinline)) inline __m512 DotPairs(__m512 sums, __m512bh a, __m512bh b)
{
    for (const int shift : {0, 16}) {
        const VecF x = VecF(VecU(a) << shift & 0xffff0000u), y = VecF(VecU(b) << shift & 0xffff0000u);
        sums = FlushSubnormals(Fma(FlushSubnormals(x), FlushSubnormals(y), FlushSubnormals(sums)));
    }
    return sums;
}

} // namespace atb_py::simd::emulated

#define _mm512_dpbusd_epi32 DotBytes
#define _mm512_dpbf16_ps DotPairs
