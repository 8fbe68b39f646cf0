#include "host/norm/tiling.h"
#include "mki/host_kernel.h"
#include "simd/elementwise/elementwise.h"
#include "simd/rope/rope.h"

namespace atb::kernels {
namespace {

enum NormInput : size_t { X, GAMMA, BETA, BIAS, RESIDUAL, RESIDUAL_ROWS, SCALE, OFFSET };

int64_t OffsetOf(int64_t position, const NormAxis *axis, const NormAxis *end)
{
    int64_t offset = 0;
    for (; axis != end; position /= axis->extent, ++axis) {
        offset += position % axis->extent * axis->stride;
    }
    return offset;
}

/// The strided operators take only types of two bytes.
void CollectRow(const uint16_t *x, const std::vector<NormAxis> &axes, int64_t width, uint16_t *row)
{
    const NormAxis inner = axes[0];
    for (int64_t run = 0; run * inner.extent < width; ++run) {
        const uint16_t *source = x + OffsetOf(run, axes.data() + 1, axes.data() + axes.size());
        uint16_t *target = row + run * inner.extent;
        if (inner.stride == 1) {
            std::copy_n(source, inner.extent, target);
            continue;
        }
        for (int64_t i = 0; i < inner.extent; ++i) {
            target[i] = source[i * inner.stride];
        }
    }
}

/// Normalises rows and writes their results, in the form that the tiling names.
class NormWriter {
public:
    NormWriter(const Mki::HostArgs &args, const NormTiling &t)
        : args_(args), t_(t), type_(ElementTypeOf(args.InType(X))), loops_(simd::Norm()[type_]),
          values_(args.OutType(0) == ACL_INT8 ? t.width : 0)
    {
        if (args.In(SCALE) != nullptr) {
            simd::FloatMaps()[type_].toFloat({1, &scalars_.factor, args.In(SCALE)});
            scalars_.offset = *args.In<int8_t>(OFFSET);
            scalars_.lowest = t.lowestInt8;
        }
    }

    void Write(simd::NormRow &row, int64_t index)
    {
        const size_t width = row.width, first = index * width;
        uint8_t *typedSecond = args_.Out(1) != nullptr && args_.OutType(1) == args_.InType(X)
                                   ? args_.Out(1) + first * SizeOf(type_)
                                   : nullptr;
        row.sum = t_.result == NormResult::PLAIN || t_.result == NormResult::INT8 ? typedSecond : nullptr;
        if (args_.OutType(0) != ACL_INT8) {
            const bool widens = args_.OutType(0) != args_.InType(X);
            row.y = args_.Out(0) + first * (widens ? sizeof(float) : SizeOf(type_));
            const float rstd = (widens ? loops_.normalizeToFloat : loops_.normalize)(row, t_.options);
            if (t_.result == NormResult::PLAIN_AND_RSTD) {
                args_.Out<float>(1)[index] = rstd;
            } else if (t_.result == NormResult::PLAIN_AND_INT8) {
                const simd::MapScalars inverse{1 / scalars_.factor, scalars_.offset};
                simd::Quantize()[type_].multiplyInHalf({width, args_.Out(1) + first, row.y, nullptr, nullptr, inverse});
            }
            return;
        }
        row.y = values_.Data();
        loops_.normalizeToFloat(row, t_.options);
        const simd::QuantizeLoops &quantize = simd::Quantize().float32;
        int8_t *y = args_.Out<int8_t>(0) + first;
        if (t_.result == NormResult::DYNAMIC_INT8) {
            args_.Out<float>(1)[index] = quantize.dynamic(row.y, y, width);
            return;
        }
        const auto divide = t_.result == NormResult::INT8_THROUGH_HALF ? quantize.divideThroughHalf : quantize.divide;
        divide({width, y, row.y, nullptr, nullptr, scalars_});
        if (t_.result == NormResult::INT8_AND_PLAIN) {
            simd::FloatMaps()[type_].fromFloat({width, typedSecond, row.y});
        }
    }

private:
    const Mki::HostArgs &args_;
    const NormTiling &t_;
    const simd::ElementType type_;
    const simd::NormLoops &loops_;
    simd::MapScalars scalars_;
    ScratchFloats values_;
};

} // namespace

ATB_HOST_KERNEL(NormKernel, NormTiling)
{
    const int64_t elementBytes = SizeOf(ElementTypeOf(args.InType(X))), rowBytes = t.width * elementBytes;
    const int32_t *residualRows = args.In<int32_t>(RESIDUAL_ROWS);
    std::vector<uint16_t> collected(t.columnAxes.empty() ? 0 : t.width);
    NormWriter writer(args, t);
    simd::NormRow row;
    row.width = t.width;
    row.beta = args.In(BETA);
    row.bias = args.In(BIAS);
    for (int64_t i = t.rows.Begin(block), end = t.rows.End(block); i < end; ++i) {
        const int64_t start =
            t.rowAxes.empty() ? i * t.width : OffsetOf(i, t.rowAxes.data(), t.rowAxes.data() + t.rowAxes.size());
        row.x = args.In(X) + (t.offset + start) * elementBytes;
        if (!collected.empty()) {
            CollectRow(static_cast<const uint16_t *>(row.x), t.columnAxes, t.width, collected.data());
            row.x = collected.data();
        }
        row.gamma = args.In(GAMMA) + (t.gammaRows > 1 ? i % t.gammaRows * rowBytes : 0);
        if (args.In(RESIDUAL) != nullptr) {
            row.residual = args.In(RESIDUAL) + (residualRows != nullptr ? residualRows[i] : i) * rowBytes;
        }
        writer.Write(row, i);
    }
}

ATB_HOST_KERNEL(NormRopeStoreKernel, NormRopeStoreTiling)
{
    constexpr size_t BYTES = sizeof(uint16_t);
    const size_t normWidth = t.normWidth, ropeWidth = t.ropeWidth;
    const simd::RopeHeads head{1, ropeWidth, ropeWidth / 2, ropeWidth, ropeWidth};
    const int32_t *slots = args.In<int32_t>(5);
    for (int64_t token = 0; token < t.tokens; ++token) {
        if (slots[token] < 0 || !t.owners.Owns(block, slots[token])) {
            continue;
        }
        uint8_t *slot = args.Out(0) + slots[token] * (normWidth + ropeWidth) * BYTES;
        const size_t at = token * ropeWidth * BYTES;
        simd::Norm().float16.normalize({normWidth, args.In(0) + token * normWidth * BYTES, args.In(1), slot},
                                       {t.epsilon});
        simd::Rope().float16(head, args.In(2) + at, args.In(3) + at, args.In(4) + at, slot + normWidth * BYTES);
    }
}

ATB_HOST_KERNEL(NormGradientKernel, NormGradientTiling)
{
    const simd::ElementType type = ElementTypeOf(args.InType(0));
    const size_t width = t.columns.items, bytes = width * SizeOf(type);
    float *share = args.Out<float>(1) + block * width;
    std::fill_n(share, width, 0.0f);
    for (int64_t row = t.rows.Begin(block); row < t.rows.End(block); ++row) {
        simd::Norm()[type].rmsGradient({width, args.In(0) + row * bytes, args.In(1) + row * bytes, args.In(3),
                                        args.In<float>(2)[row], args.Out(0) + row * bytes, share});
    }
}

ATB_HOST_KERNEL(NormGradientSumKernel, NormGradientTiling)
{
    const size_t first = t.columns.Begin(block), count = t.columns.End(block) - first;
    const float *shares = args.In<float>(0) + first;
    float *total = args.Out<float>(0) + first;
    std::copy_n(shares, count, total);
    for (int64_t share = 1; share < t.rows.Blocks(); ++share) {
        simd::FloatMaps().float32.add({count, total, total, shares + share * t.columns.items});
    }
}

} // namespace atb::kernels
