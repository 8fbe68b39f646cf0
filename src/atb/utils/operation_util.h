// Helpers for an operation's checks.
#pragma once

#include "atb/types.h"

namespace atb {

struct OperationUtil {
    static void InTensorsToInTensorDescs(const SVector<Tensor> &tensors, SVector<TensorDesc> &descs)
    {
        descs.clear();
        for (const Tensor &tensor : tensors) {
            descs.push_back(tensor.desc);
        }
    }
};

} // namespace atb
