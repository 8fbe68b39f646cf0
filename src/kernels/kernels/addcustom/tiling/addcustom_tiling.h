// Divides Addcustom's elements among cores and tiles.
#pragma once

#include <mki/kernel_info.h>
#include <mki/launch_param.h>
#include <mki/utils/status/status.h>

namespace AsdOps {

Mki::Status AddcustomTiling(const Mki::LaunchParam &launchParam, Mki::KernelInfo &kernelInfo);

} // namespace AsdOps
