// What an operation keeps between Setup and Execute, and the checks that Execute makes against it.
#pragma once

#include "atb/core/executor.h"
#include "signatures/signature.h"

namespace atb {

class Execution {
public:
    struct Request {
        const VariantPack &pack;
        uint8_t *workspace;
        uint64_t workspaceSize;
        Context *context;
        uint32_t streamId;
        const atb_py::Signature *signature; ///< For the tensors' names; may be null.
    };

    void Cancel() { armed_ = false; }
    void Arm(PlanPtr plan, const VariantPack &pack, HostContext &context);
    void Execute(const Request &request);
    const PlanPtr &LastPlan() const { return plan_; }

    /// Whether graph launch mode has fixed the descriptors and the workspace.
    bool IsReplaying(Context &context) const { return recorded_ && context.GetLaunchMode() == GRAPH_LAUNCH_MODE; }
    void RequireRecordedDescs(const VariantPack &pack) const;

private:
    struct Slot {
        TensorDesc desc;
        uint64_t bytes;    ///< Of the descriptor; 0 for an empty tensor.
        uint64_t dataSize; ///< As last given.
        Pointers pointers;
    };

    std::shared_ptr<const BoundPlan> Bind(const Request &request);
    void TakeAddresses(const VariantPack &pack);
    void CheckAddress(size_t index, const atb_py::Signature *signature) const;
    void CheckOverlaps(const atb_py::Signature *signature) const;
    std::string NameOf(size_t index, const atb_py::Signature *signature) const;

    bool armed_ = false;
    PlanPtr plan_;
    HostContext *context_ = nullptr;
    std::vector<Slot> slots_; // Inputs, then outputs.
    std::shared_ptr<const BoundPlan> prelaunched_;

    bool recorded_ = false;
    uint8_t *recordedWorkspace_ = nullptr;
    uint64_t recordedWorkspaceSize_ = 0;
};

} // namespace atb
