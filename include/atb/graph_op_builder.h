// Builds a graph from tensor names instead of ids.
#pragma once

#include "atb/operation.h"
#include "atb/types.h"

#pragma GCC visibility push(default)
namespace atb {

class GraphOpBuilder {
public:
    virtual ~GraphOpBuilder() = default;

    virtual Status Init(const std::string &opName, const InferShapeFunc &inferShapeFunc,
                        const SVector<std::string> &inTensorNames, const SVector<std::string> &outTensorNames) = 0;
    /// Names a view for later nodes to read. A view of a view applies its own function to the original tensor.
    virtual Status Reshape(const std::string &srcTensorName, const ReshapeFunc &reshapeFunc,
                           const std::string &viewTensorName) = 0;
    /// Takes over the operation if it succeeds. An unknown name becomes an internal tensor.
    virtual Status AddOperation(Operation *operation, const SVector<std::string> &inTensorNames,
                                const SVector<std::string> &outTensorNames) = 0;
    /// The graph, which outlives the builder; or null, in which case the added operations are destroyed.
    virtual Operation *Build() = 0;

    template <class OpParam, class = typename std::enable_if<std::is_class<OpParam>::value>::type>
    Status AddOperation(const OpParam &opParam, const SVector<std::string> &inTensorNames,
                        const SVector<std::string> &outTensorNames)
    {
        Operation *operation = nullptr;
        Status status = CreateOperation(opParam, &operation);
        if (status == NO_ERROR) {
            status = AddOperation(operation, inTensorNames, outTensorNames);
        }
        if (status != NO_ERROR) {
            DestroyOperation(operation);
        }
        return status;
    }
};

Status CreateGraphOpBuilder(GraphOpBuilder **builder);
Status DestroyGraphOpBuilder(GraphOpBuilder *builder);

} // namespace atb
#pragma GCC visibility pop
