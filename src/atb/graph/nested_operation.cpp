#include "atb/graph/nested_operation.h"

#include "atb/core/plan_builder.h"
#include "atb/operation_infra.h"
#include "atb/utils/error.h"
#include "atb_py/ext.h"

namespace atb {
namespace {

/// Gives a plugin its graph's stream for one Execute, and lets the operations that it calls run in a single phase.
class PluginScope {
public:
    PluginScope(Operation &plugin, const Submission &submission)
        : infra_(dynamic_cast<OperationInfra *>(&plugin)), context_(*submission.context),
          executeType_(context_.GetExecuteType()), ownStreamId_(GetExecuteStreamId(&plugin))
    {
        context_.SetExecuteType(EXECUTE_NORMAL);
        SetStreamId(submission.streamId);
    }

    ~PluginScope()
    {
        SetStreamId(ownStreamId_);
        context_.SetExecuteType(executeType_);
    }

    PluginScope(const PluginScope &) = delete;
    PluginScope &operator=(const PluginScope &) = delete;

private:
    void SetStreamId(uint32_t streamId)
    {
        if (infra_ != nullptr) {
            infra_->SetExecuteStreamId(streamId);
        }
    }

    OperationInfra *infra_;
    Context &context_;
    ExecuteType executeType_;
    uint32_t ownStreamId_;
};

// The operands are the inputs, the outputs, then the workspace.
void ExecutePlugin(Operation &plugin, VariantPack pack, uint64_t workspaceSize, const Submission &submission)
{
    auto operand = submission.operands.begin();
    for (SVector<Tensor> *tensors : {&pack.inTensors, &pack.outTensors}) {
        for (Tensor &tensor : *tensors) {
            tensor.deviceData = operand->device;
            tensor.hostData = operand->host;
            ++operand;
        }
    }
    const PluginScope scope(plugin, submission);
    CallHook(plugin.GetName(), "Execute", [&] {
        return plugin.Execute(pack, static_cast<uint8_t *>(operand->device), workspaceSize, submission.context);
    });
}

PlanPtr PlanPlugin(Operation &plugin, const VariantPack &pack, Context &context)
{
    const std::string name = plugin.GetName();
    uint64_t workspaceSize = 0;
    CallHook(name, "Setup", [&] { return plugin.Setup(pack, workspaceSize, &context); });

    PlanBuilder builder({name, pack, context, true});
    Step step;
    step.operands = AddressesOf(Address::INPUT, pack.inTensors.size());
    for (const Address &output : AddressesOf(Address::OUTPUT, pack.outTensors.size())) {
        step.operands.push_back(output);
    }
    step.operands.push_back(workspaceSize > 0 ? builder.NewBuffer(workspaceSize) : Address{});
    if (dynamic_cast<const atb_py::WritesWholeOutputs *>(&plugin) == nullptr) {
        for (size_t i = pack.inTensors.size(); i < step.operands.size(); ++i) {
            step.partlyWritten.push_back(static_cast<uint32_t>(i));
        }
    }
    step.submit = [&plugin, stored = std::make_shared<const VariantPack>(pack), workspaceSize](
                      const Submission &submission) { ExecutePlugin(plugin, *stored, workspaceSize, submission); };
    builder.Add(std::move(step));
    builder.ForbidReuse(); // A plugin is owed a Setup for each of its graph's.
    return builder.Finish();
}

} // namespace

uint32_t DepthAround(const Operation &operation)
{
    const auto *container = dynamic_cast<const Container *>(&operation);
    const uint32_t depth = container != nullptr ? container->Depth() + 1 : 1;
    ATB_REQUIRE(depth <= MAX_NESTING, ERROR_INVALID_GRAPH,
                "graphs are nested more than {} deep; make the parts nodes of one graph", MAX_NESTING);
    return depth;
}

void NestedOperation::Infer(const SVector<TensorDesc> &in, SVector<TensorDesc> &out, bool forSetup) const
{
    if (forSetup && !IsPlugin()) {
        base_->InferAsNode(in, out);
        return;
    }
    out.clear();
    out.resize(operation_->GetOutputNum());
    CallHook(operation_->GetName(), "InferShape", [&] { return operation_->InferShape(in, out); });
    ATB_REQUIRE(out.size() == operation_->GetOutputNum(), ERROR_INVALID_PARAM,
                "InferShape left {} outputs instead of {}", out.size(), operation_->GetOutputNum());
}

PlanPtr NestedOperation::PlanFor(const VariantPack &pack, Context &context, bool isNode) const
{
    return IsPlugin() ? PlanPlugin(*operation_, pack, context) : base_->PlanFor(pack, context, isNode);
}

} // namespace atb
