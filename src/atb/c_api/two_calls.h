// What the pairs of C functions share: from aclTensor handles to Setup, and then Execute.
#pragma once

#include <initializer_list>

#include "aclnn/acl_meta.h"
#include "atb/operation.h"

namespace atb::c_api {

struct Argument {
    Argument(const aclTensor *handle) : tensor(handle) {}

    const aclTensor *tensor;
    bool onHost = false;
    bool isUsed = true; ///< An unused argument takes no place among the operation's tensors.
};
using Arguments = std::initializer_list<Argument>;

inline Argument Host(Argument argument)
{
    argument.onHost = true;
    return argument;
}

inline Argument If(bool isUsed, Argument argument)
{
    argument.isUsed = isUsed;
    return argument;
}

struct FirstCall {
    const char *function;
    uint64_t *workspaceSize;
    Operation **op;
    Context *context;

    template <class Param> Status Run(const Param &param, Arguments inputs, Arguments outputs) const
    {
        Status status = CheckResultPointers();
        if (status == NO_ERROR && *op == nullptr) {
            status = CreateOperation(param, op);
        }
        return status == NO_ERROR ? Setup(inputs, outputs) : status;
    }

    Status CheckResultPointers() const;
    Status Setup(Arguments inputs, Arguments outputs) const;
};

Status SecondCall(const char *function, void *workspace, uint64_t workspaceSize, Operation *op, Context *context);

} // namespace atb::c_api
