// Found in place of the installed header by the JSON layer and the signatures, which so see our own parameter structs.
#pragma once

#include "param_mirror.h"

namespace atb {
namespace common = mirror::common;
namespace infer = mirror::infer;
namespace train = mirror::train;
} // namespace atb
