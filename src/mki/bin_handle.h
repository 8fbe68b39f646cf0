// A compiled Ascend C kernel, and the registry of the library that holds it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "ascendc/launch.h"

#pragma GCC visibility push(default)
namespace Mki {

struct BinHandle {
    atb_py::ascendc::KernelType type;
    size_t argumentCount;
    void (*body)(const void *arguments); ///< Takes an array of GM addresses.
};

class Registry;
Registry *NewRegistry();

/// `tilingKeys` are the keys that the kernel's source tests; none means that any key will do.
bool RegisterBinary(Registry &registry, const char *kernel, const BinHandle &handle,
                    std::initializer_list<uint64_t> tilingKeys);

} // namespace Mki
#pragma GCC visibility pop

namespace Mki {

/// Hidden, so that libatb and each plugin have one of their own. The build generates the definition.
__attribute__((visibility("hidden"))) Registry &ModuleRegistry();

} // namespace Mki
