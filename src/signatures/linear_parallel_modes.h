// What a LinearParallel's parameter selects. Both its signature and its definition ask.
#pragma once

#include "atb/infer_op_params.h"

namespace atb_py {

struct LinearParallelMode {
    using Param = atb::infer::LinearParallelParam;

    /// hccl and lccl always reduce unquantised products among all ranks, whatever the other fields say.
    explicit LinearParallelMode(const Param &p)
        : type(p.backend == "lcoc" || p.backend == "mc2" ? p.type : Param::LINEAR_ALL_REDUCE),
          quantised(p.backend == "lcoc" && p.quantType != Param::QUANT_TYPE_UNQUANT),
          perToken(quantised && p.quantType == Param::QUANT_TYPE_PER_TOKEN),
          experts(type == Param::ALLTOALLVC_ALL_GATHER_GMM || type == Param::GMM_REDUCE_SCATTER_ALLTOALLVC),
          keepsGathered(type == Param::ALL_GATHER_LINEAR && p.keepIntermediate)
    {
    }

    Param::ParallelType type;
    bool quantised, perToken, experts, keepsGathered;
};

} // namespace atb_py
