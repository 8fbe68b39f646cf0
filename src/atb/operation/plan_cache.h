// An operation's latest plans, found again by descriptors and by the contents of host inputs.
#pragma once

#include "atb/core/plan.h"
#include "atb/operation/operation_base.h"

namespace atb {

class PlanCache {
public:
    PlanPtr Find(const VariantPack &pack, const OperationBase &operation, uint64_t revision);
    void Add(const VariantPack &pack, const OperationBase &operation, uint64_t revision, const PlanPtr &plan);

private:
    struct Entry {
        std::vector<TensorDesc> inputs;
        std::vector<TensorDesc> outputs;
        std::string hostBytes;
        PlanPtr plan;
    };

    std::vector<Entry> entries_; // The most recently used first.
    uint64_t revision_ = 0;
};

} // namespace atb
