// Puts a plan's steps on their streams.
#pragma once

#include "atb/core/plan.h"

namespace atb {

class HostContext;

/// A plan with the addresses of one Execute.
struct BoundPlan {
    PlanPtr plan;
    std::vector<Pointers> tensors; ///< Inputs, then outputs.
    uint8_t *workspace = nullptr;

    Pointers Resolve(const Address &address) const;
};

/// `streamId` is the executed operation's. Queues nothing unless every stream that the plan needs is usable.
void QueuePlan(const std::shared_ptr<const BoundPlan> &bound, HostContext &context, uint32_t streamId);

} // namespace atb
