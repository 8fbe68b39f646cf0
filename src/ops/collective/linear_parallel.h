// LinearParallel's rules, and the shapes that its plan works with.
#pragma once

#include "ops/op_def.h"
#include "signatures/linear_parallel_modes.h"

namespace atb {

using LinearParallel = infer::LinearParallelParam;
using atb_py::LinearParallelMode;

/// Every type is a gather of inputs, a product and a reduction; a count of 1 leaves its step out.
struct ParallelProduct {
    /// Checks the inputs.
    ParallelProduct(const LinearParallel &p, In in);

    LinearParallelMode mode;
    int64_t gatherCount = 1;
    int64_t scatterCount = 1;
    int64_t k = 0, n = 0;
    TensorDesc gathered; ///< The input after the gather.
    TensorDesc product;
    TensorDesc output;
};

void CheckLinearParallel(const LinearParallel &p);

} // namespace atb
