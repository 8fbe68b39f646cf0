#include "host/collective/dequantise_groups.h"

#include "mki/host_kernel.h"
#include "simd/collective/collective.h"
#include "simd/convert/convert.h"

namespace atb::kernels {

ATB_HOST_KERNEL(DequantiseGroupsKernel, DequantiseGroupsTiling)
{
    constexpr int64_t STRIP = 2048;
    constexpr simd::ElementType FLOAT = simd::ElementType::Float32;
    const simd::ElementType termType = ElementTypeOf(args.InType(2)), outputType = ElementTypeOf(args.OutType(0));
    const simd::ConvertRow widen = simd::Convert().Row(termType, FLOAT),
                           narrow = simd::Convert().Row(FLOAT, outputType);
    const simd::CollectiveLoops &loops = simd::Collectives();
    const bool termPerColumn = t.alongColumns.size == 1 && t.alongColumns.stride == 1;

    alignas(64) float offsets[STRIP], scales[STRIP], values[STRIP];
    const auto loadTerms = [&](int64_t first, int64_t count) {
        const size_t at = first * SizeOf(termType);
        widen(args.In(2) + at, scales, count);
        if (args.In(1) != nullptr && !t.oneOffset) {
            return widen(args.In(1) + at, offsets, count);
        }
        float offset = 0;
        if (args.In(1) != nullptr) {
            widen(args.In(1), &offset, 1);
        }
        std::fill_n(offsets, count, offset);
    };

    for (int64_t start = 0; start < t.columns; start += STRIP) {
        const int64_t end = std::min(t.columns, start + STRIP);
        for (int64_t row = t.rows.Begin(block); row < t.rows.End(block); ++row) {
            const int8_t *x = args.In<int8_t>(0) + row * t.columns;
            const int64_t rowTerm = t.alongRows.TermOf(row);
            if (termPerColumn) {
                if (row == t.rows.Begin(block) || rowTerm != t.alongRows.TermOf(row - 1)) {
                    loadTerms(rowTerm + start, end - start);
                }
                loops.dequantiseEach(x + start, offsets, scales, values, end - start);
            }
            for (int64_t column = start, run = 0; !termPerColumn && column < end; column += run) {
                run = std::min(end - column, t.alongColumns.size - column % t.alongColumns.size);
                loadTerms(rowTerm + t.alongColumns.TermOf(column), 1);
                loops.dequantiseAll(x + column, offsets[0], scales[0], values + (column - start), run);
            }
            narrow(values, args.Out(0) + (row * t.columns + start) * SizeOf(outputType), end - start);
        }
    }
}

} // namespace atb::kernels
