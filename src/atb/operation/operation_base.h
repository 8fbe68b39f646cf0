// The base of every operator and graph: the common checks, the plan cache and Execute.
#pragma once

#include <memory>
#include <new>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "atb/operation.h"
#include "atb/operation/atb_operation_ir_cfg.h"
#include "atb/runner/runner.h"
#include "atb/utils/log.h"

namespace atb_py {
struct Signature;
}

#pragma GCC visibility push(default)
namespace atb {

class OperationBase : public Operation {
public:
    explicit OperationBase(const std::string &name);
    ~OperationBase() override;

    std::string GetName() const override { return name_; }
    Status InferShape(const SVector<TensorDesc> &inTensorDescs, SVector<TensorDesc> &outTensorDescs) const override;
    Status Setup(const VariantPack &variantPack, uint64_t &workspaceSize, Context *context) override;
    Status Execute(const VariantPack &variantPack, uint8_t *workspace, uint64_t workspaceSize,
                   Context *context) override;

    void SetExecuteStreamId(uint32_t streamId);
    uint32_t GetExecuteStreamId() const { return streamId_; }

    /// Makes the next Setup start afresh, with a new runner. Follows a change of parameter.
    void ForgetPlans();
    /// That of the last successful Setup, or null.
    const PlanPtr &LastPlan() const;

    // For operations that contain others. The first two throw Error.
    virtual void InferAsNode(const SVector<TensorDesc> &in, SVector<TensorDesc> &out) const;
    PlanPtr PlanFor(const VariantPack &pack, Context &context, bool isNode);
    /// Rises whenever this operation, or one inside it, changes in a way that outdates plans.
    virtual uint64_t Revision() const { return revision_; }
    /// Rises whenever any operation's revision does.
    static uint64_t RevisionOfAll();
    /// Whether Setup reads this input through `hostData`, and no more of it than its descriptor covers.
    virtual bool IsHostInput(size_t index) const;

protected:
    /// `outTensorDescs` arrives with its size set.
    virtual Status InferShapeImpl(const SVector<TensorDesc> &inTensorDescs,
                                  SVector<TensorDesc> &outTensorDescs) const = 0;
    virtual std::shared_ptr<Runner> CreateRunner(Context &context) const = 0;
    virtual Status InferShapeCheckImpl(const SVector<TensorDesc> &inTensorDescs) const;
    /// Not called for a node of a graph.
    virtual Status SetupCheckImpl(const SVector<Tensor> &inTensors, const SVector<Tensor> &outTensors) const;
    virtual nlohmann::json GetParamJson() const;

    /// By default the whole of `operationIr_`; null means that dtypes and formats are not checked.
    virtual const atb_py::Signature *GetSignature() const;
    /// True for an operation that leaves it to those inside it to say which tensors may be empty.
    virtual bool IsContainer() const { return false; }

    /// The checks that InferShape makes before it asks the subclass.
    void CheckInputs(const SVector<TensorDesc> &inTensorDescs) const;
    std::string GetLogPrefix() const { return name_ + ": "; }

    std::string name_;
    Mki::OperationIr *operationIr_ = nullptr;
    mutable std::shared_ptr<Runner> runner_;

private:
    struct State;

    void Infer(const SVector<TensorDesc> &in, SVector<TensorDesc> &out) const;
    void Revise();
    std::string DescribeParam() const;

    std::unique_ptr<State> state_;
    uint32_t streamId_ = 0;
    uint64_t revision_ = 0;
};

} // namespace atb
#pragma GCC visibility pop
