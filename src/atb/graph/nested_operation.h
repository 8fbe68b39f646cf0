// An operation inside another: one of the library's own, or a client's plugin, which has only the public interface.
#pragma once

#include "atb/operation/operation_base.h"

namespace atb {

/// Setup recurses through nested operations, with some 25 KB of stack for each level.
constexpr uint32_t MAX_NESTING = 64;

/// An operation that holds others.
class Container {
public:
    /// 1 if it holds no container.
    virtual uint32_t Depth() const = 0;

protected:
    ~Container() = default;
};

/// The depth of a container that holds this operation. Throws ERROR_INVALID_GRAPH beyond MAX_NESTING.
uint32_t DepthAround(const Operation &operation);

/// Does not own the operation. Its methods throw Error.
class NestedOperation {
public:
    explicit NestedOperation(Operation &operation)
        : operation_(&operation), base_(dynamic_cast<OperationBase *>(&operation))
    {
    }

    /// The shapes that InferShape gives, or with `forSetup` those that Setup will, which differ for chunks.
    void Infer(const SVector<TensorDesc> &in, SVector<TensorDesc> &out, bool forSetup) const;
    PlanPtr PlanFor(const VariantPack &pack, Context &context, bool isNode) const;

    bool IsPlugin() const { return base_ == nullptr; }
    uint64_t Revision() const { return IsPlugin() ? 0 : base_->Revision(); }
    bool IsHostInput(size_t index) const { return !IsPlugin() && base_->IsHostInput(index); }
    uint32_t StreamId() const { return IsPlugin() ? GetExecuteStreamId(operation_) : base_->GetExecuteStreamId(); }
    Operation *operator->() const { return operation_; }

private:
    Operation *operation_;
    OperationBase *base_;
};

} // namespace atb
