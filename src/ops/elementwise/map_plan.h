// Broadcasting, and the plan of an operator that applies one loop to each element.
#pragma once

#include "host/elementwise/tiling.h"
#include "ops/op_def.h"

namespace atb {

namespace simd = atb_py::simd;

/// The shape that both broadcast to, as in NumPy. Throws ERROR_INVALID_TENSOR_DIM.
Shape BroadcastShape(const Desc &a, const Desc &b);
/// Throws ERROR_INVALID_TENSOR_DIM unless `part` broadcasts to `whole` without enlarging it.
void RequireBroadcastsTo(const Desc &part, const Desc &whole);

/// Runs `loop` over the output "output". Its operands are the inputs in order, each broadcast.
void PlanMap(In in, KernelPlan &plan, simd::MapLoop loop, const simd::MapScalars &scalars = {});
/// Likewise, but the operands are the two halves of each row of "x".
void PlanMapOfHalves(In in, KernelPlan &plan, simd::MapLoop loop);

inline const simd::FloatMapLoops &FloatMapsFor(const Desc &tensor)
{
    return simd::FloatMaps()[kernels::ElementTypeOf(tensor.dtype)];
}

} // namespace atb
