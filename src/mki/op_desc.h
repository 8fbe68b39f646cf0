// Names the kernel-side operation of a runner's node, with its parameter.
#pragma once

#include <cstdint>
#include <string>

#include "mki/utils/any/any.h"

#pragma GCC visibility push(default)
namespace Mki {

struct OpDesc {
    int64_t opId = 0;
    std::string opName;
    Any specificParam;
};

} // namespace Mki
#pragma GCC visibility pop
