// The base for a plugin operation that can be given a stream.
#pragma once

#include "atb/operation.h"

#pragma GCC visibility push(default)
namespace atb {

class OperationInfra : public Operation {
public:
    void SetExecuteStreamId(uint32_t streamId);
    uint32_t GetExecuteStreamId() const;
    /// The stream to queue work on; null if the context has none of this id.
    aclrtStream GetExecuteStream(Context *context);

private:
    uint32_t streamId_ = 0;
};

} // namespace atb
#pragma GCC visibility pop
