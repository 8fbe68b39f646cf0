// The checks that every operation makes ahead of its own: counts, ranks, sizes, then dtypes and formats.
#pragma once

#include "atb/operation.h"
#include "signatures/signature.h"

namespace atb {

struct TensorRules {
    const Operation &operation;
    const atb_py::Signature *signature; ///< May be null.
    bool anyMayBeEmpty;
};

void CheckInferInputs(const TensorRules &rules, const SVector<TensorDesc> &inputs);
void CheckSetupTensors(const TensorRules &rules, const VariantPack &pack);

/// The ini's name for the tensor, or else "input 1" or "output 0".
std::string TensorName(const atb_py::Signature *signature, bool isOutput, size_t index);

} // namespace atb
