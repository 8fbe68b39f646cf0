// Plans the check of a mask that stands for a rule. The rule is applied, and a mask that says otherwise is a fault.
#pragma once

#include "host/attention/mask_check.h"
#include "ops/op_def.h"

namespace atb {

using kernels::Band;
using kernels::Hiding;

/// Adds BandCheckKernel for the part of the mask that `rows` queries and `columns` keys reach. Throws ERROR_RT_FAIL if
/// the mask is smaller than that. `mode` names what asks for the band.
inline void AddBandCheck(KernelPlan &plan, const Desc &mask, const Band &band, int64_t rows, int64_t columns,
                         std::string mode)
{
    if (rows == 0 || columns == 0) {
        return;
    }
    ATB_REQUIRE(mask.Rank() >= 2 && mask[-2] >= rows && mask[-1] >= columns, ERROR_RT_FAIL,
                "{} has shape {}; for {} and these lengths its last two dimensions must be at least [{}, {}]",
                mask.name, mask.shape, mode, rows, columns);
    // Elements of 16 bits are compared as they are, which costs far less than a simple loop over floats.
    constexpr int64_t ELEMENTS_PER_COST = 4;
    const kernels::EvenSplit allRows =
        kernels::SplitEvenly(mask.Product(0, -2) * rows, CeilDiv(columns, ELEMENTS_PER_COST));
    plan.Add("BandCheckKernel",
             kernels::BandCheckTiling{band, allRows, rows, columns, mask[-1], mask[-2] * mask[-1], std::move(mode)},
             allRows.Blocks(), {mask.name}, {});
}

/// For a full mask that is read within a sliding window, and must hide all else.
inline void AddWindowCheck(KernelPlan &plan, const Desc &mask, Hiding hiding, int64_t window, int64_t longest)
{
    Band band{hiding, window};
    band.allowsAnyWithin = true;
    AddBandCheck(plan, mask, band, longest, longest, Format("windowSize {}", window));
}

} // namespace atb
