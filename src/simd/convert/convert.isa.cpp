#include "simd/convert/convert.h"

#include "simd/vec.h"

namespace atb_py::simd::ATB_SIMD_ISA {
namespace {

template <class From, class To> void ConvertElements(const void *source, void *target, size_t count)
{
    const auto *from = static_cast<const From *>(source);
    auto *to = static_cast<To *>(target);
    if constexpr (std::is_same_v<From, To>) {
        std::memmove(to, from, count * sizeof(To));
    } else {
        ForEachVector(count, [&](size_t i, auto lanes) { Store(to + i, Load(from + i, lanes), lanes); });
    }
}

template <class... Types> struct EveryPair {
    template <class From> static void FillFrom(ConvertRow *rows) { ((*rows++ = ConvertElements<From, Types>), ...); }

    static ConvertLoops Loops()
    {
        ConvertLoops loops{};
        size_t from = 0;
        (FillFrom<Types>(loops.rows[from++]), ...);
        return loops;
    }
};

} // namespace
} // namespace atb_py::simd::ATB_SIMD_ISA

ATB_SIMD_FAMILY(ConvertLoops, Convert, EveryPair<float, Half, BFloat16, int8_t, int32_t>::Loops())
