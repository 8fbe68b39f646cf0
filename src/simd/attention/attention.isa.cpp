#include "simd/attention/blocked.h"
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

void Differentiate(const RowGradient &given)
{
    const RowGradient row = given;
    VecF dot{};
    ForEachVector(row.valueSize, [&](size_t i, auto lanes) {
        dot = Fma(Load(row.output + i, lanes), Load(row.outputGradient + i, lanes), dot);
    });
    const float meanGradient = ReduceSum(dot), share = 1 / row.sum;
    ForEachVector(row.keys, [&](size_t i, auto lanes) {
        const VecF score = HideOutside(Load(row.products + i, lanes) * row.scale,
                                       LaneIndices() + static_cast<int32_t>(i), Splat(row.firstKey), Splat(row.endKey));
        const VecF weight = Decay((score - row.max) * kLog2E) * share;
        Store(row.weights + i, weight, lanes);
        Store(row.productGradients + i, (Load(row.weightGradients + i, lanes) - meanGradient) * weight * row.scale,
              lanes);
    });
}

} // namespace
} // namespace atb_py::simd::ATB_SIMD_ISA

ATB_SIMD_FAMILY(AttentionLoops, Attentions,
                AttentionLoops{kStreamingLoops, kBlockedLoops<FloatWords>, Mix, Differentiate})
