// How each input type meets the multiplier.
//
// The loops work on 32-bit *words*. A Product multiplies words and adds them to sums: a word is one float, or two or
// four narrow values of which it takes the dot product. A Format turns an input type into that Product's words:
//   kPerLane     input elements that a lane of a *raw* vector holds
//   kParts       words that such a lane gives. Part p holds the elements p, p + kParts, ... of the lane, since
//                that takes no shuffle; both operands are split alike, so the order does not matter
//   Raw          consecutive depths of one line
//   Part         the words of a raw vector
//   AcrossLines  the words of kLanes lines whose first element is at the given depth
#pragma once

#include "simd/gemm/operand.h"

namespace atb_py::simd::ATB_SIMD_ISA {

struct FloatProduct {
    using Sum = float;
    /// Flipped in each word of b. If not 0, the sums are too large by the products with this word.
    static constexpr uint32_t kFlippedBits = 0;

    static ATB_SIMD_INLINE VecF MultiplyAdd(VecU a, VecU b, VecF sums) { return Fma(VecF(a), VecF(b), sums); }
};

/// Keeps GCC from regrouping the integer additions of an unrolled loop, for which it lacks the registers.
ATB_SIMD_INLINE VecU InRegister(VecU value)
{
#ifdef __x86_64__
    asm("" : "+v"(value));
#else
    asm("" : "+w"(value));
#endif
    return value;
}

/// Pairs of int16. The byte instructions before VNNI saturate, so they are of no use.
struct Int16PairProduct {
    using Sum = uint32_t;
    static constexpr uint32_t kFlippedBits = 0;

    static ATB_SIMD_INLINE VecU MultiplyAdd(VecU a, VecU b, VecU sums)
    {
#ifdef __x86_64__
        using Register = Vec<long long>;
        sums += VecU(ATB_SIMD_X86(madd_epi16)(Register(a), Register(b)));
#else
        const auto x = int16x8_t(a), y = int16x8_t(b);
        sums += VecU(vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
#endif
        return InRegister(sums);
    }
};

template <class T, class ProductType, size_t Parts> struct FormatBase {
    using Element = T;
    using Product = ProductType;
    static constexpr size_t kPerLane = sizeof(uint32_t) / sizeof(T), kParts = Parts;

    template <class Edge> static ATB_SIMD_INLINE VecU Raw(const Operand<T> &in, size_t line, size_t depth, Edge edge)
    {
        return VecU(LoadRun<kLanes * kPerLane>(in, line, depth, edge));
    }

    static ATB_SIMD_INLINE VecU Part(VecU raw, size_t) { return raw; }

    /// One element of each of kLanes lines, in the low bits of a lane.
    template <class Edge> static ATB_SIMD_INLINE VecU Spread(const Operand<T> &in, size_t line, size_t depth, Edge edge)
    {
        const auto run = LoadRun<kLanes>(in, depth, line, edge);
        if constexpr (sizeof(T) == 1) {
            return VecU(SignExtend(Packed8(run)));
        } else if constexpr (sizeof(T) == 2) {
            return ZeroExtend(Packed16(run));
        } else {
            return VecU(run);
        }
    }
};

struct FloatFormat : FormatBase<float, FloatProduct, 1> {
    template <class Edge>
    static ATB_SIMD_INLINE VecU AcrossLines(const Operand<float> &in, size_t line, size_t depth, Edge edge)
    {
        return Spread(in, line, depth, edge);
    }
};

/// Halves are widened as they are loaded.
struct HalfFormat : FormatBase<Half, FloatProduct, 1> {
    static constexpr size_t kPerLane = 1;

    template <class Edge> static ATB_SIMD_INLINE VecU Raw(const Operand<Half> &in, size_t line, size_t depth, Edge edge)
    {
        return VecU(WidenHalf(Packed16(LoadRun<kLanes>(in, line, depth, edge))));
    }

    template <class Edge>
    static ATB_SIMD_INLINE VecU AcrossLines(const Operand<Half> &in, size_t line, size_t depth, Edge edge)
    {
        return Raw(in, depth, line, edge);
    }
};

struct BFloat16Format : FormatBase<BFloat16, FloatProduct, 2> {
    static ATB_SIMD_INLINE VecU Part(VecU raw, size_t part) { return part == 0 ? raw << 16 : raw & 0xffff0000u; }

    template <class Edge>
    static ATB_SIMD_INLINE VecU AcrossLines(const Operand<BFloat16> &in, size_t line, size_t depth, Edge edge)
    {
        return Spread(in, line, depth, edge) << 16;
    }
};

struct Int8Format : FormatBase<int8_t, Int16PairProduct, 2> {
    static ATB_SIMD_INLINE VecU Part(VecU raw, size_t part)
    {
        return VecU(Vec<int16_t>(part == 0 ? Vec<uint16_t>(raw) << 8 : Vec<uint16_t>(raw)) >> 8);
    }

    template <class Edge>
    static ATB_SIMD_INLINE VecU AcrossLines(const Operand<int8_t> &in, size_t line, size_t depth, Edge edge)
    {
        return (Spread(in, line, depth, edge) & 0xffffu) | Spread(in, line, depth + 2, edge) << 16;
    }
};

/// For dot-product instructions, whose words are the input's own bytes.
template <class T, class Product> struct DotFormat : FormatBase<T, Product, 1> {
    template <class Edge>
    static ATB_SIMD_INLINE VecU AcrossLines(const Operand<T> &in, size_t line, size_t depth, Edge edge)
    {
        constexpr uint32_t kBits = 8 * sizeof(T);
        VecU words{};
#pragma GCC unroll 4
        for (uint32_t i = 0; i < DotFormat::kPerLane; ++i) {
            words |= (DotFormat::Spread(in, line, depth + i, edge) & ((1u << kBits) - 1)) << (i * kBits);
        }
        return words;
    }
};

/// A *step* is the depth that one raw vector covers. Packed, it is each part's kLanes words in turn.
template <class Format> constexpr size_t kStepDepth = kLanes * Format::kPerLane;
template <class Format> constexpr size_t kStepWords = kLanes * Format::kParts;

/// The words of a line that cover `depth`, padded to whole steps.
template <class Format> constexpr size_t WordsFor(size_t depth)
{
    return DivideUp(depth, kStepDepth<Format>) * kStepWords<Format>;
}

/// The depth that `words` cover.
template <class Format> constexpr size_t DepthOf(size_t words) { return words / Format::kParts * Format::kPerLane; }

} // namespace atb_py::simd::ATB_SIMD_ISA
