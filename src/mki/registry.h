// The kernel-side operations and kernels of one library: libatb, or a plugin.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "mki/bin_handle.h"

#pragma GCC visibility push(default)
namespace Mki {

class KernelBase;
class OperationBase;

/// Filled during static initialisation, and only read afterwards.
class Registry {
public:
    using KernelFactory = KernelBase *(*)(const std::string &name, const BinHandle *handle);

    struct KernelEntry {
        std::string operation;
        KernelFactory create = nullptr;
        BinHandle binary{}; ///< Its body is null unless op_list.yaml has the kernel built.
        std::vector<uint64_t> tilingKeys;
    };

    bool AddOperation(OperationBase *operation);
    bool AddKernel(const char *operation, const char *kernel, KernelFactory create);

    /// Looks here first and then among the built-in operations; null if neither has it.
    const OperationBase *FindOperation(const std::string &name) const;

    std::map<std::string, KernelEntry> kernels;
    bool checked = false; ///< Whether this library's kernels always run under the checker.

private:
    std::map<std::string, const OperationBase *> operations_;
};

} // namespace Mki
#pragma GCC visibility pop
