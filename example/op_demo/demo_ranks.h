// Helpers for the demos that have several ranks.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include "demo_util.h"

namespace demo {

/// Gives `body(rank, context, stream)` the device of that number, and a context and a stream on it.
template <class Body> atb::Status RunOnDevice(int rank, const Body &body)
{
    atb::Context *context = nullptr;
    aclrtStream stream = nullptr;
    CHECK_STATUS(aclrtSetDevice(rank));
    CHECK_STATUS(aclrtCreateStream(&stream));
    CHECK_STATUS(atb::CreateContext(&context));
    CHECK_STATUS(context->SetExecuteStream(stream));
    CHECK_STATUS(body(rank, context, stream));
    CHECK_STATUS(aclrtDestroyStream(stream));
    CHECK_STATUS(atb::DestroyContext(context));
    return aclrtResetDevice(rank);
}

/// Forks a process for each rank, and says whether all succeeded. The parent itself never touches a device.
template <class Body> bool RunInProcesses(int rankSize, const Body &body)
{
    for (int rank = 0; rank < rankSize; ++rank) {
        if (fork() == 0) {
            exit(aclInit(nullptr) == ACL_SUCCESS && RunOnDevice(rank, body) == atb::NO_ERROR ? aclFinalize() != 0 : 1);
        }
    }
    int succeeded = 0;
    for (int status = 0; wait(&status) > 0;) {
        succeeded += status == 0;
    }
    return succeeded == rankSize;
}

} // namespace demo
