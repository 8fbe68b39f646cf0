// Running an Ascend C kernel on the host.
#pragma once

#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)
namespace atb_py::ascendc {

enum class KernelType { VECTOR, CUBE, MIX };

/// Global memory that a launch was given. It may be a borrowed array, with no padding after it.
struct GmRegion {
    enum class Role { INPUT, OUTPUT, WORKSPACE, CONSTANT };

    uint8_t *begin;
    uint64_t size;
    Role role;
    const char *name;
};

struct KernelLaunch {
    const char *name = "";
    KernelType type = KernelType::VECTOR;
    uint32_t blockDim = 1;
    uint64_t tilingKey = 0;
    void (*body)(const void *arguments) = nullptr; ///< Calls the kernel; runs once on each core.
    const void *arguments = nullptr;
    const GmRegion *regions = nullptr; ///< Memory outside these is looked up among the runtime's allocations.
    size_t regionCount = 0;
};

/// Runs every block and returns when all have ended. Throws runtime::Fault if one of them faults.
void Run(const KernelLaunch &launch);

} // namespace atb_py::ascendc
#pragma GCC visibility pop
