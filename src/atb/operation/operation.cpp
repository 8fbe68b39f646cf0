// The free functions of atb/operation.h, and OperationInfra.
#include "atb/operation/operation_base.h"
#include "atb/operation_infra.h"
#include "atb_py/ext.h"

namespace atb {

Status DestroyOperation(Operation *operation)
{
    delete operation;
    return NO_ERROR;
}

Status SetExecuteStreamId(Operation *operation, uint32_t streamId)
{
    if (auto *base = dynamic_cast<OperationBase *>(operation)) {
        base->SetExecuteStreamId(streamId);
    } else if (auto *plugin = dynamic_cast<OperationInfra *>(operation)) {
        plugin->SetExecuteStreamId(streamId);
    } else {
        return atb_py::ReportError(ERROR_INVALID_PARAM, "SetExecuteStreamId: the operation is null, or a plugin that "
                                                        "is not derived from OperationInfra");
    }
    return NO_ERROR;
}

uint32_t GetExecuteStreamId(Operation *operation)
{
    if (const auto *base = dynamic_cast<OperationBase *>(operation)) {
        return base->GetExecuteStreamId();
    }
    const auto *plugin = dynamic_cast<OperationInfra *>(operation);
    return plugin != nullptr ? plugin->GetExecuteStreamId() : 0;
}

void OperationInfra::SetExecuteStreamId(uint32_t streamId) { streamId_ = streamId; }
uint32_t OperationInfra::GetExecuteStreamId() const { return streamId_; }

aclrtStream OperationInfra::GetExecuteStream(Context *context)
{
    const std::vector<aclrtStream> streams =
        context != nullptr ? context->GetExecuteStreams() : std::vector<aclrtStream>();
    return streamId_ < streams.size() ? streams[streamId_] : nullptr;
}

} // namespace atb
