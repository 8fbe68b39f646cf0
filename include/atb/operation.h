// An operator, a graph or a plugin: Setup plans it, Execute queues it.
#pragma once

#include "atb/context.h"
#include "atb/types.h"

#pragma GCC visibility push(default)
namespace atb {

/// One operation serves one thread at a time.
class Operation {
public:
    virtual ~Operation() = default;

    virtual std::string GetName() const = 0;
    /// Needs neither a context nor data, and resizes `outTensorDescs`.
    virtual Status InferShape(const SVector<TensorDesc> &inTensorDescs, SVector<TensorDesc> &outTensorDescs) const = 0;
    virtual uint32_t GetInputNum() const = 0;
    virtual uint32_t GetOutputNum() const = 0;
    /// Checks the descriptors, reads host inputs and plans the kernels. Needs no device address.
    virtual Status Setup(const VariantPack &variantPack, uint64_t &workspaceSize, Context *context) = 0;
    /// Queues the last Setup's plan on the pack's addresses, which must live until the stream is synchronised.
    virtual Status Execute(const VariantPack &variantPack, uint8_t *workspace, uint64_t workspaceSize,
                           Context *context) = 0;
};

/// The library specialises this for each parameter struct and for GraphParam; any other type fails to link.
template <class OpParam> Status CreateOperation(const OpParam &opParam, Operation **operation);
Status DestroyOperation(Operation *operation);

/// These two exist for the operators whose parameter can be updated. Call Setup again after an update.
template <class OpParam> Status CloneOperationParam(const Operation *operation, OpParam &opParam);
template <class OpParam> Status UpdateOperationParam(Operation *operation, const OpParam &opParam);

/// Selects one of the context's streams. A graph's choice passes to the nodes whose id is 0.
Status SetExecuteStreamId(Operation *operation, uint32_t streamId);
uint32_t GetExecuteStreamId(Operation *operation);

} // namespace atb
#pragma GCC visibility pop
