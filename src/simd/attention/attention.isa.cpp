#include "simd/attention/backward.h"
#include "simd/attention/streaming.h"
#include "simd/family.h"

namespace atb_py::simd::ATB_SIMD_ISA {
namespace {

void Mix(void *target, ElementType type, size_t count, const float *source, float weight, const void *addend,
         float addendWeight)
{
    const auto mix = [=](auto *typed) {
        const auto *typedAddend = static_cast<const std::remove_pointer_t<decltype(typed)> *>(addend);
        ForEachVector(count, [=](size_t i, auto lanes) {
            VecF value = Load(source + i, lanes) * weight;
            if (typedAddend != nullptr) {
                value = Fma(Load(typedAddend + i, lanes), Splat(addendWeight), value);
            }
            Store(typed + i, value, lanes);
        });
    };
    if (type == ElementType::BFloat16) {
        mix(static_cast<BFloat16 *>(target));
    } else if (type == ElementType::Float16) {
        mix(static_cast<Half *>(target));
    } else {
        mix(static_cast<float *>(target));
    }
}

} // namespace
} // namespace atb_py::simd::ATB_SIMD_ISA

ATB_SIMD_FAMILY(AttentionLoops, Attentions, AttentionLoops{kStreamingLoops, kBlockedLoops<FloatWords>, Mix})
ATB_SIMD_FAMILY(GradientLoops, AttentionGradients, kGradientLoops<FloatWords>)
