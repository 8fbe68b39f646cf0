// torch_npu's way to launch a kernel in order with PyTorch's other work.
#pragma once

#include <cstdlib>
#include <functional>
#include <string>

#include "torch_npu/csrc/core/npu/NPUStream.h"

namespace at_npu::native {

using PROC_FUNC = std::function<int()>;

class OpCommand {
public:
    /// Calls `launch`, which returns 0 for success. With `sync` or ASCEND_LAUNCH_BLOCKING=1, waits for its kernels.
    static void RunOpApi(const std::string &name, const PROC_FUNC &launch, bool sync = false)
    {
        static const char *const blocking = std::getenv("ASCEND_LAUNCH_BLOCKING");
        const int status = launch();
        TORCH_CHECK(status == 0, name, ": the launch returned ", status);
        if (sync || (blocking != nullptr && std::string(blocking) == "1")) {
            c10_npu::getCurrentNPUStream().synchronize();
        }
    }

    static void RunOpApiV2(const std::string &name, const PROC_FUNC &launch, bool sync = false)
    {
        RunOpApi(name, launch, sync);
    }
};

} // namespace at_npu::native
